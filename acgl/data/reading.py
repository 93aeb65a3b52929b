"""One reading of one input: its settings, the columns that they name, and the notes that it gathers."""

import re
from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from acgl.data.files import PathLike
from acgl.data.options import ReadOptions
from acgl.data.schema import LEVELS, Schema
from acgl.data.table import Table, listing, plain
from acgl.errors import AcglError
from acgl.options import option_names


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def named_by(pattern: str, columns: Sequence[str]) -> list[str]:
    """Return the columns that a name picks: itself, else the parts of a vector by that name, else glob matches."""
    wanted = plain(pattern)
    return (
        [column for column in columns if column == pattern]
        or [column for column in columns if plain(column) == wanted]
        or [column for column in columns if re.sub(r"_\d+$", "", plain(column)) == wanted]
        or [column for column in columns if fnmatchcase(plain(column), wanted)]
    )


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def known_column(columns: Sequence[str], names: Sequence[str]) -> str | None:
    """Return the column with the earliest of the usual `names`, however it is cased or punctuated."""
    bare = {_bare(column): column for column in reversed(columns)}
    return next((bare[key] for name in names if (key := _bare(name)) in bare), None)


@dataclass
class Reading:
    """What a reader is given. It keeps count of the options used, so that none is discarded in silence."""

    name: str
    options: ReadOptions
    need_targets: bool = False
    jobs: int | None = None
    cache: PathLike | None = None
    may_stream: bool = False
    streaming: bool = False
    """Whether the graphs come in pieces."""
    set_aside: MutableSequence[Any] | None = None
    """If given, it takes each piece's columns per graph unread, since their roles depend on all rows."""
    structure_only: bool = False
    """Whether the command uses no column but the ids."""
    schema: Schema = field(default_factory=Schema)
    """How the features were read so far."""
    roles: dict[tuple[str, str], Any] = field(default_factory=dict)
    """The role of each node and edge column, as the first piece decided it."""
    steady_values: dict[tuple[str, str], object] = field(default_factory=dict)
    """The features that have had one value in all pieces so far. They may yet prove to describe whole graphs."""
    decimal_marks: dict[str, str | None] = field(default_factory=dict)
    """What each table's columns say of its decimal mark."""
    decimal_doubts: dict[str, set[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    _seen: dict[str, None] = field(default_factory=dict)
    _used: set[tuple[str, str]] = field(default_factory=set)

    @property
    def settles_roles(self) -> bool:
        """Whether the columns' roles are decided now, and not taken from a run or needless."""
        return not self.structure_only and self.options.schema is None

    def uses(self, column: str) -> bool:
        """Say whether the command may use a column or a vector, so that a reader can leave the others unread."""
        if self.options.schema is not None:
            return any(named_by(column, list(self.options.schema.features[level])) for level in LEVELS)
        return not self.structure_only and not self.select("ignore", [column])

    def streams(self, is_large: bool) -> bool:
        """Say whether a reader that has seen how large the input is should deliver it in pieces."""
        self.streaming |= self.may_stream and is_large
        return self.may_stream and is_large

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def note_unread(self, labels: Sequence[str]) -> None:
        if labels:
            self.note(f"Did not read {listing(labels, 5)}.")

    def patterns(self, option: str) -> tuple[str, ...]:
        value = getattr(self.options, option)
        return (value,) if isinstance(value, str) else value if isinstance(value, tuple) else ()

    def select(self, option: str, columns: Sequence[str]) -> list[str]:
        """Return those of `columns` that an option names."""
        self._seen.update(dict.fromkeys(columns))
        chosen: list[str] = []
        for pattern in self.patterns(option):
            if matches := named_by(pattern, columns):
                self._used.add((option, pattern))
                chosen += matches
        return list(dict.fromkeys(chosen))

    def column(self, table: Table, option: str, usual: Sequence[str] = ()) -> str | None:
        """Return the column that an option names, else one with a usual name."""
        chosen = self.select(option, table.columns)
        if len(chosen) > 1:
            raise AcglError(f"{flag(option)} takes one column, but matches these of {table.label}: {listing(chosen)}.")
        if not chosen and self.patterns(option) and not self.options.predicting:
            raise self.no_column(table, option, self.patterns(option)[0])
        return chosen[0] if chosen else known_column(table.columns, usual)

    def required_column(self, table: Table, option: str, usual: Sequence[str]) -> str:
        if column := self.column(table, option, usual):
            return column
        raise self.no_column(table, option, usual[0])

    @staticmethod
    def no_column(table: Table, option: str, name: str) -> AcglError:
        return AcglError(
            f"{table.label} has no column {name!r} (found: {listing(table.columns, 30)}). "
            f"Name the right one with {flag(option)}."
        )

    def check_options_used(self) -> None:
        """Object to an option that named no column: an error for training, otherwise a note."""
        if not self.settles_roles:
            return
        for option in option_names(self.options):
            for pattern in self.patterns(option):
                if option != "decimal" and (option, pattern) not in self._used and not self.options.predicting:
                    text = f"{flag(option)} {pattern!r} applies to no column of {self.name}"
                    if self.need_targets:
                        raise AcglError(f"{text} (found: {listing(self._seen, 30)}).")
                    self.note(f"{text}.")
