"""Finding graphs and nodes by their ids, for millions of edges."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from acgl.data.columns.cells import as_text
from acgl.data.structure import Indices, offsets_of

_SLOTS_PER_ID = 4


class Nodes(NamedTuple):
    """Nodes, or one end of each edge."""

    graphs: Indices
    ids: pl.Series


def by_runs(ids: pl.Series, compute: Callable[[pl.Series], np.ndarray]) -> np.ndarray:
    """Compute a value for each id, but only once for each run of equal ones, as a graph's rows tend to be."""
    runs = ids.rle().struct.unnest()
    return np.repeat(compute(runs["value"]), runs["len"].to_numpy())


def find_rows(wanted: Sequence[pl.Series], among: Sequence[pl.Series]) -> Indices:
    """Return the row of `among` that equals each row of `wanted`, or -1. A number equals its text."""
    left, right = {}, {}
    for index, (one, other) in enumerate(zip(wanted, among, strict=True)):
        alike = one.dtype == other.dtype
        left[f"key{index}"], right[f"key{index}"] = (one, other) if alike else (as_text(one), as_text(other))
    rows = pl.DataFrame(right).with_row_index()
    found = pl.DataFrame(left).join(rows, on=list(left), how="left", maintain_order="left")["index"]
    return found.cast(pl.Int64).fill_null(-1).to_numpy()


def _numbers(ids: pl.Series) -> Indices | None:
    """Return ids as numbers, if they are all small whole numbers in their usual spelling."""
    numbers = ids.cast(pl.Int32, strict=False)
    if numbers.has_nulls() or not (ids.dtype.is_integer() or numbers.cast(pl.String).equals(ids)):
        return None
    return numbers.cast(pl.Int64).to_numpy()


class _Slots(NamedTuple):
    """A place in one array for each number from a graph's lowest id to its highest."""

    of_lists: list[Indices]
    offsets: Indices
    lowest: Indices


def _slots(lists: Sequence[Nodes]) -> _Slots | None:
    """Give each node a slot, if the ids are numbers with few gaps. Looking one up is far quicker than a join."""
    numbered = []
    for graphs, ids in lists:
        if not len(ids) or (numbers := _numbers(ids)) is None:
            return None
        numbered.append((graphs, numbers))
    count = 1 + max(graphs.max() for graphs, _ in numbered)
    lowest = np.full(count, 2**31)
    highest = np.full(count, -(2**31))
    for graphs, numbers in numbered:
        np.minimum.at(lowest, graphs, numbers)
        np.maximum.at(highest, graphs, numbers)
    offsets = offsets_of(np.maximum(highest - lowest + 1, 0))
    if offsets[-1] > _SLOTS_PER_ID * sum(len(ids) for _, ids in lists):
        return None
    shifts = offsets[:-1] - lowest
    return _Slots([shifts[graphs] + numbers for graphs, numbers in numbered], offsets, lowest)


def find_ends(ends: Sequence[Nodes], nodes: Nodes) -> list[Indices]:
    """Return the position among `nodes` of each end of the edges, or -1."""
    if (slots := _slots([nodes, *ends])) is None:
        among = [pl.Series(nodes.graphs), nodes.ids]
        return [find_rows([pl.Series(end.graphs), end.ids], among) for end in ends]
    positions = np.full(slots.offsets[-1], -1)
    positions[slots.of_lists[0]] = np.arange(len(nodes.ids))
    return [positions[end] for end in slots.of_lists[1:]]


def nodes_of_edges(ends: Sequence[Nodes]) -> tuple[Nodes, list[Indices]]:
    """Return the nodes that edges name, and each end's position among them.

    They are sorted by id, so that the order of the rows does not matter.
    """
    if ends[0].ids.dtype != ends[1].ids.dtype:
        ends = [Nodes(end.graphs, as_text(end.ids)) for end in ends]
    if (slots := _slots(ends)) is None:
        table = pl.concat([pl.DataFrame({"graph": end.graphs, "node": end.ids}) for end in ends]).unique()
        table = table.sort("graph", pl.col("node").cast(pl.Float64, strict=False), "node", nulls_last=True)
        nodes = Nodes(table["graph"].to_numpy(), table["node"])
        return nodes, find_ends(ends, nodes)
    is_named = np.zeros(slots.offsets[-1], bool)
    for end in slots.of_lists:
        is_named[end] = True
    named = np.flatnonzero(is_named)
    graphs = slots.offsets.searchsorted(named, side="right") - 1
    ids = pl.Series(named - slots.offsets[graphs] + slots.lowest[graphs]).cast(ends[0].ids.dtype)
    positions = np.cumsum(is_named) - 1
    return Nodes(graphs, ids), [positions[end] for end in slots.of_lists]
