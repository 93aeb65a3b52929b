"""Dataclass fields that are also command-line options and keys of a TOML file."""

from dataclasses import field, fields
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from acgl.errors import AcglError


def option(default: Any, description: str) -> Any:
    """Declare a field with the help text that the command line shows for it."""
    return field(default=default, metadata={"help": description})


def option_names(options: Any) -> list[str]:
    """Return the field names of an options dataclass."""
    return [each.name for each in fields(options)]


def value_type(annotation: Any) -> Any:
    """Return `T` for `T | None`, and any other annotation as it is."""
    return get_args(annotation)[0] if isinstance(annotation, UnionType) else annotation


def check_types(options: Any) -> None:
    """Refuse a field of the wrong type. Where names are expected, a list or one name becomes a tuple."""
    for each in fields(options):
        value = getattr(options, each.name)
        if value is None and NoneType in get_args(each.type):
            continue
        expected = value_type(each.type)
        if hasattr(value, "tolist"):  # NumPy values, as a parameter search makes them
            value = value.tolist()
        if get_origin(expected) is tuple:
            value = (value,) if isinstance(value, str) else tuple(value) if isinstance(value, list) else value
            fits, wanted = isinstance(value, tuple) and all(isinstance(name, str) for name in value), "a list of names"
        else:
            value = float(value) if expected is float and type(value) is int else value
            fits = type(value) is expected
            wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}[expected]
        if not fits:
            raise AcglError(f"{each.name} must be {wanted}, not {value!r}.")
        object.__setattr__(options, each.name, value)
