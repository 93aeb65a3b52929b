"""Merging the small files that many small runs leave."""

from collections import defaultdict
from contextlib import suppress

import numpy as np
import polars as pl
import pyarrow as pa

from acgl.data.cache import files
from acgl.data.cache.catalog import Catalog
from acgl.data.cache.folders import cause_of
from acgl.data.cache.keys import KEY_TYPE
from acgl.data.structure import runs_within
from acgl.errors import AcglError
from acgl.runtime.console import progress

# A lookup reads and verifies whole files, so larger ones would slow it.
TARGET_BYTES = 4 << 20


def compact_files(catalog: Catalog) -> pl.DataFrame:
    """Return a row per file written. It is durable before those it replaces go, so no value is ever in no file."""
    folder, rows = catalog.folder, []
    alike: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)

    def describe(name: str) -> tuple[int, tuple[str, ...]]:
        size, _ = folder.size_and_time(name)
        return size, tuple(sorted(files.peek(folder, name)[1])) if size <= TARGET_BYTES // 2 else ()

    for name, (size, columns) in catalog.map_files(describe, files.list_files(folder)):
        if columns:
            alike[columns][name] = size
    with progress("Compacting", sum(map(len, alike.values()))) as advance:
        for columns, sizes in alike.items():
            names = list(sizes)
            for first, last in runs_within(np.array(list(sizes.values())), TARGET_BYTES):
                rows += _merge(catalog, names[first:last], [files.KEY_COLUMN, *columns])
                advance(last - first)
    catalog.save()
    return pl.DataFrame(rows, schema={"file": str, "replaces": int, "graphs": int}, orient="row")


def _merge(catalog: Catalog, names: list[str], columns: list[str]) -> list[tuple[str, int, int]]:
    folder = catalog.folder
    tables = dict(
        catalog.map_files(lambda name: files.open_verified(folder, name).read(columns, use_threads=False), names)
    )
    if len(tables) < 2:
        return []
    table = pa.concat_tables(tables.values()).combine_chunks()
    _, firsts = np.unique(files.to_numpy(table[files.KEY_COLUMN].chunk(0), KEY_TYPE), return_index=True)
    try:
        merged = files.write_file(folder, table.take(files.to_arrow(firsts)), durable=True)
        for name in tables.keys() - {merged}:
            with suppress(FileNotFoundError):  # another compaction was quicker
                folder.remove(name)
    except OSError as error:
        raise AcglError(f"Cannot compact {folder}: {cause_of(error)}. No value was lost.") from None
    return [(merged, len(tables), len(firsts))]
