"""A batch of graphs as encoders and readouts see it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from acgl.trainer.inputs.segments import Segments

Senders = tuple[int, ...]
"""The ends of each edge that send a message to the other end: 0 for the source, and 1 for the target."""
BOTH_ENDS: Senders = (0, 1)
SOURCES: Senders = (0,)
TARGETS: Senders = (1,)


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

    @property
    def directions(self) -> tuple[Senders, ...]:
        """The ways in which messages travel: along directed edges and against them, or both ways at once."""
        return (SOURCES, TARGETS) if self.directed else (BOTH_ENDS,)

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
    def weights_or_ones(self) -> Tensor:
        return self.x.new_ones(len(self.edges)) if self.weights is None else self.weights

    @cached_property
    def degrees(self) -> list[Tensor]:
        """For each of the `directions`, the number of messages that each node gets."""
        receivers = self.edges.flip(1).T if self.directed else [self.edges.flatten()]
        return [self.x.new_zeros(len(self.x)).scatter_add_(0, ends, self.x.new_ones(len(ends))) for ends in receivers]

    @cached_property
    def degree(self) -> Tensor:
        """The number of edges at each node."""
        return torch.stack(self.degrees).sum(0)

    @cached_property
    def gcn_weights(self) -> tuple[Tensor, list[Tensor]]:
        """The entries of D^-½ (A + I) D^-½: one per edge, and the diagonal for each of the `directions`.

        D counts edges, a source's outgoing and a target's incoming ones. Dividing by their weights would hide those.
        """
        scales = [(degree + 1).rsqrt() for degree in self.degrees]
        weights = scales[-1].take(self.edges[:, 0]) * scales[0].take(self.edges[:, 1]) * self.weights_or_ones
        return weights, [scale.square() for scale in scales]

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
