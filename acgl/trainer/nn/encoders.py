"""The encoders, which turn a batch of graphs into a state for each node: [nodes, out_channels]."""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from acgl.trainer.inputs.batch import Batch
from acgl.trainer.nn.layers import BatchNorm, dropout, mlp
from acgl.trainer.nn.ops.messages import propagate
from acgl.trainer.nn.pooling import keep_top_half, within_two_hops

Convolution = Callable[[int, int], nn.Module]


class MessageLayer(nn.Module):
    """A layer whose messages are relu(h_j + W e_ij) where edges have features, and h_j where they have none."""

    def __init__(self, edge_channels: int, width: int) -> None:
        super().__init__()
        self.edge_linear = nn.Linear(edge_channels, width) if edge_channels else None

    def gather(self, h: Tensor, batch: Batch, weights: Tensor, self_weights: Tensor) -> Tensor:
        """Return for each node the weighted sum of its own state and its neighbours' messages."""
        edge_h = None if self.edge_linear is None else self.edge_linear(batch.edge_x)
        return propagate(h, batch.edges, weights, self_weights, edge_h)


class GCNLayer(MessageLayer):
    """The graph convolution of Kipf and Welling (2017)."""

    def __init__(self, width: int, edge_channels: int) -> None:
        super().__init__(edge_channels, width)
        self.linear = nn.Linear(width, width, bias=False)

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        return self.linear(self.gather(h, batch, *batch.gcn_weights))


class GINLayer(MessageLayer):
    """The graph isomorphism layer of Xu et al. (2019), with ε = 0."""

    def __init__(self, width: int, edge_channels: int) -> None:
        super().__init__(edge_channels, width)
        self.mlp = mlp(width, width, width)

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        return self.mlp(self.gather(h, batch, h.new_ones(len(batch.edges)), h.new_ones(len(h))))


class SAGELayer(MessageLayer):
    """The GraphSAGE layer of Hamilton et al. (2017), with the mean of all neighbours."""

    def __init__(self, width: int, edge_channels: int) -> None:
        super().__init__(edge_channels, width)
        self.own = nn.Linear(width, width, bias=False)  # saved weights go by this name
        self.neighbours = nn.Linear(width, width, bias=False)

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        total = self.gather(h, batch, h.new_ones(len(batch.edges)), h.new_zeros(len(h)))
        return self.own(h) + self.neighbours(total / batch.degree.clamp(min=1)[:, None])


class GATLayer(nn.Module):
    """The graph attention layer of Veličković et al. (2018), with up to four heads.

    Edge features enter the attention scores.
    """

    def __init__(self, width: int, edge_channels: int) -> None:
        from torch_geometric.nn import GATConv  # PyG takes seconds to import, so only what needs it loads it

        super().__init__()
        heads = math.gcd(width, 4)
        self.conv = GATConv(width, width // heads, heads=heads, edge_dim=edge_channels or None, bias=False)

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        return self.conv(h, batch.edge_index, batch.edge_attr)


class NodeLayer(nn.Module):
    """A layer that passes no messages, and so transforms each node by itself."""

    def __init__(self, width: int, edge_channels: int) -> None:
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
        return h + dropout(self.norm(self.layer(h, batch)).relu_(), self.dropout if self.training else 0)


class Stack(nn.Module):
    """The usual encoder: a linear map to the width, then residual layers of one kind."""

    def __init__(
        self, layer: Convolution, in_channels: int, edge_channels: int, width: int, layers: int, dropout: float
    ) -> None:
        super().__init__()
        self.out_channels = width
        self.embed = nn.Linear(in_channels, width)
        self.blocks = nn.ModuleList(Residual(layer(width, edge_channels), width, dropout) for _ in range(layers))

    def forward(self, batch: Batch) -> Tensor:
        h = self.embed(batch.x)
        for block in self.blocks:
            h = block(h, batch)
        return h


class SGC(nn.Module):
    """The simplified GCN of Wu et al. (2019): `layers` steps of propagation, then one linear map."""

    def __init__(self, in_channels: int, width: int, layers: int) -> None:
        super().__init__()
        self.out_channels = width
        self.steps = layers
        self.linear = nn.Linear(in_channels, width)

    def forward(self, batch: Batch) -> Tensor:
        h = batch.x
        for _ in range(self.steps):
            h = propagate(h, batch.edges, *batch.gcn_weights)
        return self.linear(h)


class UNet(nn.Module):
    """The graph U-Net of Gao and Ji (2019): GCN layers on ever smaller graphs, then back up with skip connections.

    `layers` counts the levels, the whole graph included; there are at least two. Only the first sees edge features.
    """

    def __init__(self, in_channels: int, edge_channels: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.out_channels = width
        self.top = Stack(GCNLayer, in_channels, edge_channels, width, 1, dropout)
        depth = max(1, layers - 1)
        self.directions = nn.Parameter(torch.randn(depth, width) / width**0.5)
        self.down = nn.ModuleList(Residual(GCNLayer(width, 0), width, dropout) for _ in range(depth))
        self.up = nn.ModuleList(Residual(GCNLayer(width, 0), width, dropout) for _ in range(depth))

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
    "gat": partial(Stack, GATLayer),
    "gin": partial(Stack, GINLayer),
    "unet": UNet,
    "raw": Raw,
    "linear": lambda in_channels, width: SGC(in_channels, width, layers=0),
    "mlp": partial(Stack, NodeLayer),
}
