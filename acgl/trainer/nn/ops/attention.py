"""Attention among the nodes of each graph, where the keys and values of all heads are the same few columns."""

from functools import cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, library

from acgl.data.structure import Indices
from acgl.trainer.inputs.segments import Segments
from acgl.trainer.nn.ops.simd import (
    LANES,
    LOG2_E,
    Float32s,
    array,
    exp2,
    has_kernel,
    inlined,
    kernel,
    load,
    maximum,
    registers,
    splat,
    store,
)

# The size of a typical node's graph from which finding equal rows costs far less than the pairs it saves.
_NODES_TO_MERGE = 1000


def attend(keys: Tensor, similarity: Tensor, segments: Segments) -> Tensor:
    """Return softmax(keys · similarity[h] · keysᵀ) · keys within each graph, in memory linear in the nodes.

    `keys` is [nodes, columns] and `similarity` [heads, columns, columns]. The result is [nodes, heads · columns].
    """
    if not (has_kernel(keys) and has_kernel(similarity)) or keys.requires_grad:
        return attend_padded(keys, similarity, segments)
    if segments.sizes @ segments.sizes < _NODES_TO_MERGE * len(keys):
        offsets = torch.from_numpy(segments.offsets)
        return torch.ops.acgl.attend(keys, similarity, offsets, keys.new_ones(len(keys)))[0].T
    # Equal rows get equal results, so each is computed once, and counts as often as it occurs.
    rows, groups, offsets = map(torch.from_numpy, _distinct_rows(array(keys).view(np.uint32), segments.offsets))
    mixed = torch.ops.acgl.attend(keys[rows], similarity, offsets, groups.bincount().float())[0]
    return mixed.T.contiguous().index_select(0, groups)


@kernel
def _distinct_rows(bits: NDArray[np.uint32], offsets: Indices) -> tuple[Indices, Indices, Indices]:
    """Return each graph's distinct rows, each node's place among them, and where each graph's begin."""
    rows = np.empty(len(bits), np.int64)
    groups = np.empty(len(bits), np.int64)
    ends = np.zeros(len(offsets), np.int64)
    count = 0
    for graph in range(len(offsets) - 1):
        slots = np.full(2 * (offsets[graph + 1] - offsets[graph]), -1)  # a hash table of places in `rows`
        for node in range(offsets[graph], offsets[graph + 1]):
            code = 0
            for word in bits[node]:
                code = (code + word) * 1_000_003 & 0xFFFFFFFFFF
            slot = code % len(slots)
            while slots[slot] >= 0 and not _same(bits[rows[slots[slot]]], bits[node]):
                slot = (slot + 1) % len(slots)
            if slots[slot] < 0:
                slots[slot] = count
                rows[count] = node
                count += 1
            groups[node] = slots[slot]
        ends[graph + 1] = count
    return rows[:count], groups, ends


@inlined
def _same(first: NDArray[np.uint32], second: NDArray[np.uint32]) -> bool:
    same = True
    for c in range(len(first)):
        same &= first[c] == second[c]
    return same


def attend_padded(keys: Tensor, similarity: Tensor, segments: Segments) -> Tensor:
    """Compute `attend` with torch's attention, on graphs of like size padded together. GPUs take this path."""
    heads, columns, _ = similarity.shape
    queries = torch.einsum("na,hab->nhb", keys, similarity)
    # CUDA's memory-efficient kernel takes only aligned sizes.
    queries = F.pad(queries, (0, -columns % 8))
    keys = F.pad(keys, (0, -columns % 8))
    parts = []
    for bucket in segments.buckets:
        padded_keys = keys[bucket.nodes].unsqueeze(1)
        # With shared keys, more heads are just more queries.
        padded_queries = queries[bucket.nodes].flatten(1, 2).unsqueeze(1)
        mixed = F.scaled_dot_product_attention(
            padded_queries, padded_keys, padded_keys, attn_mask=bucket.mask[:, None, None], scale=1.0
        )
        parts.append(mixed.reshape(bucket.nodes.numel(), heads, -1))
    return torch.cat(parts)[segments.bucket_slots, :, :columns].flatten(1)


# The operators keep a column per node, so that a vector holds one value of consecutive nodes.
# Not `custom_op`, whose first call imports torch's compiler and takes a second.
library.define(
    "acgl::attend", "(Tensor keys, Tensor similarity, Tensor offsets, Tensor counts) -> (Tensor, Tensor, Tensor)"
)
library.define(
    "acgl::attend_backward",
    "(Tensor keys, Tensor similarity, Tensor offsets, Tensor counts, Tensor mixed, Tensor peaks, Tensor totals,"
    " Tensor grad_mixed) -> Tensor",
)


@library.register_fake("acgl::attend")
def _empty_results(keys: Tensor, similarity: Tensor, offsets: Tensor, counts: Tensor) -> tuple[Tensor, ...]:
    """Return room for the mixed keys, and for each softmax's largest score and denominator."""
    heads, columns, _ = similarity.shape
    return tuple(keys.new_empty(rows, keys.shape[0]) for rows in (heads * columns, heads, heads))


@library.register_fake("acgl::attend_backward")
def _empty_gradient(keys: Tensor, similarity: Tensor, *others: Tensor) -> Tensor:
    return similarity.new_empty(similarity.shape)


def _attend_on_cpu(keys: Tensor, similarity: Tensor, offsets: Tensor, counts: Tensor) -> tuple[Tensor, ...]:
    results = _empty_results(keys, similarity, offsets, counts)
    forward, _ = _kernels(keys.shape[1])
    forward(*_kernel_inputs(keys, similarity, offsets), *map(array, (counts, *results)))
    return results


