"""The names under which graphs and measures are cached."""

import re
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from acgl.data.structure import Structure
from acgl.measures import MEASURE_VERSIONS, MEASURES

Keys = NDArray[np.bytes_]
KEY_TYPE = np.dtype("S16")


def graph_keys(structure: Structure) -> Keys:
    """Return each graph's XXH3-128 over little-endian int32s: node count, edge count, then the sorted edges."""
    headers = np.stack([structure.node_counts, structure.edge_counts], axis=1)
    numbers = np.insert(_pairs_as_words(structure.edges), structure.edge_offsets[:-1], _pairs_as_words(headers))
    content = numbers.tobytes()
    bounds = (structure.edge_offsets + np.arange(len(structure) + 1)) * numbers.itemsize
    digests = [xxh3_128_digest(content[start:stop]) for start, stop in pairwise(bounds.tolist())]
    return np.frombuffer(b"".join(digests), KEY_TYPE)


def _pairs_as_words(pairs: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(pairs, "<i4").reshape(-1).view("<i8")


def prefixes_of(keys: Keys) -> NDArray[np.uint64]:
    """Return the keys' first eight bytes as numbers, which sort as the keys do."""
    return np.ascontiguousarray(keys).view(">u8")[::2].astype(np.uint64)


def measure_column(name: str, samples: int | None = None) -> str:
    """Return the column that holds a measure's current values, as `degree@1`, or its estimates, as `load@1~256`."""
    return f"{name}@{MEASURE_VERSIONS[name]}" + (f"~{samples}" if samples and MEASURES[name].all_pairs else "")


def is_current(column: str) -> bool:
    parts = re.fullmatch(r"(\w+)@(\d+)(~\d+)?", column)
    return parts is not None and int(parts[2]) == MEASURE_VERSIONS.get(parts[1])


def is_retired(column: str) -> bool:
    """Say whether a column holds an older version of a measure. Unknown and newer ones are a later release's."""
    parts = re.match(r"(\w+)@(\d+)", column)
    return parts is not None and int(parts[2]) < MEASURE_VERSIONS.get(parts[1], 0)
