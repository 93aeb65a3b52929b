"""The encoders, which turn a batch of graphs into a state for each node: [nodes, out_channels].

A message is multiplied by its edge's weight. On directed graphs, a node gathers from its incoming and its outgoing
edges apart, and each result has parameters of its own.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from acgl.trainer.inputs.batch import NOWHERE, Batch, Routes
from acgl.trainer.nn.layers import BatchNorm, dropout, mlp
from acgl.trainer.nn.ops.messages import propagate
from acgl.trainer.nn.ops.residual import add_activated
from acgl.trainer.nn.pooling import keep_top_half, within_two_hops

Convolution = Callable[[int, int, bool], nn.Module]


class MessageLayer(nn.Module):
    """A layer whose messages are relu(h_j + W e_ij) where edges have features, and h_j where they have none."""

    def __init__(self, edge_channels: int, width: int, directed: bool) -> None:
        super().__init__()
        self.edge_linear = nn.Linear(edge_channels, width) if edge_channels else None
        self.gathered_channels = width * (1 + directed)

    def gather(self, h: Tensor, batch: Batch, routes: Routes) -> Tensor:
        """Return the sums that the routes describe, side by side."""
        return propagate(h, routes, None if self.edge_linear is None else self.edge_linear(batch.edge_x))


class LinearMessageLayer(MessageLayer, ABC):
    """A layer that multiplies the gathered messages by one matrix."""

    @abstractmethod
    def routes_and_matrix(self, batch: Batch) -> tuple[Routes, Tensor]:
        """Return what the layer gathers, and the matrix for it."""

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        routes, matrix = self.routes_and_matrix(batch)
        return F.linear(self.gather(h, batch, routes), matrix)

    def after(self, embed: nn.Linear, batch: Batch) -> Tensor:
        """Return the result for the states `embed(batch.x)`, where edges have no features.

        Both maps are linear, so the features can be gathered in place of the states, and they need no gradient.
        """
        routes, matrix = self.routes_and_matrix(batch)
        both = matrix.view(-1, embed.out_features) @ torch.cat([embed.weight, embed.bias[:, None]], dim=1)
        return F.linear(propagate(F.pad(batch.x, (0, 1), value=1), routes), both.view(len(matrix), -1))


class GCNLayer(LinearMessageLayer):
    """The graph convolution of Kipf and Welling (2017)."""

    def __init__(self, width: int, edge_channels: int, directed: bool = False) -> None:
        super().__init__(edge_channels, width, directed)
        self.linear = nn.Linear(self.gathered_channels, width, bias=False)

    def routes_and_matrix(self, batch: Batch) -> tuple[Routes, Tensor]:
        return batch.gcn_routes, self.linear.weight


class GINLayer(MessageLayer):
    """The graph isomorphism layer of Xu et al. (2019), with ε = 0."""

    def __init__(self, width: int, edge_channels: int, directed: bool = False) -> None:
        super().__init__(edge_channels, width, directed)
        self.mlp = mlp(self.gathered_channels, width, width)

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        return self.mlp(self.gather(h, batch, batch.sum_routes))


class SAGELayer(LinearMessageLayer):
    """The GraphSAGE layer of Hamilton et al. (2017), with the mean of all neighbours' messages."""

    def __init__(self, width: int, edge_channels: int, directed: bool = False) -> None:
        super().__init__(edge_channels, width, directed)
        self.own = nn.Linear(width, width, bias=False)  # saved weights go by this name
        self.neighbours = nn.Linear(self.gathered_channels, width, bias=False)

    def routes_and_matrix(self, batch: Batch) -> tuple[Routes, Tensor]:
        return batch.mean_routes, torch.cat([self.own.weight, self.neighbours.weight], dim=1)


