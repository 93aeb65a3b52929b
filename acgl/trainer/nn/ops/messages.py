"""One step of message passing over any kind of edges, without a tensor of messages."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from acgl.data.structure import Indices
from acgl.runtime.jit import helper, kernel
from acgl.runtime.vectors import FAST
from acgl.trainer.inputs.batch import NOWHERE, Routes
from acgl.trainer.nn.ops.simd import (
    ZERO,
    Float32s,
    Fused,
    array,
    empty,
    has_kernel,
)

_kernel = partial(kernel, fastmath=set(FAST))


def propagate(h: Tensor, routes: Routes, edge_h: Tensor | None = None) -> Tensor:
    """Return each node's sums along the routes, side by side: [nodes, sums · channels].

    The message from node j is h[j], or relu(h[j] + edge_h[e]) where edges have states.
    """
    if has_kernel(h) and (edge_h is None or not routes.weights.requires_grad):
        return _FusedPropagation.run(h, edge_h, routes.weights, routes)
    totals = [torch.zeros_like(h)] * routes.scales.shape[1]
    for side, place in enumerate(routes.into):
        if place != NOWHERE:
            sent = h[routes.edges[:, side]]
            messages = routes.weights[:, None] * (sent if edge_h is None else torch.relu(sent + edge_h))
            totals[place] = totals[place].index_add(0, routes.edges[:, 1 - side], messages.to(h.dtype))
    return (routes.self_weights[..., None] * h[:, None] + routes.scales[..., None] * torch.stack(totals, 1)).flatten(1)


class _FusedPropagation(Fused):
    """The kernels see the result as [nodes · sums, channels]."""

    @staticmethod
    def forward(ctx: Any, h: Tensor, edge_h: Tensor | None, weights: Tensor, routes: Routes) -> Tensor:
        ctx.routes = routes.arrays
        ctx.save_for_backward(h if edge_h is not None or weights.requires_grad else None, edge_h)
        nodes, channels = h.shape
        sums = routes.scales.shape[1]
        result = empty(nodes * sums, channels)
        _forward(*ctx.routes, array(h), None if edge_h is None else array(edge_h), result)
        return torch.from_numpy(result.reshape(nodes, sums * channels))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None, Tensor | None, None]:
        h, edge_h = ctx.saved_tensors
        into, edges, _, _, scales = ctx.routes
        channels = grad.shape[1] // scales.shape[1]
        by_sum = array(grad).reshape(-1, channels)
        grad_h = empty(len(grad), channels)
        grad_edge_h = None
        grad_weights = None
        if edge_h is None:
            _backward(*ctx.routes, by_sum, grad_h, None, None, None)
        else:
            grad_edge_h = torch.from_numpy(empty(*edge_h.shape))
            _backward(*ctx.routes, by_sum, grad_h, *map(array, (h, edge_h, grad_edge_h)))
        if ctx.needs_input_grad[2]:
            grad_weights = grad.new_empty(len(edges))
            _weights_backward(into, edges, scales, array(h), by_sum, array(grad_weights))
        return torch.from_numpy(grad_h), grad_edge_h, grad_weights, None


@_kernel
def _forward(
    into: tuple[int, int],
    edges: Indices,
    weights: Float32s,
    self_weights: Float32s,
    scales: Float32s,
    h: Float32s,
    edge_h: Float32s | None,
    result: Float32s,
) -> None:
    nodes, sums = scales.shape
    channels = h.shape[1]
    for node in range(nodes):
        for place in range(sums):
            weight = self_weights[node, place]
            for c in range(channels):
                result[np.uint64(node * sums + place), c] = weight * h[node, c]
    for edge in range(len(edges)):
        for side in range(2):
            if into[side] == NOWHERE:
                continue
            source, row, weight = _route(into, edges, scales, edge, side)
            weight *= weights[edge]
            for c in range(channels):
                message = h[source, c]
                if edge_h is not None:
                    message += edge_h[edge, c]
                    message = ZERO if message < 0 else message
                result[row, c] += weight * message


@_kernel
def _backward(
    into: tuple[int, int],
    edges: Indices,
    weights: Float32s,
    self_weights: Float32s,
    scales: Float32s,
    grad: Float32s,
    grad_h: Float32s,
    h: Any,
    edge_h: Float32s | None,
    grad_edge_h: Any,
) -> None:
    nodes, sums = scales.shape
    channels = grad.shape[1]
    for node in range(nodes):
        for place in range(sums):
            weight = self_weights[node, place]
            for c in range(channels):
                so_far = grad_h[node, c] if place else ZERO
                grad_h[node, c] = so_far + weight * grad[np.uint64(node * sums + place), c]
    for edge in range(len(edges)):
        if edge_h is not None:
            for c in range(channels):
                grad_edge_h[edge, c] = 0
        for side in range(2):
            if into[side] == NOWHERE:
                continue
            source, row, weight = _route(into, edges, scales, edge, side)
            weight *= weights[edge]
            for c in range(channels):
                passed = weight * grad[row, c]
                if edge_h is not None:
                    passed *= np.float32(h[source, c] + edge_h[edge, c] > 0)
                    grad_edge_h[edge, c] += passed
                grad_h[source, c] += passed


@_kernel
def _weights_backward(
    into: tuple[int, int], edges: Indices, scales: Float32s, h: Float32s, grad: Float32s, grad_weights: Float32s
) -> None:
    for edge in range(len(edges)):
        grad_weights[edge] = 0
        for side in range(2):
            if into[side] == NOWHERE:
                continue
            source, row, scale = _route(into, edges, scales, edge, side)
            total = ZERO
            for c in range(h.shape[1]):
                total += h[source, c] * grad[row, c]
            grad_weights[edge] += scale * total


@helper
def _route(into: tuple[int, int], edges: Indices, scales: Float32s, edge: int, side: int) -> tuple[Any, Any, Any]:
    """Return the node on one side of an edge, the row that gets its message, and that row's scale.

    Unsigned indices spare numba's check for negative ones.
    """
    target = np.uint64(edges[edge, 1 - side])
    place = np.uint64(into[side])
    return np.uint64(edges[edge, side]), target * np.uint64(scales.shape[1]) + place, scales[target, place]
