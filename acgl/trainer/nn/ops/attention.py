"""Attention among the nodes of each graph, where the keys and values of all heads are the same few columns."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from acgl.data.structure import Indices
from acgl.runtime.jit import helper, kernel
from acgl.runtime.vectors import get_row, set_row, splat
from acgl.trainer.inputs.merging import distinct_rows
from acgl.trainer.inputs.segments import Segments
from acgl.trainer.nn.ops.simd import (
    LANES,
    LOWEST,
    ZERO,
    Float32s,
    Fused,
    array,
    empty,
    exp,
    has_kernel,
    load,
    maximum,
    registers,
    splat_at,
    store,
)

# The size of a typical node's graph from which finding equal rows costs far less than the pairs it saves.
_NODES_TO_MERGE = 200
# The rows of a product that are summed at a time. With AVX2, more would not fit in the registers.
_TILE = 5


def attend(keys: Tensor, similarity: Tensor, segments: Segments) -> Tensor:
    """Return softmax(keys · similarity[h] · keysᵀ) · keys within each graph, in memory linear in the nodes.

    `keys` is [nodes, columns] and `similarity` [heads, columns, columns]. The result is [nodes, heads · columns].
    """
    if not (has_kernel(keys) and has_kernel(similarity)) or keys.requires_grad:
        return attend_padded(keys, similarity, segments)
    if segments.repeats is not None or segments.sizes @ segments.sizes < _NODES_TO_MERGE * len(keys):
        return _FusedAttention.run(similarity, keys, segments.offsets, array(segments.repeats_or_ones))
    # Equal rows get equal results, so each is computed once, and counts as often as it occurs.
    distinct = distinct_rows([array(keys)], segments.offsets)
    mixed = _FusedAttention.run(similarity, keys[distinct.rows], distinct.offsets, distinct.repeats)
    return mixed.contiguous().index_select(0, torch.from_numpy(distinct.groups))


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
        mask = bucket.mask
        if segments.repeats is not None:  # added to a score, this multiplies its weight by the repeats
            mask = (segments.repeats[bucket.nodes] * mask).log().to(keys.dtype)
        mixed = F.scaled_dot_product_attention(
            padded_queries, padded_keys, padded_keys, attn_mask=mask[:, None, None], scale=1.0
        )
        parts.append(mixed.reshape(bucket.nodes.numel(), heads, -1))
    return torch.cat(parts)[segments.bucket_slots, :, :columns].flatten(1)


class _FusedAttention(Fused):
    """The kernel's arrays keep a column per node, so that a vector holds one value of consecutive nodes."""

    @staticmethod
    def forward(ctx: Any, similarity: Tensor, keys: Tensor, offsets: Indices, repeats: Float32s) -> Tensor:
        ctx.keys = keys
        queries = F.linear(similarity.mT.flatten(0, 1), ctx.keys)
        ctx.inputs = offsets, repeats, array(keys), np.ascontiguousarray(array(keys).T), array(queries)
        ctx.longest = int((offsets[1:] - offsets[:-1]).max(initial=0))
        ctx.mixed = empty(*queries.shape)
        _run(ctx, ctx.mixed[:0], ctx.mixed)
        return torch.from_numpy(ctx.mixed.T)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_mixed: Tensor) -> tuple[Tensor, None, None, None]:
        grad_queries = empty(*ctx.mixed.shape)
        _run(ctx, array(grad_mixed.T), grad_queries)
        columns = ctx.keys.shape[1]
        return (torch.from_numpy(grad_queries) @ ctx.keys).view(-1, columns, columns).mT, None, None, None


def _run(ctx: Any, grad_mixed: Float32s, result: Float32s) -> None:
    scratch = empty(3, max(ctx.longest, ctx.keys.shape[1]) + _TILE, LANES)
    _attend(*ctx.inputs, ctx.mixed, grad_mixed, scratch[0], scratch[1], scratch[2], result)


@kernel
def _attend(
    offsets: Indices,
    repeats: Float32s,
    keys: Float32s,
    by_column: Float32s,
    queries: Float32s,
    mixed: Float32s,
    grad_mixed: Float32s,
    vectors: Float32s,
    weights: Float32s,
    slopes: Float32s,
    result: Float32s,
) -> None:
    """Fill `result` with the mixed keys or, if `grad_mixed` has rows, with the gradient of the queries.

    Both need the softmax's weights, and both end by mixing the keys. `vectors`, `weights` and `slopes` are scratch.
    """
    columns = keys.shape[1]
    for graph in range(len(offsets) - 1):
        first = offsets[graph]
        end = offsets[graph + 1]
        for head in range(0, len(queries), columns):
            for start in range(first, end, LANES):
                for c in range(columns):
                    set_row(vectors, c, load(queries, head + c, start, end))
                peak = _multiply(keys, first, end, 0, columns, vectors, weights)
                total = splat(ZERO)
                for key in range(end - first):
                    weight = exp(get_row(weights, key) - peak) * splat(repeats[np.uint64(first + key)])
                    set_row(weights, key, weight)
                    total += weight
                if len(grad_mixed):
                    expected = splat(ZERO)
                    for c in range(columns):
                        grad = load(grad_mixed, head + c, start, end)
                        set_row(vectors, c, grad)
                        expected += grad * load(mixed, head + c, start, end)
                    _multiply(keys, first, end, 0, columns, vectors, slopes)
                    for key in range(end - first):
                        slope = get_row(slopes, key) - expected
                        set_row(weights, key, get_row(weights, key) * slope)
                _multiply(by_column, 0, columns, first, end, weights, vectors)
                for c in range(columns):
                    store(result, head + c, start, end, get_row(vectors, c) / total)


@helper
def _multiply(left: Float32s, top: int, bottom: int, near: int, far: int, right: Float32s, result: Float32s) -> Any:
    """Fill `result` with left[top:bottom, near:far] · right, and return its largest entry in each lane.

    `right` and `result` are one vector wide. `result` needs spare rows to fill the last tile.
    """
    sums = registers(_TILE)
    peak = splat(LOWEST)
    for row in range(top, bottom, _TILE):
        for r in range(_TILE):
            sums[r] = splat(ZERO)
        for k in range(near, far):
            vector = get_row(right, k - near)
            for r in range(_TILE):
                sums[r] += splat_at(left, row + r if row + r < bottom else row, k) * vector
        for r in range(_TILE):
            set_row(result, row - top + r, sums[r])
            peak = maximum(peak, sums[r])
    return peak
