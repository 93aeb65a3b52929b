"""Attention among the nodes of each graph, where the keys and values of all heads are the same few columns."""

from functools import cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from acgl.trainer.ops.simd import (
    LANES,
    LOG2_E,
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
from acgl.trainer.segments import Segments

Floats = NDArray[np.float32]


def attend(keys: Tensor, similarity: Tensor, segments: Segments) -> Tensor:
    """Return softmax(keys · similarity[h] · keysᵀ) · keys within each graph, in memory linear in the nodes.

    `keys` is [nodes, columns] and `similarity` [heads, columns, columns]. The result is [nodes, heads · columns].
    """
    if has_kernel(keys) and has_kernel(similarity) and not keys.requires_grad:
        return _FusedAttention.apply(keys, similarity, segments.offsets).T
    return attend_padded(keys, similarity, segments)


def attend_padded(keys: Tensor, similarity: Tensor, segments: Segments) -> Tensor:
    """The same through torch's attention, on graphs of like size padded together."""
    heads, columns, _ = similarity.shape
    queries = torch.einsum("na,hab->nhb", keys, similarity)
    # CUDA's memory-efficient kernel takes only aligned sizes.
    queries, keys = F.pad(queries, (0, -columns % 8)), F.pad(keys, (0, -columns % 8))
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


class _FusedAttention(torch.autograd.Function):
    """Works on arrays with a column per node, so that a vector holds one value of consecutive nodes."""

    @staticmethod
    def forward(ctx: Any, keys: Tensor, similarity: Tensor, offsets: NDArray[np.int64]) -> Tensor:
        heads, columns, _ = similarity.shape
        mixed, peaks, totals = (keys.new_empty(rows, len(keys)) for rows in (heads * columns, heads, heads))
        inputs = keys, keys.T.contiguous(), similarity * float(LOG2_E)
        forward, _ = _kernels(columns)
        forward(offsets, *map(array, (*inputs, mixed, peaks, totals)))
        ctx.save_for_backward(*inputs, mixed, peaks, totals)
        ctx.offsets = offsets
        return mixed

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_mixed: Tensor) -> tuple[None, Tensor, None]:
        saved = ctx.saved_tensors
        heads, columns, _ = saved[2].shape
        grad_by_lane = grad_mixed.new_zeros(heads * columns * columns, LANES)
        _, backward = _kernels(columns)
        backward(ctx.offsets, *map(array, (*saved, grad_mixed, grad_by_lane)))
        return None, grad_by_lane.sum(1).view(heads, columns, columns), None


@cache
def _kernels(columns: int) -> tuple[Any, Any]:
    """Compile for one number of columns, so that the loops over them unroll."""

    def forward(
        offsets: Any, keys: Floats, by_column: Floats, similarity: Floats, mixed: Floats, peaks: Floats, totals: Floats
    ) -> None:
        query, weighted = registers(columns), registers(columns)
        scores = np.empty((np.diff(offsets).max(), LANES), np.float32)
        for graph in range(len(offsets) - 1):
            first, end = offsets[graph], offsets[graph + 1]
            own_keys = keys[first:end]
            for head in range(len(similarity)):
                for start in range(first, end, LANES):
                    _ask(by_column, similarity[head], start, end, columns, query)
                    peak, total = splat(-np.inf), splat(0)
                    for key in range(len(own_keys)):
                        score = _dot(query, own_keys, key, columns)
                        store(scores, key, 0, LANES, score)
                        peak = maximum(peak, score)
                    for c in range(columns):
                        weighted[c] = splat(0)
                    for key in range(len(own_keys)):
                        weight = exp2(load(scores, key, 0, LANES) - peak)
                        total += weight
                        for c in range(columns):
                            weighted[c] += weight * splat(own_keys[key, c])
                    store(peaks, head, start, end, peak)
                    store(totals, head, start, end, total)
                    for c in range(columns):
                        store(mixed, head * columns + c, start, end, weighted[c] / total)

    def backward(
        offsets: Any,
        keys: Floats,
        by_column: Floats,
        similarity: Floats,
        mixed: Floats,
        peaks: Floats,
        totals: Floats,
        grad_mixed: Floats,
        grad_similarity: Floats,
    ) -> None:
        query, grad, grad_query = registers(columns), registers(columns), registers(columns)
        weights = np.empty((np.diff(offsets).max(), LANES), np.float32)
        for graph in range(len(offsets) - 1):
            first, end = offsets[graph], offsets[graph + 1]
            own_keys = keys[first:end]
            for head in range(len(similarity)):
                for start in range(first, end, LANES):
                    _ask(by_column, similarity[head], start, end, columns, query)
                    peak, expected = load(peaks, head, start, end), splat(0)
                    for key in range(len(own_keys)):
                        store(weights, key, 0, LANES, exp2(_dot(query, own_keys, key, columns) - peak))
                    # A real total is at least 1; the unused lanes have 0.
                    total = maximum(splat(1), load(totals, head, start, end))
                    for c in range(columns):
                        grad[c], grad_query[c] = load(grad_mixed, head * columns + c, start, end) / total, splat(0)
                        expected += grad[c] * load(mixed, head * columns + c, start, end)
                    for key in range(len(own_keys)):
                        grad_score = load(weights, key, 0, LANES) * (_dot(grad, own_keys, key, columns) - expected)
                        for c in range(columns):
                            grad_query[c] += grad_score * splat(own_keys[key, c])
                    for a in range(columns):
                        asking = load(by_column, a, start, end)
                        for c in range(columns):
                            row = (head * columns + a) * columns + c
                            store(
                                grad_similarity,
                                row,
                                0,
                                LANES,
                                load(grad_similarity, row, 0, LANES) + asking * grad_query[c],
                            )

    # Names of their own give them cache files of their own, which processes that compile at once cannot mix up.
    forward.__qualname__, backward.__qualname__ = f"forward_{columns}", f"backward_{columns}"
    return kernel(forward), kernel(backward)


@inlined
def _ask(by_column: Floats, similarity: Floats, start: int, end: int, columns: int, query: Any) -> None:
    """Fill `query` with the queries of the nodes from `start` on."""
    for c in range(columns):
        query[c] = splat(0)
    for a in range(columns):
        asking = load(by_column, a, start, end)
        for c in range(columns):
            query[c] += asking * splat(similarity[a, c])


@inlined
def _dot(vectors: Any, keys: Floats, key: int, columns: int) -> Any:
    total = vectors[0] * splat(keys[key, 0])
    for c in range(1, columns):
        total += vectors[c] * splat(keys[key, c])
    return total
