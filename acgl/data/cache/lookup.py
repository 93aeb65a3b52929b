"""The centralities of one dataset, gathered from the cache and from computed shards."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from acgl.data.cache import files
from acgl.data.cache.catalog import Catalog
from acgl.data.cache.keys import graph_keys
from acgl.data.cache.writer import Writer
from acgl.data.structure import Indices, Structure, rows_of

_MAX_LISTINGS = 5


class Lookup:
    """Equal graphs share a key, and the first of them stands for all until `finish` copies its values.

    `columns` names each measure's columns in the cache. Without `keep`, it only learns which values there are.
    """

    def __init__(
        self, structure: Structure, columns: dict[str, list[str]], catalog: Catalog, keep: bool = True
    ) -> None:
        self._catalog, self._keep = catalog, keep
        self._offsets = structure.node_offsets
        self._columns_of = columns
        self._columns = [column for name in columns for column in columns[name]]
        self._measures = [name for name in columns for _ in columns[name]]
        self.keys = graph_keys(structure)
        self._distinct, self._first, self._key_of_graph = np.unique(self.keys, return_index=True, return_inverse=True)
        self._known = np.zeros((len(self._distinct), len(self._columns)), bool)
        self._values = np.empty((structure.num_nodes if keep else 0, len(self._columns)))

    def read(self) -> NDArray[np.bool_]:
        """Take what the cache holds, and return for each graph whether that was everything."""
        # A compaction may move values to a new file at any moment, so look again while the folder changes.
        for listing in range(_MAX_LISTINGS):
            if self._known.all() or (not self._catalog.refresh() and listing):
                break
            holds = {name: (columns, found) for name, columns, found in self._catalog.candidates(self._distinct)}
            for _ in self._catalog.map_files(lambda name, holds=holds: self._read_file(name, *holds[name]), holds):  # type: ignore[misc]
                pass
        return np.all(self._known[self._key_of_graph], axis=1)

    def missing(self) -> Iterator[tuple[Indices, tuple[str, ...]]]:
        """Yield the positions of distinct graphs that lack the same measures, and those measures."""
        lacking = np.flatnonzero(~self._known.all(axis=1))
        while len(lacking):
            pattern = self._known[lacking[0]]
            alike = (self._known[lacking] == pattern).all(axis=1)
            names = [name for name, known in zip(self._measures, pattern, strict=True) if not known]
            yield np.sort(self._first[lacking[alike]]), tuple(dict.fromkeys(names))
            lacking = lacking[~alike]

    def writer(self) -> Writer:
        return Writer(self._catalog.folder, self._columns_of, self.keys, np.diff(self._offsets))

    def fill(self, positions: Indices, measures: Sequence[str], values: NDArray[np.float64]) -> None:
        """Take the computed [columns, nodes] values of the graphs at `positions`."""
        if self._keep:
            places = [self._columns.index(column) for name in measures for column in self._columns_of[name]]
            self._place(positions, places, values)

    def finish(self) -> NDArray[np.float64]:
        """Return the [nodes, columns] values, once nothing is missing."""
        if not self._keep:
            return self._values
        originals = self._first[self._key_of_graph]
        copies = np.flatnonzero(originals != np.arange(len(originals)))
        self._values[rows_of(self._offsets, copies)] = self._values.take(rows_of(self._offsets, originals[copies]), 0)
        return self._values

    def _read_file(self, name: str, columns: list[str], expected: Indices) -> None:
        if self._known[expected[:, None], self._among(columns)].all():
            return
        file = files.open_verified(self._catalog.folder, name)
        keys, wanted = files.read_keys(file), self._among(files.measure_columns(file))
        nearest = np.minimum(self._distinct.searchsorted(keys), len(self._distinct) - 1)
        rows = np.flatnonzero(self._distinct[nearest] == keys)
        rows = rows[~self._known[nearest[rows, None], wanted].all(axis=1)]
        if len(rows) and self._keep:
            values = files.read_values(file, [self._columns[column] for column in wanted], rows)
            self._place(self._first[nearest[rows]], wanted, values)
        self._known[nearest[rows, None], wanted] = True

    def _among(self, columns: list[str]) -> list[int]:
        """Return which of the wanted columns a file with these columns has."""
        return [place for place, column in enumerate(self._columns) if column in columns]

    def _place(self, positions: Indices, columns: list[int], values: NDArray[np.float64]) -> None:
        nodes = rows_of(self._offsets, positions)
        if columns == list(range(len(self._columns))):  # whole rows are much quicker to copy
            self._values[nodes] = values.T
        else:
            self._values[nodes[:, None], columns] = values.T