def _attend_backward_on_cpu(keys: Tensor, similarity: Tensor, offsets: Tensor, *others: Tensor) -> Tensor:
    grad_by_lane = similarity.new_zeros(similarity.numel(), LANES)
    _, backward = _kernels(keys.shape[1])
    backward(*_kernel_inputs(keys, similarity, offsets), *map(array, (*others, grad_by_lane)))
    return grad_by_lane.sum(1).view(similarity.shape)


def _kernel_inputs(keys: Tensor, similarity: Tensor, offsets: Tensor) -> list[NDArray[Any]]:
    return [array(tensor) for tensor in (offsets, keys, keys.T, similarity * float(LOG2_E))]


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs, *output)
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def _gradients(ctx: Any, grad_mixed: Tensor, *unused: Tensor) -> tuple[None, Tensor, None, None]:
    return None, torch.ops.acgl.attend_backward(*ctx.saved_tensors, grad_mixed), None, None


library.impl("acgl::attend", "cpu", _attend_on_cpu)
library.impl("acgl::attend_backward", "cpu", _attend_backward_on_cpu)
library.register_autograd("acgl::attend", _gradients, setup_context=_save)


@cache
def _kernels(columns: int) -> tuple[Any, Any]:
    """Return the forward and backward kernels, compiled for one number of columns so that their loops unroll."""

    def forward(
        offsets: Any,
        keys: Float32s,
        by_column: Float32s,
        similarity: Float32s,
        counts: Float32s,
        mixed: Float32s,
        peaks: Float32s,
        totals: Float32s,
    ) -> None:
        query = registers(columns)
        weighted = registers(columns)
        scores = np.empty((np.diff(offsets).max(), LANES), np.float32)
        for graph in range(len(offsets) - 1):
            first = offsets[graph]
            end = offsets[graph + 1]
            graph_keys = keys[first:end]
            graph_counts = counts[first:end]
            for head in range(len(similarity)):
                for start in range(first, end, LANES):
                    _fill_queries(by_column, similarity[head], start, end, columns, query)
                    peak = splat(-np.inf)
                    total = splat(0)
                    for key in range(len(graph_keys)):
                        score = _dot(query, graph_keys, key, columns)
                        store(scores, key, 0, LANES, score)
                        peak = maximum(peak, score)
                    for c in range(columns):
                        weighted[c] = splat(0)
                    for key in range(len(graph_keys)):
                        weight = exp2(load(scores, key, 0, LANES) - peak) * splat(graph_counts[key])
                        total += weight
                        for c in range(columns):
                            weighted[c] += weight * splat(graph_keys[key, c])
                    store(peaks, head, start, end, peak)
                    store(totals, head, start, end, total)
                    for c in range(columns):
                        store(mixed, head * columns + c, start, end, weighted[c] / total)

    def backward(
        offsets: Any,
        keys: Float32s,
        by_column: Float32s,
        similarity: Float32s,
        counts: Float32s,
        mixed: Float32s,
        peaks: Float32s,
        totals: Float32s,
        grad_mixed: Float32s,
        grad_similarity: Float32s,
    ) -> None:
        query = registers(columns)
        grad = registers(columns)
        grad_query = registers(columns)
        weights = np.empty((np.diff(offsets).max(), LANES), np.float32)
        for graph in range(len(offsets) - 1):
            first = offsets[graph]
            end = offsets[graph + 1]
            graph_keys = keys[first:end]
            graph_counts = counts[first:end]
            for head in range(len(similarity)):
                for start in range(first, end, LANES):
                    _fill_queries(by_column, similarity[head], start, end, columns, query)
                    peak = load(peaks, head, start, end)
                    expected = splat(0)
                    for key in range(len(graph_keys)):
                        weight = exp2(_dot(query, graph_keys, key, columns) - peak) * splat(graph_counts[key])
                        store(weights, key, 0, LANES, weight)
                    # A real total is at least 1; the unused lanes have 0.
                    total = maximum(splat(1), load(totals, head, start, end))
                    for c in range(columns):
                        grad[c] = load(grad_mixed, head * columns + c, start, end) / total
                        grad_query[c] = splat(0)
                        expected += grad[c] * load(mixed, head * columns + c, start, end)
                    for key in range(len(graph_keys)):
                        grad_score = load(weights, key, 0, LANES) * (_dot(grad, graph_keys, key, columns) - expected)
                        for c in range(columns):
                            grad_query[c] += grad_score * splat(graph_keys[key, c])
                    for a in range(columns):
                        asking = load(by_column, a, start, end)
                        for c in range(columns):
                            row = (head * columns + a) * columns + c
                            so_far = load(grad_similarity, row, 0, LANES)
                            store(grad_similarity, row, 0, LANES, so_far + asking * grad_query[c])

    # Names of their own give them cache files of their own, which processes that compile at once cannot mix up.
    forward.__qualname__ = f"forward_{columns}"
    backward.__qualname__ = f"backward_{columns}"
    return kernel(forward), kernel(backward)


@inlined
def _fill_queries(by_column: Float32s, similarity: Float32s, start: int, end: int, columns: int, query: Any) -> None:
    """Fill `query` with the queries of the nodes from `start` on."""
    for c in range(columns):
        query[c] = splat(0)
    for a in range(columns):
        asking = load(by_column, a, start, end)
        for c in range(columns):
            query[c] += asking * splat(similarity[a, c])


@inlined
def _dot(vectors: Any, keys: Float32s, key: int, columns: int) -> Any:
    """Return the dot product of each lane of `vectors` with one key."""
    total = vectors[0] * splat(keys[key, 0])
    for c in range(1, columns):
        total += vectors[c] * splat(keys[key, c])
    return total
