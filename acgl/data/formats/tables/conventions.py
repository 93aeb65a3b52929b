"""Tables that say what they hold by convention: those without a header, and PubChem's assay tables."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from acgl.data.parsing.context import Reading, known_column
from acgl.data.parsing.headers import HEAD_ROWS, holds_smiles, is_headerless, is_number
from acgl.data.parsing.raw_table import RawTable, listing

_OPTIONS = ("id_column", "source_column", "destination_column", "smiles_column", "target", "feature", "ignore")
_MORE_OPTIONS = ("categorical", "group_column", "sample_weight")


def _names_by_content(table: RawTable, reading: Reading) -> dict[str, str]:
    """Return names for the columns of a table without a header, where it is plain what they hold."""
    cells = {column.name: column.head(HEAD_ROWS).drop_nulls().to_list() for column in table.frame}
    asked = {name for option in (*_OPTIONS, *_MORE_OPTIONS) for name in reading.select(option, [*cells])}
    numeric = [name for name, values in cells.items() if 2 * sum(map(is_number, values)) > len(values)]
    structures = [name for name, values in cells.items() if holds_smiles(values)]
    names = {}
    if reading.options.source_column or reading.options.destination_column:
        return {}
    if len(structures) == 1:
        names[structures[0]] = "smiles"
        texts = [name for name in cells if name not in (*numeric, *structures)]
        # Words that mostly repeat are classes.
        if texts and 4 * len(set(cells[texts[0]])) > 3 * len(cells[texts[0]]):
            names[texts[0]] = "id"
    elif not structures:
        rest = [name for name in cells if name not in reading.select("id_column", [*cells])]
        if len(rest) == 2 or (len(rest) == 3 and rest[2] in numeric):
            names = dict(zip(rest, ("source", "target", "weight"), strict=False))
    return {old: new for old, new in names.items() if old not in asked}


def _without_descriptions(table: RawTable, tag: str, reading: Reading) -> RawTable:
    """Leave out the rows in which PubChem describes its columns, and its column that counts the other rows."""
    kept = np.flatnonzero(~table.frame[tag].cast(pl.String).str.starts_with("RESULT_").fill_null(False))
    results = replace(table, frame=table.frame[kept], place=lambda row: table.place(int(kept[row])))
    return results if any(reading.select(option, [tag]) for option in _OPTIONS) else results.without(tag)


def with_usual_names(chunks: Iterator[RawTable], reading: Reading) -> Iterator[RawTable]:
    """Yield a table of molecules or edges as if it had an ordinary header and nothing but data below."""
    first = next(chunks)
    names = {}
    if is_headerless(first.columns) and all(dtype == pl.String for dtype in first.frame.dtypes):
        names = _names_by_content(first, reading)
    if names:
        reading.note(
            f"Took the columns of {first.label} as {listing(names.get(name, name) for name in first.columns)}."
        )
    tag = known_column(first.columns, ["pubchem_result_tag"])
    chunks = chain([first], chunks)
    del first  # Or it would stay in memory for as long as the rest is read.
    for table in chunks:
        if names:
            table = table.holding(table.frame.rename(names))
        yield _without_descriptions(table, tag, reading) if tag else table
