"""A batch of graphs as encoders and readouts see it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from acgl.trainer.inputs.segments import Segments

NOWHERE = -1


@dataclass(frozen=True, eq=False)
class Routes:
    """Which messages each node adds up, in one or more separate sums.

    Sum s of node i is self_weights[i, s] · h[i] + scales[i, s] · Σ weights[e] · message, over the edges e that send
    to it. `self_weights` and `scales` are constants: they get no gradient.
    """

    edges: Tensor
    """[edges, 2], each edge once."""
    weights: Tensor
    """[edges]"""
    into: tuple[int, int]
    """The sum that gets an edge's message from its source and the one that gets it from its target, or `NOWHERE`."""
    self_weights: Tensor
    """[nodes, sums]"""
    scales: Tensor
    """[nodes, sums]"""

    @cached_property
    def arrays(self) -> tuple[Any, ...]:
        """The fields for the CPU kernels, which all layers share."""
        tensors = self.edges, self.weights, self.self_weights, self.scales
        return self.into, *(tensor.contiguous().numpy(force=True) for tensor in tensors)

    def only(self, chosen: int) -> Self:
        """Return the routes of one of the sums."""
        forwards, backwards = (0 if place == chosen else NOWHERE for place in self.into)
        column = slice(chosen, chosen + 1)
        return replace(
            self, into=(forwards, backwards), self_weights=self.self_weights[:, column], scales=self.scales[:, column]
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Batch:
    """Several graphs as tensors, with the nodes of one graph after those of the last.

    `x`, `edge_index`, `edge_attr`, `edge_weight`, `batch` and `num_graphs` mean what they mean in PyG.
    """

    segments: Segments
    x: Tensor
    """[nodes, features]"""
    edges: Tensor
    """[edges, 2], each edge once. A directed one is (source, target)."""
    directed: bool = False
    weights: Tensor | None = None
    """[edges], where edges have weights: signed, and compressed so that a typical one has size 1."""
    edge_x: Tensor | None
    """[edges, features], where edges have any."""
    edge_repeats: Tensor | None = None
    """[edges], where nodes that are alike were merged: how many edges each row stands for."""
    graph_x: Tensor
    """[graphs, features], for the head."""
    centrality: Tensor
    """[nodes, measures], as computed."""
    standardized: Tensor
    """[nodes, measures], standardised within each graph."""

    @property
    def num_graphs(self) -> int:
        return len(self.segments)

    @property
    def batch(self) -> Tensor:
        return self.segments.index

    @cached_property
    def edge_index(self) -> Tensor:
        return (self.edges if self.directed else torch.cat([self.edges, self.edges.flip(1)])).T.contiguous()

    @cached_property
    def edge_attr(self) -> Tensor | None:
        return self.edge_x if self.edge_x is None or self.directed else self.edge_x.repeat(2, 1)

    @cached_property
    def edge_weight(self) -> Tensor | None:
        return self.weights if self.weights is None or self.directed else self.weights.repeat(2)

    @cached_property
    def degree(self) -> Tensor:
        """[nodes]: the number of edges at each node."""
        return self._arrivals.sum(1) / self.segments.repeats_or_ones

    @cached_property
    def sum_routes(self) -> Routes:
        """A node's own state plus its neighbours' messages. Directed edges give a sum along them and one against."""
        ones = self.x.new_ones(len(self.x), 1 + self.directed)
        scales = ones / self.segments.repeats_or_ones[:, None]  # a merged row gets the messages to all of its nodes
        return Routes(self.edges, self._total_weights, (0, int(self.directed)), ones, scales)

    @cached_property
    def mean_routes(self) -> Routes:
        """A node's own state, and beside it the mean of its neighbours' messages in each direction."""
        scales = F.pad(self._arrivals.clamp(min=1).reciprocal_(), (1, 0))
        self_weights = (scales == 0).to(scales.dtype)
        return Routes(self.edges, self._total_weights, (1, 1 + self.directed), self_weights, scales)

    @cached_property
    def gcn_routes(self) -> Routes:
        """The product with D^-½ (A + I) D^-½, in each direction.

        D counts edges, a source's outgoing and a target's incoming ones. Dividing by their weights would hide those.
        """
        sums = self.sum_routes
        roots = (self._arrivals * sums.scales + 1).rsqrt()
        weights = roots[:, -1].take(self.edges[:, 0]) * roots[:, 0].take(self.edges[:, 1]) * sums.weights
        return replace(sums, weights=weights, self_weights=roots.square())

    @cached_property
    def _edge_repeats(self) -> Tensor:
        return self.x.new_ones(self.edges.shape[0]) if self.edge_repeats is None else self.edge_repeats

    @property
    def _total_weights(self) -> Tensor:
        return self._edge_repeats if self.weights is None else self._edge_repeats * self.weights

    @cached_property
    def _arrivals(self) -> Tensor:
        """[nodes, directions]: the number of messages that reach each row along the edges, and against them."""
        repeats = self._edge_repeats.to(self.x.dtype).expand(2, -1)
        by_end = self.x.new_zeros(2, self.x.shape[0]).scatter_add_(1, self.edges.T, repeats)
        return (by_end.flip(0) if self.directed else by_end.sum(0, keepdim=True)).T

    def subgraph(self, keep: Tensor) -> Self:
        """Return the graphs induced by the nodes where `keep` is true. Nodes keep their centralities."""
        kept_edges = keep[self.edges].all(1)
        return replace(
            self,
            segments=Segments(self.segments.sum(keep.long()).cpu().numpy(), keep.device),
            x=self.x[keep],
            edges=(keep.cumsum(0) - 1)[self.edges[kept_edges]],
            weights=None if self.weights is None else self.weights[kept_edges],
            edge_x=None if self.edge_x is None else self.edge_x[kept_edges],
            centrality=self.centrality[keep],
            standardized=self.standardized[keep],
        )
