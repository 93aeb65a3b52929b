"""What the formats with one graph per row share: ids, and positions that run on from piece to piece."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from acgl.data.columns.cells import as_ids
from acgl.data.graphset import GraphSet
from acgl.data.parsing.chunks import longer_than
from acgl.data.parsing.context import Delivery, Purpose, Reading
from acgl.data.parsing.raw_table import RawTable, counted, listing
from acgl.errors import AcglError

LARGE_ROWS = 100_000


class Rows(NamedTuple):
    """Consecutive graphs of an input.

    `table` has their columns other than the ids, and `start` is the position of the first.
    """

    table: RawTable
    ids: pl.Series
    id_source: str
    start: int
    written: RawTable | None = None
    """All their columns, where `table` lacks some."""


def _own_ids(table: RawTable, column: str, positions: pl.Series, reading: Reading) -> pl.Series:
    """Return the ids in a column, with a stand-in for each empty cell."""
    values = table.frame[column]
    if values.dtype.is_nested():
        raise AcglError(f"{column!r} of {table.label} holds lists, not ids. Name another column with --id-column.")
    ids = as_ids(values)
    if ids.has_nulls():
        if ids.dtype != pl.String:
            table.refuse(ids.is_null(), lambda _: f"the id in {column!r} is missing.")
        reading.note(f"Where {column!r} is empty, the id is 'row N', with N counted from 0.")
        ids = ids.fill_null("row " + positions.cast(pl.String))
    repeated = ids.filter(ids.is_duplicated()).unique(maintain_order=True)
    if len(repeated) and not reading.streaming:
        reading.note(
            f"Several rows share an id in {column!r} ({counted(len(repeated), 'id')}: {listing(repeated, 3)})."
        )
    return ids


def identified(chunks: Iterable[RawTable], usual_ids: Sequence[str], reading: Reading) -> Iterator[Rows]:
    """Yield the pieces of a table with their ids, or the whole as one piece unless the reading is a stream."""
    start, column = 0, None
    if reading.delivery is Delivery.BY_SIZE and not reading.streams(reading.purpose is Purpose.FEATURES):
        is_long, chunks = longer_than(LARGE_ROWS, chunks)
        reading.streams(is_long)
    for table in chunks if reading.streaming else [RawTable.joined(list(chunks))]:
        if table.frame.is_empty():
            raise AcglError(f"{table.label} has no rows of data.")
        if not start:
            empty = [
                name for name in table.columns if not table.frame[name].count() and name != reading.options.id_column
            ]
            column = reading.column(table.without(*empty), "id_column", usual_ids)
        positions = pl.Series(np.arange(start, start + table.frame.height))
        if column is None:
            yield Rows(table, positions, GraphSet.id_source, start, table)
        else:
            if column not in table.columns:
                table = table.holding(table.frame.with_columns(pl.lit(None, pl.String).alias(column)))
            ids = _own_ids(table, column, positions, reading)
            # A column can be the id and be needed otherwise too, as SMILES often are.
            keep = column.lower() == "smiles" or column in (reading.options.smiles_column, reading.options.group_column)
            yield Rows(table if keep else table.without(column), ids, f"column {column!r}", start, table)
        start += len(positions)
