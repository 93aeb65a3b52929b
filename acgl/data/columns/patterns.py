"""What a column's values give away about it: that it describes whole graphs, counts rows, or colours a drawing."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from acgl.data.columns.cells import as_text
from acgl.data.columns.numerals import MISSING, null_where
from acgl.data.parsing.raw_table import RawTable, plain
from acgl.data.structure import Indices

ROWS_TO_JUDGE = 10
"""In fewer rows, values that never repeat are no sign of an id."""

_GRAPHS_TO_JUDGE = 5
_STRAY_SHARE = 0.05
_ID_NAME = re.compile(
    r"(.*[_.-])?(id|uuid|guid|suid|cid|sid)|(mol|node|edge|graph|osm)id|num|no\.?|#|row|unnamed:.*|_index_level_\d_"
    r"|((graph|node|edge|row|file|mol|molecule|compound|drug|iupac|shared)_?)?(name|index|idx)"
)
_COLOUR = r"^(?i)(#([0-9a-f]{3}|[0-9a-f]{6}|[0-9a-f]{8})|0x[0-9a-f]{6}|rgba?\(.*\))$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATES = (
    r"^\d{4}[-/.]\d\d?[-/.]\d\d?([ t]|$)",  # 2024-05-31 12:00
    r"^\d\d?[-/.](\d\d?|[a-z]{3})[-/.](\d\d|\d{4})([ t]|$)",  # 31/5/24
    rf"\b(\d\d?\.? {_MONTH}|{_MONTH} \d\d?,?) \d{{4}}\b",  # 31 May 2024, or May 31, 2024
    r"(^| )\d\d?:\d\d:\d\d",  # 12:00:00
)
_GEOMETRY = ("size", "width", "height", "shape", "x", "y", "z")


def is_id(column: str) -> bool:
    """Say whether a column's name marks it as an identifier or a row counter."""
    return bool(_ID_NAME.fullmatch(plain(column)) or re.search(r"[a-z]I[dD]$", column))


def never_repeats(values: pl.Series, rows: int = ROWS_TO_JUDGE) -> bool:
    """Say whether a column tells its rows apart. A long list of ids may hold a few twice."""
    filled = values.drop_nulls()
    return len(filled) >= rows and filled.n_unique() >= 0.98 * len(filled)


def is_whole(numbers: pl.Series) -> bool:
    return bool((numbers % 1 == 0).all())


def holds_dates(values: pl.Series) -> bool:
    """Say whether a column holds dates or times, stored as such or written in most of its cells."""
    if values.dtype != pl.String:
        return values.dtype.is_temporal()
    cells = comparable(values.head(1000)).drop_nulls()
    return 2 * cells.str.contains("|".join(_DATES)).sum() > len(cells)


def counts_rows(numbers: pl.Series, owners: Indices) -> bool:
    """Say whether numbers run on through the whole dataset, as the ids that a program hands out do."""
    if numbers.count() < ROWS_TO_JUDGE or not is_whole(numbers):
        return False
    # An undirected edge may be listed twice under one number.
    distinct = numbers.drop_nulls().n_unique()
    if distinct < 0.49 * numbers.count():
        return False
    cells = pl.DataFrame({"graph": owners, "number": numbers}).drop_nulls()
    ranges = cells.group_by("graph").agg(low=pl.min("number"), high=pl.max("number")).sort("low")
    if ranges.height < _GRAPHS_TO_JUDGE or distinct < 2 * ranges.height:
        return False
    one_range_each = (ranges["low"] > ranges["high"].shift()).all()
    span = np.ptp(cells["number"].to_numpy())
    return one_range_each or (never_repeats(numbers) and span < 2 * distinct)


def drawing_columns(table: RawTable) -> list[str]:
    """Return the columns that say how to draw a graph: colour codes and, beside those, sizes and positions."""
    names = {plain(column): column for column in table.columns}
    colours = [
        values.name
        for values in table.frame
        if values.dtype == pl.String and values.count() and values.drop_nulls().head(1000).str.contains(_COLOUR).all()
    ]
    if {"r", "g", "b", "size"} <= names.keys():  # as Gephi writes them; without a size they may be an image's pixels
        colours += [names[channel] for channel in "rgb"]
    return colours + [names[name] for name in _GEOMETRY if colours and name in names]


@dataclass(frozen=True)
class Agreement:
    """How far the cells of a node or edge column agree within each graph."""

    rows: pl.Series
    """For each graph, a row that holds its commonest value, or null if it has none."""
    strays: Indices
    """The rows that hold another value than that."""
    commonest: object
    """The value of most graphs."""
    unusual_cells: int
    """How many cells agree, in graphs of several rows, on another value than the commonest."""

    @property
    def describes_graphs(self) -> bool:
        """Whether the column differs between graphs but, apart from slips, not within one."""
        slips = 1 if self.unusual_cells >= 4 else 0
        return self.unusual_cells > 0 and len(self.strays) <= max(slips, _STRAY_SHARE * self.unusual_cells)


def comparable(values: pl.Series) -> pl.Series:
    """Return cells so that those which mean the same are equal: `Ill` and `ill`, `1.0` and `1`, `NA` and a blank."""
    if values.dtype.is_numeric():
        return values.fill_nan(None) if values.dtype.is_float() else values
    text = as_text(values).str.to_lowercase().str.replace(r"^(-?\d+)[.,]0+$", "${1}")
    return null_where(text.is_in([word for word in MISSING if word not in ("none", "-")]), text)


def varies_within_graphs(cells: pl.Series, owners: Indices) -> bool:
    """Rule out most features quickly, by how often a cell differs from the one before it in the same graph."""
    if cells.has_nulls():
        owners = owners[cells.is_not_null().to_numpy()]
        cells = cells.drop_nulls()
    if cells.is_empty():
        return False
    changes = np.count_nonzero((cells[1:] != cells[:-1]).to_numpy() & (owners[1:] == owners[:-1]))
    unusual_at_most = (cells != cells.head(1000).mode()[0]).sum() + changes
    return bool(changes > 2 * max(1, _STRAY_SHARE * unusual_at_most))


def agreement(cells: pl.Series, owners: Indices, graphs: int) -> Agreement:
    """Compare `comparable` cells within each graph. A blank agrees with any value, unless there is only one."""
    frame = pl.DataFrame({"graph": owners, "value": cells}).with_row_index("row")
    sizes = np.bincount(owners, minlength=graphs)
    if cells.drop_nulls().n_unique() > 1:
        frame = frame.drop_nulls()
    tallies = frame.group_by("graph", "value").agg(pl.len(), pl.min("row"))
    usual = tallies.sort("len", "value", descending=[True, False]).unique("graph", keep="first")
    agreeing = usual.select("graph", "value")
    strays = frame.drop_nulls().join(agreeing, ["graph", "value"], "anti")["row"].sort()
    totals = usual.group_by("value").agg(pl.sum("len")).sort("len", "value", descending=[True, False])
    commonest = totals["value"][0] if totals.height else None
    unusual = usual.filter(pl.col("value").ne_missing(commonest) & pl.Series(sizes[usual["graph"]] > 1))
    # Where a graph is mostly blank, its one value still stands for it.
    filled = tallies.drop_nulls().sort("len", "value", descending=[True, False]).unique("graph", keep="first")
    rows = pl.repeat(None, graphs, dtype=pl.Int64, eager=True).scatter(filled["graph"], filled["row"].cast(pl.Int64))
    return Agreement(rows, strays.cast(pl.Int64).to_numpy(), commonest, int(unusual["len"].sum()))