class GATLayer(nn.Module):
    """The graph attention layer of Veličković et al. (2018), with up to four heads, for plain graphs.

    Edge features enter the attention scores.
    """

    def __init__(self, width: int, edge_channels: int, directed: bool = False) -> None:
        from torch_geometric.nn import GATConv  # PyG takes seconds to import, so only what needs it loads it

        super().__init__()
        heads = math.gcd(width, 4)
        self.conv = GATConv(width, width // heads, heads=heads, edge_dim=edge_channels or None, bias=False)

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        return self.conv(h, batch.edge_index, batch.edge_attr)


class WeightedGATLayer(nn.Module):
    """Graph attention for edges with weights or a direction. It holds a score per edge and head, but no message.

    A node's own state takes no part in the softmax, so that having no edges in one direction shows.
    """

    def __init__(self, width: int, edge_channels: int, directed: bool = False) -> None:
        super().__init__()
        self.root = nn.Linear(width, width, bias=False)
        self.directions = nn.ModuleList(_NeighbourAttention(width, edge_channels) for _ in range(1 + directed))

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        result = self.root(h)
        for attention, ends in zip(self.directions, (batch.edge_index, batch.edge_index.flip(0)), strict=False):
            result = result + attention(h, ends, batch)
        return result


class _NeighbourAttention(nn.Module):
    """Each node's attention over the edges that lead to it."""

    def __init__(self, width: int, edge_channels: int) -> None:
        super().__init__()
        self.heads = math.gcd(width, 4)
        self.values = nn.Linear(width, width, bias=False)
        self.node_scores = nn.Linear(width, 2 * self.heads, bias=False)
        self.edge_scores = nn.Linear(edge_channels, self.heads, bias=False) if edge_channels else None

    def forward(self, h: Tensor, ends: Tensor, batch: Batch) -> Tensor:
        from torch_geometric.utils import softmax

        sources, targets = ends
        edges = ends.T.contiguous()
        as_sender, as_receiver = self.node_scores(h).T.chunk(2)
        zeros = h.new_zeros(len(h), 1)
        heads = []
        for head, values in enumerate(self.values(h).chunk(self.heads, dim=1)):
            scores = as_sender[head].index_select(0, sources) + as_receiver[head].index_select(0, targets)
            if self.edge_scores is not None and batch.edge_attr is not None:
                scores = scores + batch.edge_attr @ self.edge_scores.weight[head]
            shares = softmax(F.leaky_relu_(scores, 0.2), targets, num_nodes=len(h))
            if batch.edge_weight is not None:
                shares = shares * batch.edge_weight
            heads.append(propagate(values, Routes(edges, shares, (0, NOWHERE), zeros, zeros + 1)))
        return torch.cat(heads, dim=1)


class NodeLayer(nn.Module):
    """A layer that passes no messages, and so transforms each node by itself."""

    def __init__(self, width: int, edge_channels: int, directed: bool = False) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width, bias=False)

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        return self.linear(h)


class Residual(nn.Module):
    """A block that adds a layer's result to its input: h + dropout(relu(norm(layer(h))))."""

    def __init__(self, layer: nn.Module, width: int, dropout: float) -> None:
        super().__init__()
        self.layer = layer
        self.norm = BatchNorm(width)
        self.dropout = dropout

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        return self.add(h, self.layer(h, batch), batch)

    def add(self, h: Tensor, result: Tensor, batch: Batch) -> Tensor:
        """Return the block's output, given its layer's result."""
        if self.training and self.dropout:
            return h + dropout(self.norm(result).relu_(), self.dropout)
        return add_activated(h, result, self.norm, batch.segments)


