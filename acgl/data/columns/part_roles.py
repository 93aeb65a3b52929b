"""The roles of node and edge columns, decided for every format from what the columns hold."""

from dataclasses import dataclass, replace
from enum import Enum

import numpy as np
import polars as pl

from acgl.data.columns import patterns
from acgl.data.columns.bounds import holds_relations
from acgl.data.columns.graph_roles import LABEL_NAMES, without_ignored
from acgl.data.columns.numerals import found_numbers, holds_quantities
from acgl.data.columns.patterns import Agreement, comparable
from acgl.data.parsing.chunks import CannotStreamError
from acgl.data.parsing.context import Reading, known_column, named_by, named_outright
from acgl.data.parsing.raw_table import RawTable, listing
from acgl.data.structure import Indices

# A column called `label` is the graphs' label despite this many slips for each cell of the rarer classes.
_SLIPS_IN_A_LABEL = 0.2


class Role(Enum):
    """What a column is. The value is the note about such columns."""

    FEATURE = ""
    GRAPH = "Took as one value per graph, not as features, from {table}: {columns}."
    ID = "Left out of {table} as ids: {columns}. To use one, name it with --feature."
    DATE = "Left out of {table} as dates: {columns}. To use one as a number of days, name it with --feature."
    DRAWING = "Left out of {table} as parts of a drawing: {columns}. To use one, name it with --feature."


@dataclass(frozen=True)
class Parts:
    """The table of the nodes or of the edges."""

    level: str
    table: RawTable
    owners: Indices
    """Each row's graph."""
    graphs: int

    def agreement(self, column: str) -> Agreement:
        return patterns.agreement(comparable(self.table.frame[column]), self.owners, self.graphs)

    def stray_message(self, column: str, agreed: Agreement) -> str:
        values, row = self.table.frame[column], int(agreed.strays[0])
        usual = values[agreed.rows[int(self.owners[row])]]
        change = f"{column!r} changes within a graph, from {usual!r} to {values[row]!r}"
        return str(self.table.error(row, f"{change}, but it needs one value per graph."))

    def lifted(self, agreements: dict[str, Agreement], graphs: RawTable) -> RawTable:
        """Return the table of graphs with one value per graph of these columns. A disagreement becomes a fault."""
        new = {column: agreed for column, agreed in agreements.items() if not known_column(graphs.columns, [column])}
        if not new:
            return graphs
        if not graphs.columns:
            first_rows = np.zeros(self.graphs, np.int64)
            first_rows[self.owners[::-1]] = np.arange(len(self.owners))[::-1]
            place = self.table.place
            graphs = RawTable(
                self.table.label, place=lambda row: place(first_rows[row]), separator=self.table.separator
            )
        columns = [self.table.frame[column].gather(agreed.rows) for column, agreed in new.items()]
        faults = {column: self.stray_message(column, agreed) for column, agreed in new.items() if len(agreed.strays)}
        faults |= {column: fault for column, fault in self.table.faults.items() if column in new}
        return replace(
            graphs,
            frame=pl.DataFrame([*graphs.frame, *columns]),
            codes=graphs.codes | (self.table.codes & new.keys()),
            faults={**graphs.faults, **faults},
            lifted=graphs.lifted | new.keys(),
        )


def sort_columns(parts: Parts, graphs: RawTable, reading: Reading) -> tuple[RawTable, RawTable]:
    """Return the table of features, and the table of graphs with the columns added that describe whole graphs."""
    parts = replace(parts, table=without_ignored(parts.table, reading))
    table = parts.table
    judge = _Judge(parts, graphs, reading)
    roles = {column: judge.role(column) for column in table.columns}
    for role in (Role.GRAPH, Role.ID, Role.DATE, Role.DRAWING):
        if columns := [column for column in table.columns if roles[column] is role]:
            reading.note(role.value.format(table=table.label, columns=listing(columns)))
    per_graph = {column: judge.agreement(column) for column in table.columns if roles[column] is Role.GRAPH}
    features = table.without(*(column for column in table.columns if roles[column] is not Role.FEATURE))
    return features, parts.lifted(per_graph, graphs)


