"""One step of message passing over any kind of edges, without a tensor of messages."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from acgl.trainer.inputs.batch import BOTH_ENDS, Senders
from acgl.trainer.nn.ops.simd import Float32s, array, has_kernel, kernel


def propagate(
    h: Tensor,
    edges: Tensor,
    weights: Tensor,
    self_weights: Tensor,
    edge_h: Tensor | None = None,
    senders: Senders = BOTH_ENDS,
) -> Tensor:
    """Return self_weights[i] · h[i] + Σ weights[e] · message, over the edges e on which some node j sends to i.

    The message is h[j], or relu(h[j] + edge_h[e]) where edges have states. `edges` is [edges, 2] with each edge once,
    and `senders` says which of its ends send to the other. `self_weights` are constants: they get no gradient.
    """
    if has_kernel(h) and (edge_h is None or not weights.requires_grad):
        return _FusedPropagation.apply(h, edges, weights, self_weights, edge_h, senders)
    result = self_weights[:, None] * h
    for side in senders:
        messages = h[edges[:, side]] if edge_h is None else torch.relu(h[edges[:, side]] + edge_h)
        result = result.index_add(0, edges[:, 1 - side], (weights[:, None] * messages).to(result.dtype))
    return result


class _FusedPropagation(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        h: Tensor,
        edges: Tensor,
        weights: Tensor,
        self_weights: Tensor,
        edge_h: Tensor | None,
        senders: Senders,
    ) -> Tensor:
        result = _scaled(h, self_weights)
        if edge_h is None:
            _spread(senders, *map(array, (h, edges, weights, result)))
        else:
            _spread_with_edges(senders, *map(array, (h, edge_h, edges, weights, result)))
        needs_states = edge_h is not None or weights.requires_grad
        ctx.save_for_backward(edges, weights, self_weights, h if needs_states else None, edge_h)
        ctx.senders = senders
        return result

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor | None, None, Tensor | None, None]:
        edges, weights, self_weights, h, edge_h = ctx.saved_tensors
        grad = grad.contiguous()
        grad_h = _scaled(grad, self_weights)
        grad_weights = None
        grad_edge_h = None
        if edge_h is None:  # gradients flow against the messages
            _spread(tuple(1 - side for side in ctx.senders), *map(array, (grad, edges, weights, grad_h)))
        else:
            grad_edge_h = edge_h.new_empty(edge_h.shape)
            arrays = map(array, (h, edge_h, edges, weights, grad, grad_h, grad_edge_h))
            _spread_with_edges_backward(ctx.senders, *arrays)
        if weights.requires_grad:
            grad_weights = weights.new_empty(weights.shape)
            _weights_backward(ctx.senders, *map(array, (h, edges, grad, grad_weights)))
        return grad_h, None, grad_weights, None, grad_edge_h, None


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
def _spread(senders: Senders, h: Float32s, edges: Any, weights: Float32s, result: Float32s) -> None:
    """Add each node's weighted state to `result` at its neighbours."""
    for edge in range(len(edges)):
        weight = weights[edge]
        for side in senders:
            source = edges[edge, side]
            target = edges[edge, 1 - side]
            for c in range(h.shape[1]):
                result[target, c] += weight * h[source, c]


@kernel
def _spread_with_edges(
    senders: Senders, h: Float32s, edge_h: Float32s, edges: Any, weights: Float32s, result: Float32s
) -> None:
    """Add the weighted message relu(h[source] + edge_h) to `result`, at the other end of each edge."""
    for edge in range(len(edges)):
        weight = weights[edge]
        for side in senders:
            source = edges[edge, side]
            target = edges[edge, 1 - side]
            for c in range(h.shape[1]):
                message = h[source, c] + edge_h[edge, c]
                result[target, c] += np.float32(0) if message < 0 else weight * message


@kernel
def _spread_with_edges_backward(
    senders: Senders,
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
        for side in senders:
            source = edges[edge, side]
            target = edges[edge, 1 - side]
            for c in range(h.shape[1]):
                passed = weight * grad[target, c] * np.float32(h[source, c] + edge_h[edge, c] > 0)
                grad_h[source, c] += passed
                grad_edge_h[edge, c] += passed


@kernel
def _weights_backward(senders: Senders, h: Float32s, edges: Any, grad: Float32s, grad_weights: Float32s) -> None:
    for edge in range(len(edges)):
        total = np.float32(0)
        for side in senders:
            source = edges[edge, side]
            target = edges[edge, 1 - side]
            for c in range(h.shape[1]):
                total += h[source, c] * grad[target, c]
        grad_weights[edge] = total