class Stack(nn.Module):
    """The usual encoder: a linear map to the width, then residual layers of one kind."""

    def __init__(
        self,
        layer: Convolution,
        in_channels: int,
        edge_channels: int,
        width: int,
        layers: int,
        dropout: float,
        directed: bool = False,
    ) -> None:
        super().__init__()
        self.out_channels = width
        self.embed = nn.Linear(in_channels, width)
        self.blocks = nn.ModuleList(
            Residual(layer(width, edge_channels, directed), width, dropout) for _ in range(layers)
        )

    def forward(self, batch: Batch) -> Tensor:
        h = self.embed(batch.x)
        first: Any
        first, *others = self.blocks
        is_linear = isinstance(first.layer, LinearMessageLayer) and batch.edge_x is None
        if self.training and is_linear and batch.x.shape[1] < self.out_channels:
            h = first.add(h, first.layer.after(self.embed, batch), batch)
        else:
            h = first(h, batch)
        for block in others:
            h = block(h, batch)
        return h


def gat(
    in_channels: int, edge_channels: int, width: int, layers: int, dropout: float, directed: bool, weighted: bool
) -> Stack:
    """Return a stack of the attention layers that suit the edges."""
    layer = WeightedGATLayer if directed or weighted else GATLayer
    return Stack(layer, in_channels, edge_channels, width, layers, dropout, directed)


class SGC(nn.Module):
    """The simplified GCN of Wu et al. (2019): `layers` steps of propagation, then one linear map."""

    def __init__(self, in_channels: int, width: int, layers: int, directed: bool = False) -> None:
        super().__init__()
        self.out_channels = width
        self.steps = layers
        self.linear = nn.Linear(in_channels * (1 + directed), width)

    def forward(self, batch: Batch) -> Tensor:
        if not self.steps:
            return self.linear(batch.x)
        parts = []
        for direction in range(1 + batch.directed):
            routes = batch.gcn_routes.only(direction)
            h = batch.x
            for _ in range(self.steps):
                h = propagate(h, routes)
            parts.append(h)
        return self.linear(torch.cat(parts, dim=1))


class UNet(nn.Module):
    """The graph U-Net of Gao and Ji (2019): GCN layers on ever smaller graphs, then back up with skip connections.

    `layers` counts the levels, the whole graph included; there are at least two. Only the first sees edge features.
    """

    def __init__(
        self, in_channels: int, edge_channels: int, width: int, layers: int, dropout: float, directed: bool = False
    ) -> None:
        super().__init__()
        self.out_channels = width
        self.top = Stack(GCNLayer, in_channels, edge_channels, width, 1, dropout, directed)
        depth = max(1, layers - 1)
        self.directions = nn.Parameter(torch.randn(depth, width) / width**0.5)
        self.down = nn.ModuleList(Residual(GCNLayer(width, 0, directed), width, dropout) for _ in range(depth))
        self.up = nn.ModuleList(Residual(GCNLayer(width, 0, directed), width, dropout) for _ in range(depth))

    def forward(self, batch: Batch) -> Tensor:
        h = self.top(batch)
        skipped = []
        for direction, down in zip(F.normalize(self.directions), self.down, strict=True):
            scores = h @ direction
            keep = keep_top_half(scores.detach(), batch.segments)
            kept = keep.nonzero().squeeze(1)
            skipped.append((h, batch, kept))
            batch = within_two_hops(batch, keep)
            h = down((h * scores.sigmoid()[:, None]).index_select(0, kept), batch)
        for up, (above, batch, kept) in zip(self.up, reversed(skipped), strict=True):
            h = up(above.index_add(0, kept, h), batch)
        return h


class Raw(nn.Module):
    """An encoder that returns the node features unchanged."""

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.out_channels = in_channels

    def forward(self, batch: Batch) -> Tensor:
        return batch.x


ENCODERS: dict[str, Callable[..., nn.Module]] = {
    "gcn": partial(Stack, GCNLayer),
    "sage": partial(Stack, SAGELayer),
    "sgc": SGC,
    "gat": gat,
    "gin": partial(Stack, GINLayer),
    "unet": UNet,
    "raw": Raw,
    "linear": lambda in_channels, width: SGC(in_channels, width, layers=0),
    "mlp": partial(Stack, NodeLayer),
}