class _Judge:
    """Gives the columns of one table their roles."""

    def __init__(self, parts: Parts, graphs: RawTable, reading: Reading) -> None:
        self.parts, self.graphs, self.reading = parts, graphs, reading
        self.table = parts.table
        self.drawing = patterns.drawing_columns(self.table)
        self.categorical = reading.select("categorical", self.table.columns)
        self.features = reading.select("feature", self.table.columns)
        self.named_features = self._named("feature")
        self.needed_per_graph = self._named("target", "group_column", "split_column", "time_column", "sample_weight")
        self.order = np.argsort(parts.owners, kind="stable") if (np.diff(parts.owners) < 0).any() else None
        self._agreements: dict[str, Agreement] = {}

    def _named(self, *options: str) -> set[str]:
        """Return the columns that the options name outright, not by a pattern, and that the graphs lack."""
        names = [name for option in options for name in self.reading.patterns(option)]
        unmatched = [name for name in names if not named_by(name, self.graphs.columns)]
        return set(named_outright(unmatched, self.table.columns))

    def agreement(self, column: str) -> Agreement:
        if column not in self._agreements:
            self._agreements[column] = self.parts.agreement(column)
        return self._agreements[column]

    def role(self, column: str) -> Role:
        """Return a column's role. In a stream, the first piece decides, and the others must bear it out."""
        key = self.parts.level, column
        if key not in self.reading.roles:
            self.reading.roles[key] = self._first_role(column)
            if self.reading.streaming and self.reading.roles[key] is Role.FEATURE and self._is_steady(column):
                self.reading.steady_values[key] = self.agreement(column).commonest
        elif self.reading.roles[key] is Role.GRAPH:
            if column not in self.needed_per_graph and not self._is_steady(column):
                raise CannotStreamError(f"{column!r} has one value per graph only at first")
        elif key in self.reading.steady_values:
            if not self._is_steady(column):
                del self.reading.steady_values[key]
            elif self._describes_graphs(column) or self.agreement(column).commonest != self.reading.steady_values[key]:
                raise CannotStreamError(f"{column!r} turns out to have one value per graph")
        return self.reading.roles[key]

    def _first_role(self, column: str) -> Role:
        if column in self.needed_per_graph:
            return Role.GRAPH
        if column in self.named_features:
            is_constant = self._is_steady(column) and not len(self.agreement(column).strays)
            return Role.GRAPH if is_constant and self.table.frame[column].count() else Role.FEATURE
        if column not in self.table.faults and (self._describes_graphs(column) or self._is_label(column)):
            return Role.GRAPH
        if holds_relations(self.table.frame[column]) and self._is_steady(column):  # even if all labels are exact
            return Role.GRAPH
        if column in self.categorical:
            return Role.FEATURE
        if patterns.holds_dates(self.table.frame[column]):
            return Role.DATE
        if column in self.drawing:
            return Role.DRAWING
        return Role.ID if patterns.is_id(column) or self._tells_rows_apart(column) else Role.FEATURE

    def _is_steady(self, column: str) -> bool:
        """Say whether a column hardly ever changes within a graph."""
        cells, owners = comparable(self.table.frame[column]), self.parts.owners
        if self.order is not None:
            cells, owners = cells.gather(self.order), owners[self.order]
        return not patterns.varies_within_graphs(cells, owners)

    def _describes_graphs(self, column: str) -> bool:
        return self._is_steady(column) and self.agreement(column).describes_graphs

    def _is_label(self, column: str) -> bool:
        """Say whether a column is the graphs' label by its name, where they have no columns of their own."""
        matches_target = any(named_by(pattern, [column]) for pattern in self.reading.options.target)
        if self.graphs.columns or not (matches_target or known_column([column], LABEL_NAMES)):
            return False
        values = self.table.frame[column].drop_nulls().n_unique()
        if values < (1 if self.reading.streaming else 2):  # a sorted stream may begin with one class
            return False
        agreed = self.agreement(column)
        return len(agreed.strays) <= _SLIPS_IN_A_LABEL * agreed.unusual_cells

    def _tells_rows_apart(self, column: str) -> bool:
        values = self.table.frame[column]
        numbers = found_numbers(self.table, column, self.reading)
        if numbers is not None:
            return patterns.counts_rows(numbers, self.parts.owners)
        is_text = values.dtype == pl.String and self.parts.graphs > 1
        return is_text and patterns.never_repeats(values) and not holds_quantities(values)
