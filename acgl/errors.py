"""The one exception that users are meant to see."""

from collections.abc import Collection
from difflib import get_close_matches


class AcglError(ValueError):
    """A problem with the input or the options. The message says where, what was found and what to do.

    Example:
        >>> acgl.Settings(epochs=0)
        Traceback (most recent call last):
        acgl.errors.AcglError: epochs must be at least 1, not 0.
    """


def check_choice(what: str, name: object, choices: Collection[str]) -> None:
    """Refuse a name that is not among the choices."""
    if not isinstance(name, str) or name not in choices:
        raise AcglError(f"Unknown {what} {name!r}. Choose from: {', '.join(choices)}.")


def check_keys(given: Collection[str], known: Collection[str], what: str = "option") -> None:
    """Refuse a key that is not known, naming the nearest that is."""
    for key in given:
        if key not in known:
            nearest = get_close_matches(key, known, n=1)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."
            raise AcglError(f"Unknown {what} {key!r}. {hint}")
