"""The columns that prediction is asked for beside the features: those to copy to its output, and labels to score."""

from collections.abc import Sequence

import polars as pl

from acgl.data.assembly.listed import Listed
from acgl.data.columns.cells import spread_vectors
from acgl.data.columns.graph_roles import GraphColumns, named_targets
from acgl.data.columns.part_roles import Parts
from acgl.data.columns.targets import read_targets
from acgl.data.parsing.chunks import CannotStreamError
from acgl.data.parsing.context import Reading, named_by, named_outright
from acgl.data.parsing.raw_table import RawTable, listing
from acgl.errors import AcglError


def _with_repeated(table: RawTable, all_parts: Sequence[Parts], patterns: Sequence[str]) -> RawTable:
    """Add the columns of nodes or edges that the patterns name and the graphs lack, with one value per graph."""
    for parts in all_parts:
        lacking = [pattern for pattern in patterns if not named_by(pattern, table.columns)]
        outright = named_outright(lacking, parts.table.columns)
        matches = [column for pattern in lacking for column in named_by(pattern, parts.table.columns)]
        agreements = {column: parts.agreement(column) for column in matches}
        steady = {name: agreed for name, agreed in agreements.items() if name in outright or not len(agreed.strays)}
        table = parts.lifted(steady, table)
    return table


def kept_columns(listed: Listed, all_parts: Sequence[Parts], reading: Reading) -> pl.DataFrame:
    """Return the columns to keep, as the input has them, with a row for each of its graphs."""
    table = _with_repeated(listed.written or listed.graphs, all_parts, reading.keep)
    names = [column.name for column in table.frame if column.dtype != pl.Object]
    chosen = []
    for pattern in reading.keep:
        if not (matches := named_by(pattern, names)) and reading.kept_types is None:
            raise AcglError(f"--keep {pattern!r} names no column of {reading.name} (found: {listing(names, 30)}).")
        chosen += matches
    for column in chosen:
        table.check(column)
    columns = {column: table.frame[column] for column in chosen}
    if reading.kept_types is None:
        reading.kept_types = {name: column.dtype for name, column in columns.items()}
    # Records and SDF files name their columns in each row, so pieces may differ.
    filled = {name: column for name, column in columns.items() if column.count()}
    if unlike := [name for name, column in filled.items() if column.dtype != reading.kept_types.get(name)]:
        raise CannotStreamError(f"its first rows do not show what {unlike[0]!r} holds")
    empty = pl.repeat(None, len(listed.graph_ids), eager=True)
    return pl.DataFrame({name: filled.get(name, empty).cast(kind) for name, kind in reading.kept_types.items()})


def known_targets(listed: Listed, all_parts: Sequence[Parts], reading: Reading) -> GraphColumns:
    """Return the labels of a run's targets, with their bounds."""
    table = _with_repeated(spread_vectors(listed.graphs, reading), all_parts, reading.options.target)
    if reading.target_columns is None:
        reading.target_columns = named_targets(table, table.columns, reading)
    empty = pl.repeat(None, len(listed.graph_ids), dtype=pl.String, eager=True)
    absent = [empty.alias(name) for name in reading.target_columns if name not in table.columns]
    table = table.holding(pl.DataFrame([*table.frame, *absent]))
    targets, bounds = read_targets(table, reading.target_columns, reading)
    return GraphColumns(targets=targets, annotations=bounds)
