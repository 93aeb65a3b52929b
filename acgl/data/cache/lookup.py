"""The centralities of one dataset, gathered from the cache and from computed shards."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from acgl.console import note
from acgl.data.cache import files
from acgl.data.cache.keys import Keys, graph_keys, measure_column
from acgl.data.cache.writer import Writer
from acgl.data.files import PathLike
from acgl.data.structure import Indices, Structure, rows_of


class Lookup:
    """Equal graphs share a key, and the first of them stands for all until `finish` copies its values.

    Without `keep`, it only learns which values there are.
    """

    def __init__(
        self, structure: Structure, measures: Sequence[str], cache: PathLike | None, keep: bool = True
    ) -> None:
        self._keep = keep
        self._offsets = structure.node_offsets
        self._measures = tuple(measures)
        self._folder = files.format_folder(cache)
        self._keys = graph_keys(structure)
        self._distinct, self._first, self._key_of_graph = np.unique(self._keys, return_index=True, return_inverse=True)
        self._known = np.zeros((len(self._distinct), len(measures)), bool)
        self._values = np.empty((structure.num_nodes if keep else 0, len(measures)))

    def read(self) -> int:
        """Take what the cache holds, and return for how many of the graphs that was everything."""
        for path in files.list_files(self._folder):
            if self._known.all():
                break
            try:
                self._read_file(path)
            except files.DamagedFileError:
                note(f"The cache file {path} is damaged and was not used.")
                with suppress(OSError):
                    path.unlink()
            except (files.ForeignFileError, OSError):
                continue  # another format's, another user's, or pruned since the listing
        return int(self._known[self._key_of_graph].all(axis=1).sum())

    def missing(self) -> Iterator[tuple[Indices, tuple[str, ...]]]:
        """Yield the positions of distinct graphs that lack the same measures, and those measures."""
        lacking = np.flatnonzero(~self._known.all(axis=1))
        while len(lacking):
            pattern = self._known[lacking[0]]
            alike = (self._known[lacking] == pattern).all(axis=1)
            names = tuple(name for name, known in zip(self._measures, pattern, strict=True) if not known)
            yield np.sort(self._first[lacking[alike]]), names
            lacking = lacking[~alike]

    def writer(self) -> Writer:
        return Writer(self._folder, self._keys, np.diff(self._offsets))

    def fill(self, positions: Indices, measures: Sequence[str], values: NDArray[np.float64]) -> None:
        """Take the computed [measures, nodes] values of the graphs at `positions`."""
        if self._keep:
            self._place(positions, [self._measures.index(name) for name in measures], values)

    def finish(self) -> NDArray[np.float64]:
        """Return the [nodes, measures] values, once nothing is missing."""
        if not self._keep:
            return self._values
        originals = self._first[self._key_of_graph]
        copies = np.flatnonzero(originals != np.arange(len(originals)))
        self._values[rows_of(self._offsets, copies)] = self._values.take(rows_of(self._offsets, originals[copies]), 0)
        return self._values

    def _read_file(self, path: Path) -> None:
        if not len(self._match(*files.peek(path))[0]):
            return
        file = files.open_verified(path)
        rows, found, wanted = self._match(files.read_keys(file), files.measure_columns(file))
        if len(rows) and self._keep:
            offsets, values = files.read_values(file, [measure_column(self._measures[column]) for column in wanted])
            if len(rows) < len(offsets) - 1:
                nodes = rows_of(offsets, rows)
                values = [column[nodes] for column in values]
            self._place(self._first[found], wanted, np.stack(values))
        self._known[found[:, None], wanted] = True

    def _match(self, keys: Keys, columns: list[str]) -> tuple[Indices, Indices, list[int]]:
        """Return a file's rows that hold something still needed, their distinct keys, and which measures it has."""
        wanted = [column for column, name in enumerate(self._measures) if measure_column(name) in columns]
        nearest = np.minimum(self._distinct.searchsorted(keys), len(self._distinct) - 1)
        rows = np.flatnonzero(self._distinct[nearest] == keys)
        rows = rows[~self._known[nearest[rows, None], wanted].all(axis=1)]
        return rows, nearest[rows], wanted

    def _place(self, positions: Indices, columns: list[int], values: NDArray[np.float64]) -> None:
        nodes = rows_of(self._offsets, positions)
        if columns == list(range(len(self._measures))):  # whole rows are much quicker to copy
            self._values[nodes] = values.T
        else:
            self._values[nodes[:, None], columns] = values.T
