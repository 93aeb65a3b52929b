"""Everyday operations on tables, done without polars' query engine.

Most of polars' methods plan a query, which takes a tenth of a millisecond whatever the size of the table. A few dozen
of those would take longer than all else in predicting one graph.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.data.structure import Indices

SHORT = 500
"""Python goes through this many cells before polars has planned a query."""

Rows = TypeVar("Rows", pl.DataFrame, pl.Series)


def gather(table: Rows, rows: Indices) -> Rows:
    """Return some rows of a table or a column. A table without columns stands for any number of rows."""
    if isinstance(table, pl.DataFrame) and not table.width:
        return table
    if len(rows) == len(table) and (rows == np.arange(len(rows))).all():
        return table
    return table[pl.Series(np.asarray(rows, np.uint32))]


def dropping(table: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """Return a table without some of its columns."""
    table = table.clone()
    for column in set(columns):
        table.drop_in_place(column)
    return table


def frame_of(columns: Sequence[pl.Series]) -> pl.DataFrame:
    """Return columns of one length as a table."""
    return columns[0].to_frame().hstack(list(columns[1:])) if columns else pl.DataFrame()


def matrix_frame(matrix: NDArray[Any], names: Sequence[str]) -> pl.DataFrame:
    """Return the columns of a [rows, columns] array as a table."""
    cells = pl.Series(matrix.ravel("F"))
    height = len(matrix)
    return frame_of([cells.slice(place * height, height).alias(name) for place, name in enumerate(names)])


def distinct(column: pl.Series) -> set[Any]:
    """Return the values that a column holds."""
    return set((column if len(column) <= SHORT else column.unique()).to_list())
