"""What a user can say about how an input is read."""

from dataclasses import dataclass

from acgl.options import check_types, option


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each field is an option of every command that reads data."""

    target: tuple[str, ...] = option((), "A column to predict. Repeat it for several tasks.")

    def __post_init__(self) -> None:
        check_types(self)
