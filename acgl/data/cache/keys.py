"""The names under which graphs and measures are cached."""

import re
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from acgl.data.structure import Structure
from acgl.measures import MEASURE_VERSIONS, MEASURES, column_names, is_own, measure_versions

Keys = NDArray[np.bytes_]
KEY_TYPE = np.dtype("S16")
_MEASURE_OF_COLUMN = {column: name for name in MEASURES for column in column_names([name])}


def graph_keys(structure: Structure) -> Keys:
    """Return each graph's XXH3-128 over little-endian int32s: node count, edge count, then the sorted edges.

    Direction or weights hash that key again, followed by a byte for each of the two and the little-endian weights.
    """
    headers = np.stack([structure.node_counts, structure.edge_counts], axis=1)
    numbers = np.insert(_pairs_as_words(structure.edges), structure.edge_offsets[:-1], _pairs_as_words(headers))
    content = numbers.tobytes()
    bounds = (structure.edge_offsets + np.arange(len(structure) + 1)) * numbers.itemsize
    digests = [xxh3_128_digest(content[start:stop]) for start, stop in pairwise(bounds.tolist())]
    if not structure.plain:
        kind = bytes([structure.directed, structure.weights is not None])
        weights = np.asarray(() if structure.weights is None else structure.weights, "<f8")
        digests = [
            xxh3_128_digest(digest + kind + weights[start:stop].tobytes())
            for digest, (start, stop) in zip(digests, pairwise(structure.edge_offsets.tolist()), strict=True)
        ]
    return np.frombuffer(b"".join(digests), KEY_TYPE)


def _pairs_as_words(pairs: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(pairs, "<i4").reshape(-1).view("<i8")


def prefixes_of(keys: Keys) -> NDArray[np.uint64]:
    """Return the keys' first eight bytes as numbers, which sort as the keys do."""
    return np.ascontiguousarray(keys).view(">u8")[::2].astype(np.uint64)


def cache_columns(name: str, samples: int | None = None) -> list[str]:
    """Return the columns that hold a measure's current values, as `degree@1`, or its estimates, as `load@1~256`."""
    version = measure_versions([name])[name]
    estimated = f"~{samples}" if samples and not is_own(name) and MEASURES[name].all_pairs else ""
    return [f"{column}@{version}{estimated}" for column in column_names([name])]


def is_current(column: str) -> bool:
    if is_own(column):  # any version of a user's code may come back
        return True
    parts = re.fullmatch(r"(\w+)@(\d+)(~\d+)?", column)
    return parts is not None and int(parts[2]) == MEASURE_VERSIONS.get(_MEASURE_OF_COLUMN.get(parts[1], ""))


def is_retired(column: str) -> bool:
    """Say whether a column holds an older version of a measure. Unknown and newer ones are a later release's."""
    parts = re.match(r"(\w+)@(\d+)", column)
    return parts is not None and int(parts[2]) < MEASURE_VERSIONS.get(_MEASURE_OF_COLUMN.get(parts[1], ""), 0)
