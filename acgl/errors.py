"""The one exception that users are meant to see."""

from collections.abc import Collection


class AcglError(ValueError):
    """A problem with the input or the options. The message says where, what was found and what to do."""


def check_choice(what: str, name: object, choices: Collection[str]) -> None:
    """Refuse a name that is not among the choices."""
    if not isinstance(name, str) or name not in choices:
        raise AcglError(f"Unknown {what} {name!r}. Choose from: {', '.join(choices)}.")
