"""One reading of one input: its settings, the columns that they name, and the notes that it gathers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, NamedTuple

from acgl.config.fields import option_names
from acgl.config.read_options import ReadOptions
from acgl.data.parsing.raw_table import RawTable, listing, plain
from acgl.data.schema import Schema
from acgl.errors import AcglError
from acgl.runtime.paths import PathLike


def flag(option: str) -> str:
    """Return an option as the command line spells it."""
    return "--" + option.replace("_", "-")


@lru_cache(8192)
def _vector_name(column: str) -> str:
    return re.sub(r"_\d+$", "", plain(column))


def named_by(pattern: str, columns: Sequence[str]) -> list[str]:
    """Return the columns that a name picks: itself, else the parts of a vector by that name, else glob matches."""
    wanted = plain(pattern)
    return (
        [column for column in columns if column == pattern]
        or [column for column in columns if plain(column) == wanted]
        or [column for column in columns if _vector_name(column) == wanted]
        or [column for column in columns if fnmatchcase(plain(column), wanted)]
    )


def named_outright(patterns: Iterable[str], columns: Sequence[str]) -> list[str]:
    """Return the columns that are named in full or as a vector, and not just matched by a wildcard."""
    names = [name for name in patterns if not re.search(r"[*?]", name) or plain(name) in map(plain, columns)]
    return [column for name in names for column in named_by(name, columns)]


@lru_cache(8192)
def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def known_column(columns: Sequence[str], names: Sequence[str]) -> str | None:
    """Return the column with the earliest of the usual `names`, however it is cased or punctuated."""
    if not columns:
        return None
    bare = {_bare(column): column for column in reversed(columns)}
    return next((bare[key] for name in names if (key := _bare(name)) in bare), None)


class Purpose(Enum):
    """What a command wants from its input."""

    STRUCTURE = auto()
    """Nodes, edges and ids. No other column is read."""
    DESCRIBE = auto()
    """Features, and labels where the input has them."""
    INSPECT = auto()
    """The same, for `info`, which reports an unclear direction and goes on."""
    TRAIN = auto()
    """Features and labels. A missing or ambiguous target is an error, and so is an option that names no column."""
    FEATURES = auto()
    """Features alone, for prediction or for an estimator that is given its labels apart."""


class Delivery(Enum):
    """Whether the graphs come all at once."""

    WHOLE = auto()
    BY_SIZE = auto()
    """Whole, unless the reader finds the input large."""
    IN_PIECES = auto()


class RunTargets(NamedTuple):
    """The targets of a saved run, whose labels are to be read beside the features."""

    names: Sequence[str]
    classifies: Sequence[bool]
    """Whether each holds classes."""
    columns: Sequence[str] = ()
    """The names or patterns of the columns that hold them, in order, if the input calls them otherwise."""


@dataclass
class Reading:
    """The state of one pass over one input, which every reader is given.

    It keeps count of the options that named a column, so that none is discarded in silence.
    """

    name: str
    options: ReadOptions
    purpose: Purpose
    delivery: Delivery = Delivery.WHOLE
    known: Schema | None = None
    """How a saved run read its features. With it, nothing is guessed."""
    jobs: int | None = None
    cache: PathLike | None = None
    use_cache: bool = True
    keep: Sequence[str] = ()
    """The names or patterns of the columns to hand back as they are written."""
    targets: RunTargets | None = None
    kept_types: dict[str, Any] | None = None
    target_columns: list[str] | None = None
    """Which columns those two name, as the first piece decided it."""
    set_aside: list[Any] = field(default_factory=list)
    """Each piece's columns per graph. They get their roles at the end of a stream, since those depend on all rows."""
    schema: Schema = field(default_factory=Schema)
    """How the features were read so far."""
    edge_reading: str = ""
    """How the first piece's edges were read, in words. It is empty until then."""
    listings: dict[str, str] = field(default_factory=dict)
    """An example of a pair that is listed `once`, and of one that is listed `both ways`, as far as any were seen."""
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
    def streaming(self) -> bool:
        return self.delivery is Delivery.IN_PIECES

    @property
    def settles_roles(self) -> bool:
        """Whether the columns' roles are decided now, and not taken from a run or needless."""
        return self.purpose is not Purpose.STRUCTURE and self.known is None

    @property
    def asks_for_columns(self) -> bool:
        """Whether prediction wants columns of graphs that are no features."""
        return bool(self.keep or self.targets)

    def uses(self, column: str) -> bool:
        """Say whether the command may use a column or a vector, so that a reader can leave the others unread."""
        if self.known is not None:
            names = [name for features in self.known.features.values() for name in features]
            return plain(column) in map(_vector_name, names) or plain(column) in map(plain, names)
        return self.settles_roles and not self.select("ignore", [column])

    def streams(self, is_large: bool) -> bool:
        """Let a reader say how large the input is, and tell it whether to deliver pieces."""
        if is_large and self.delivery is Delivery.BY_SIZE:
            self.delivery = Delivery.IN_PIECES
        return self.streaming

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def note_unread(self, labels: Sequence[str]) -> None:
        if labels:
            self.note(f"Did not read {listing(labels, 5)}.")

    def patterns(self, option: str) -> tuple[str, ...]:
        """Return the column names or patterns that an option was given."""
        value = tuple(self.keep) if option == "keep" else getattr(self.options, option)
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

    def column(self, table: RawTable, option: str, usual: Sequence[str] = ()) -> str | None:
        """Return the column that an option names, else one with a usual name."""
        chosen = self.select(option, table.columns)
        if len(chosen) > 1:
            raise AcglError(f"{flag(option)} takes one column, but matches these of {table.label}: {listing(chosen)}.")
        if not chosen and self.patterns(option) and self.purpose is not Purpose.FEATURES:
            raise self.no_column(table, option, self.patterns(option)[0])
        return chosen[0] if chosen else known_column(table.columns, usual)

    def required_column(self, table: RawTable, option: str, usual: Sequence[str]) -> str:
        """Return the column that an option names, else one with a usual name, or refuse the table."""
        if column := self.column(table, option, usual):
            return column
        raise self.no_column(table, option, usual[0])

    @staticmethod
    def no_column(table: RawTable, option: str, name: str) -> AcglError:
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
                is_setting = option == "decimal" or (option, pattern) == ("weight", "none")
                if not is_setting and (option, pattern) not in self._used and self.purpose is not Purpose.FEATURES:
                    text = f"{flag(option)} {pattern!r} applies to no column of {self.name}"
                    if self.purpose is Purpose.TRAIN:
                        raise AcglError(f"{text} (found: {listing(self._seen, 30)}).")
                    self.note(f"{text}.")
