"""A batch of graphs as encoders and readouts see it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from acgl.trainer.inputs.segments import Segments


@dataclass(frozen=True, kw_only=True, eq=False)
class Batch:
    """Several graphs as tensors, with the nodes of one graph after those of the last.

    `x`, `edge_index`, `edge_attr`, `batch` and `num_graphs` mean what they mean in PyG.
    """

    segments: Segments
    x: Tensor
    """[nodes, features]"""
    edges: Tensor
    """[edges, 2], each undirected edge once."""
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

    @cached_property
    def edge_index(self) -> Tensor:
        return torch.cat([self.edges, self.edges.flip(1)]).T.contiguous()

    @cached_property
    def edge_attr(self) -> Tensor | None:
        return None if self.edge_x is None else self.edge_x.repeat(2, 1)

    @cached_property
    def degree(self) -> Tensor:
        ends = self.edges.flatten()
        return self.x.new_zeros(len(self.x)).scatter_add_(0, ends, self.x.new_ones(len(ends)))

    @cached_property
    def gcn_weights(self) -> tuple[Tensor, Tensor]:
        """The entries of D^-½ (A + I) D^-½: one per edge, and the diagonal."""
        scale = (self.degree + 1).rsqrt()
        return scale.take(self.edges[:, 0]) * scale.take(self.edges[:, 1]), scale.square()

    def subgraph(self, keep: Tensor) -> Self:
        """Return the graphs induced by the nodes where `keep` is true. Nodes keep their centralities."""
        kept_edges = keep[self.edges].all(1)
        return replace(
            self,
            segments=Segments(self.segments.sum(keep.long()).cpu().numpy(), keep.device),
            x=self.x[keep],
            edges=(keep.cumsum(0) - 1)[self.edges[kept_edges]],
            edge_x=None if self.edge_x is None else self.edge_x[kept_edges],
            centrality=self.centrality[keep],
            standardized=self.standardized[keep],
        )
