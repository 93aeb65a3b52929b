"""One step of message passing over undirected edges, without a tensor of messages."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from acgl.trainer.nn.ops.simd import Float32s, array, has_kernel, kernel


def propagate(h: Tensor, edges: Tensor, weights: Tensor, self_weights: Tensor, edge_h: Tensor | None = None) -> Tensor:
    """Return self_weights[i] · h[i] + Σ weights[e] · message, over the edges e = {i, j} of each node i.

    The message is h[j], or relu(h[j] + edge_h[e]) where edges have states. `edges` is [edges, 2] with each edge once.
    The weights are constants: they get no gradient.
    """
    if has_kernel(h):
        return _FusedPropagation.apply(h, edges, weights, self_weights, edge_h)
    result = self_weights[:, None] * h
    for source, target in (edges.T, edges.T.flip(0)):
        messages = h[source] if edge_h is None else torch.relu(h[source] + edge_h)
        result = result.index_add(0, target, (weights[:, None] * messages).to(result.dtype))
    return result


class _FusedPropagation(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, h: Tensor, edges: Tensor, weights: Tensor, self_weights: Tensor, edge_h: Tensor | None
    ) -> Tensor:
        result = _scaled(h, self_weights)
        if edge_h is None:
            _spread(array(h), array(edges), array(weights), array(result))
        else:
            _spread_with_edges(array(h), array(edge_h), array(edges), array(weights), array(result))
        ctx.save_for_backward(edges, weights, self_weights, None if edge_h is None else h, edge_h)
        return result

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None, Tensor | None]:
        edges, weights, self_weights, h, edge_h = ctx.saved_tensors
        grad_h = _scaled(grad, self_weights)
        grad_edge_h = None
        if edge_h is None:  # the propagation matrix is symmetric
            _spread(array(grad), array(edges), array(weights), array(grad_h))
        else:
            grad_edge_h = edge_h.new_empty(edge_h.shape)
            _spread_with_edges_backward(*map(array, (h, edge_h, edges, weights, grad, grad_h, grad_edge_h)))
        return grad_h, None, None, None, grad_edge_h


def _scaled(h: Tensor, weights: Tensor) -> Tensor:
    result = h.new_empty(h.shape)
    _scale(array(h), array(weights), array(result))
    return result


@kernel
def _scale(h: Float32s, weights: Float32s, result: Float32s) -> None:
    for node in range(len(h)):
        for c in range(h.shape[1]):
            result[node, c] = weights[node] * h[node, c]


@kernel
def _spread(h: Float32s, edges: Any, weights: Float32s, result: Float32s) -> None:
    """Add each node's weighted state to `result` at its neighbours."""
    for edge in range(len(edges)):
        weight = weights[edge]
        for side in range(2):
            source = edges[edge, side]
            target = edges[edge, 1 - side]
            for c in range(h.shape[1]):
                result[target, c] += weight * h[source, c]


@kernel
def _spread_with_edges(h: Float32s, edge_h: Float32s, edges: Any, weights: Float32s, result: Float32s) -> None:
    """Add the weighted message relu(h[source] + edge_h) to `result`, in both directions of each edge."""
    for edge in range(len(edges)):
        weight = weights[edge]
        for side in range(2):
            source = edges[edge, side]
            target = edges[edge, 1 - side]
            for c in range(h.shape[1]):
                message = h[source, c] + edge_h[edge, c]
                result[target, c] += np.float32(0) if message < 0 else weight * message


@kernel
def _spread_with_edges_backward(
    h: Float32s,
    edge_h: Float32s,
    edges: Any,
    weights: Float32s,
    grad: Float32s,
    grad_h: Float32s,
    grad_edge_h: Float32s,
) -> None:
    for edge in range(len(edges)):
        weight = weights[edge]
        for c in range(h.shape[1]):
            grad_edge_h[edge, c] = 0
        for side in range(2):
            source = edges[edge, side]
            target = edges[edge, 1 - side]
            for c in range(h.shape[1]):
                passed = weight * grad[target, c] * np.float32(h[source, c] + edge_h[edge, c] > 0)
                grad_h[source, c] += passed
                grad_edge_h[edge, c] += passed
