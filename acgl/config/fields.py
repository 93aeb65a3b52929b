"""Options, declared once as dataclass fields.

The command line, the functions' signatures, the estimators, TOML files and the reference all derive from these fields.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from enum import Flag, StrEnum, auto
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from acgl.errors import AcglError, check_choice

_TYPE_NAMES = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    tuple: "a list of names",
    dict: "a table",
}


class Use(Flag):
    """Where an option applies: three kinds of command, and three kinds of scikit-learn estimator."""

    TRAINING = auto()
    CLUSTERING = auto()
    PREDICTION = auto()
    CLASSIFIER = auto()
    REGRESSOR = auto()
    TRANSFORMER = auto()

    RUNS = TRAINING | CLUSTERING
    SUPERVISED = TRAINING | CLASSIFIER | REGRESSOR
    ALL = RUNS | SUPERVISED | PREDICTION | TRANSFORMER


class Topic(StrEnum):
    """The headings under which help lists the options, in order."""

    COMMON = "Common options"
    MODEL = "Model"
    TRAINING = "Training"
    READING = "Reading the data"
    NETWORKS = "Direction, weights and named nodes"
    RUNNING = "Running"


@dataclass(frozen=True)
class Option:
    """All that is known about one option.

    Attributes:
        choices: The names that it accepts, if they are few.
        between: The lowest and highest number that it accepts.
        noun: What an error message calls it, if not by its name.
        negative: The flag that turns a switch off. It is `no-NAME` by default, and "" gives none.
        accepts: The type that Python callers may pass, where that is wider than the stored type.
        required: Whether the command line insists on it.
    """

    name: str
    type: Any
    default: Any
    help: str
    topic: Topic = Topic.COMMON
    applies: Use = Use.ALL
    choices: Sequence[str] = ()
    between: tuple[float, float] | None = None
    noun: str | None = None
    negative: str | None = None
    accepts: Any = None
    required: bool = False

    @functools.cached_property
    def kind(self) -> Any:
        """The type of a value that is given: int, float, bool, str, tuple or dict."""
        given = get_args(self.type)[0] if isinstance(self.type, UnionType) else self.type
        return get_origin(given) or given

    @property
    def annotation(self) -> Any:
        """The type that a Python signature shows."""
        if self.kind is tuple:
            return Sequence[str] | None if self.default is None else Sequence[str]
        return self.accepts or self.type

    def describe(self) -> str:
        """Return the help, followed by the choices or the range, and the default."""
        sentences = [self.help]
        if self.choices:
            sentences.append(f"One of: {', '.join(self.choices)}.")
        if self.between:
            sentences.append(f"{_describe_range(*self.between).capitalize()}.")
        if self.default is True:
            sentences.append("On by default.")
        elif self.default not in (None, (), "") and self.default is not False:
            sentences.append(f"Default: {', '.join(self.default) if self.kind is tuple else self.default}.")
        return " ".join(sentences)

    def checked(self, value: Any) -> Any:
        """Return a value as it is stored, or refuse it. A list of names, or one name, becomes a tuple."""
        if value is None and NoneType in get_args(self.type):
            return None
        if hasattr(value, "tolist"):  # NumPy values, as a parameter search makes them
            value = value.tolist()
        if self.kind is tuple and isinstance(value, str | list | tuple):
            value = (value,) if isinstance(value, str) else tuple(value)
        elif self.kind is float and type(value) is int:
            value = float(value)
        if type(value) is not self.kind or (self.kind is tuple and not all(isinstance(name, str) for name in value)):
            raise AcglError(f"{self.name} must be {_TYPE_NAMES[self.kind]}, not {value!r}.")
        if self.choices:
            check_choice(self.noun or self.name, value, self.choices)
        if self.between and not self.between[0] <= value <= self.between[1]:
            raise AcglError(f"{self.name} must be {_describe_range(*self.between)}, not {value}.")
        return value


def _describe_range(low: float, high: float) -> str:
    return f"at least {low}" if high == math.inf else f"between {low} and {high}"


def option(default: Any, description: str, topic: Topic = Topic.COMMON, **details: Any) -> Any:
    """Declare a dataclass field as an option. `details` are the other attributes of `Option`."""
    return field(default=default, metadata={"help": description, "topic": topic, **details})


@functools.cache
def options_of(holder: Any, use: Use = Use.ALL) -> tuple[Option, ...]:
    """Return the options that a dataclass declares and that apply to a use."""
    declared = (Option(entry.name, entry.type, entry.default, **entry.metadata) for entry in fields(holder))
    return tuple(entry for entry in declared if entry.applies & use)


def option_names(holder: Any) -> list[str]:
    """Return the field names of an options dataclass, or of an instance."""
    return [entry.name for entry in fields(holder)]


def check_fields(holder: Any) -> None:
    """Check each field of a frozen options dataclass, and store it in its usual form."""
    for entry in options_of(holder.__class__):
        object.__setattr__(holder, entry.name, entry.checked(getattr(holder, entry.name)))
