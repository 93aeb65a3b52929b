"""A growing index of 64-bit hashes, at 12 bytes each."""

import numpy as np
from numpy.typing import NDArray

from acgl.data.structure import Indices, owners, positions_within


class KeyIndex:
    """A map from hashes to numbers, kept as sorted runs that merge as they grow."""

    def __init__(self) -> None:
        self._runs: list[tuple[NDArray[np.uint64], NDArray[np.int32]]] = []

    def add(self, hashes: NDArray[np.uint64], numbers: NDArray[np.int32]) -> None:
        while self._runs and len(self._runs[-1][0]) <= 2 * len(hashes):
            earlier = self._runs.pop()
            hashes, numbers = np.concatenate([earlier[0], hashes]), np.concatenate([earlier[1], numbers])
        if (hashes[1:] < hashes[:-1]).any():
            order = np.argsort(hashes, kind="stable")
            hashes, numbers = hashes[order], numbers[order]
        self._runs.append((hashes, numbers))

    def find(self, hashes: NDArray[np.uint64]) -> tuple[Indices, Indices]:
        """Return each match as its position in `hashes` and its number."""
        positions, found = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for known, numbers in self._runs:
            first = known.searchsorted(hashes)
            counts = known.searchsorted(hashes, "right") - first
            positions.append(owners(counts))
            found.append(numbers[np.repeat(first, counts) + positions_within(counts)].astype(np.int64))
        return np.concatenate(positions), np.concatenate(found)

    def merged(self) -> tuple[NDArray[np.uint64], NDArray[np.int32]]:
        """Return all hashes in order, with their numbers."""
        runs, self._runs = self._runs, []
        self.add(*map(np.concatenate, zip((np.empty(0, np.uint64), np.empty(0, np.int32)), *runs, strict=True)))
        return self._runs[0]
