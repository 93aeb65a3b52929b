"""Showing options in Python's signatures and docstrings, where `help` and notebooks find them."""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from acgl.config.fields import Option, Topic, options_of

Target = TypeVar("Target", bound=Callable[..., Any])


def keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    """Return a keyword-only parameter."""
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def signature_with(function: Callable[..., Any], added: Iterable[inspect.Parameter]) -> inspect.Signature:
    """Return a function's signature with parameters in place of its `**options`. Those that it names itself stay."""
    signature = inspect.signature(function)
    named = [parameter for parameter in signature.parameters.values() if parameter.kind is not parameter.VAR_KEYWORD]
    return signature.replace(parameters=named + [new for new in added if new.name not in signature.parameters])


def document(target: Target, options: Sequence[Option]) -> Target:
    """List options by topic in the docstring of a function or class, before its example."""
    sections = []
    for topic in Topic:
        entries = [f"{option.name}: {option.describe()}" for option in options if option.topic is topic]
        lines = [textwrap.fill(entry, 112, initial_indent=" " * 4, subsequent_indent=" " * 8) for entry in entries]
        if lines:
            sections.append("\n".join([f"{topic}:", *lines, "\n"]))
    text, heading, example = inspect.cleandoc(target.__doc__ or "").partition("Example:")
    target.__doc__ = "".join([text, *sections, heading, example])
    return target


def document_fields(holder: Target) -> Target:
    """List the fields of an options dataclass in its docstring."""
    return document(holder, options_of(holder))


def showing(options: Sequence[Option]) -> Callable[[Target], Target]:
    """Show options in a function's signature and docstring. It still receives only those that the caller gives."""

    def decorate(function: Target) -> Target:
        added = (keyword(option.name, option.annotation, option.default) for option in options)
        function.__signature__ = signature_with(function, added)  # type: ignore[attr-defined]
        return document(function, options)

    return decorate
