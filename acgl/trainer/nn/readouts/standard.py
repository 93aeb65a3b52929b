"""The common readouts that ACRead is compared with.

PyG takes seconds to import, so only the readouts that need it load it.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from acgl.trainer.inputs.batch import Batch
from acgl.trainer.nn.layers import mlp


class Sum(nn.Module):
    """Add up each graph's node states."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.out_channels = channels

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        return batch.segments.sum(h)


class Mean(Sum):
    """Average each graph's node states."""

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        return batch.segments.mean(h)


class FromAggregation(nn.Module):
    """Lets a PyG aggregation serve as a readout."""

    def __init__(self, aggregation: nn.Module, out_channels: int) -> None:
        super().__init__()
        self.aggregation = aggregation
        self.out_channels = out_channels

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        return self.aggregation(h, batch.batch, dim_size=batch.num_graphs)


def maximum(channels: int) -> nn.Module:
    """Return the readout that takes each channel's largest value."""
    from torch_geometric.nn.aggr import MaxAggregation

    return FromAggregation(MaxAggregation(), channels)


def attention(channels: int) -> nn.Module:
    """Return the gated attention readout of Li et al. (2016)."""
    from torch_geometric.nn.aggr import AttentionalAggregation

    return FromAggregation(AttentionalAggregation(mlp(channels, channels, 1), nn.Linear(channels, channels)), channels)


def set2set(channels: int) -> nn.Module:
    """Return the Set2Set readout of Vinyals et al. (2016), with three steps."""
    from torch_geometric.nn.aggr import Set2Set

    return FromAggregation(Set2Set(channels, processing_steps=3), 2 * channels)


def deep_sets(channels: int) -> nn.Module:
    """Return the Deep Sets readout of Zaheer et al. (2017)."""
    from torch_geometric.nn.aggr import DeepSetsAggregation

    return FromAggregation(DeepSetsAggregation(*(mlp(channels, channels, channels) for _ in range(2))), channels)


@contextmanager
def _without_fast_path() -> Iterator[None]:
    """Turn off torch's shortcut through multi-head attention, which holds a weight for every pair of nodes."""
    before = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(before)


class SetTransformer(nn.Module):
    """The Set Transformer of Lee et al. (2019).

    PyG pads every graph to the largest it is given, so it gets graphs of like size together.
    """

    def __init__(self, channels: int) -> None:
        from torch_geometric.nn.aggr import SetTransformerAggregation

        super().__init__()
        self.out_channels = channels
        self.aggregation = SetTransformerAggregation(channels, heads=math.gcd(channels, 4), layer_norm=True)

    @_without_fast_path()
    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        parts = []
        for bucket in batch.segments.buckets:
            graph, place = bucket.mask.nonzero().T
            parts.append(
                self.aggregation(h.index_select(0, bucket.nodes[graph, place]), graph, dim_size=len(bucket.graphs))
            )
        return batch.segments.join_buckets(parts)
