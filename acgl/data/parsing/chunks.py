"""Taking rows off the front of a table that arrives in pieces, so that several files can be read in step."""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from acgl.data.parsing.raw_table import RawTable

PIECE_ROWS = 500_000
"""Nodes or edges in a piece, where a graph takes many rows."""

_MAX_HELD_BYTES = 128 << 20


class CannotStreamError(Exception):
    """Raised when an input that was being streamed must be read whole after all. The message says why."""


def longer_than(rows: int, chunks: Iterable[RawTable]) -> tuple[bool, Iterator[RawTable]]:
    """Say whether a table has more than `rows`, or is bulky, by reading that far. Also returns all its pieces."""
    chunks = iter(chunks)
    held: list[RawTable] = []
    size = 0.0
    for chunk in chunks:
        held.append(chunk)
        rows -= chunk.frame.height
        size += chunk.frame.estimated_size()
        if rows < 0 or size > _MAX_HELD_BYTES:
            # Popping lets go of each piece once it is used.
            return True, chain((held.pop(0) for _ in range(len(held))), chunks)
    return False, iter(held)


class Cursor:
    """Hands out the rows of a table from front to back, however its pieces were cut."""

    def __init__(self, chunks: Iterable[RawTable]) -> None:
        self._chunks = iter(chunks)
        self.head = next(self._chunks)
        """Some of the next rows."""

    @property
    def at_end(self) -> bool:
        while self.head.frame.is_empty() and (following := next(self._chunks, None)) is not None:
            self.head = following
        return self.head.frame.is_empty()

    def take(self, count: int = sys.maxsize) -> RawTable:
        """Return the next `count` rows, or as many as are left."""
        return self._take(lambda table, taken: min(count - taken, table.frame.height))

    def take_while(self, belongs: Callable[[RawTable], NDArray[np.bool_]]) -> RawTable:
        """Return the rows before the first one that does not belong."""
        return self._take(lambda table, _: int(np.argmin(np.append(belongs(table), False))))

    def take_groups(self, keys: Callable[[RawTable], np.ndarray]) -> RawTable:
        """Return about a piece's rows, without parting consecutive ones that have the same key."""
        first = self.take(PIECE_ROWS)
        last = keys(first.sliced(first.frame.height - 1))[0]
        return RawTable.joined([first, self.take_while(lambda table: keys(table) == last)])

    def _take(self, length: Callable[[RawTable, int], int]) -> RawTable:
        parts, taken = [], 0
        while not self.at_end:
            count = length(self.head, taken)
            parts.append(self.head.sliced(0, count))
            self.head, taken = self.head.sliced(count), taken + count
            if not self.head.frame.is_empty():
                break
        return RawTable.joined(parts or [self.head])
