"""Janossy pooling (Murphy et al., 2019; as readouts, Buterez et al., 2022): a mean over orders of the nodes."""

import numpy as np
import torch
from torch import Tensor, nn

from acgl.trainer.inputs.batch import Batch
from acgl.trainer.inputs.segments import Segments
from acgl.trainer.nn.layers import mlp

EVALUATION_ORDERS = 8
MAX_PADDED_LENGTH = 128


class Janossy(nn.Module):
    """Pools by reading each graph's nodes in some order, in the way that a subclass's `read` defines.

    Training draws one order per graph and step. Evaluation averages fixed orders, which depend on size alone.
    """

    def read(self, ordered: Tensor, segments: Segments) -> Tensor:
        """Pool [nodes, channels], in the order given, into [graphs, out_channels]."""
        raise NotImplementedError

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        segments = batch.segments
        if self.training:
            keys = [torch.rand(len(h), device=h.device)]
        else:
            longest = segments.sizes.max()
            drawn = (np.random.default_rng(seed).random(longest) for seed in range(EVALUATION_ORDERS))
            keys = [segments.tensor(numbers)[segments.places] for numbers in drawn]
        return torch.stack([self.read(h.index_select(0, segments.order_by(key)), segments) for key in keys]).mean(0)


class JanossyMLP(Janossy):
    """An MLP on the nodes side by side, padded with zeros to the largest training graph or 128, whichever is less.

    Nodes past that length wrap around and are added to the earlier places, so none is dropped.
    """

    def __init__(self, channels: int, max_nodes: int) -> None:
        super().__init__()
        self.out_channels = channels
        self.length = min(max_nodes, MAX_PADDED_LENGTH)
        self.mlp = mlp(self.length * channels, channels, channels)

    def read(self, ordered: Tensor, segments: Segments) -> Tensor:
        slots = segments.index * self.length + segments.places % self.length
        padded = ordered.new_zeros(len(segments) * self.length, ordered.shape[1]).index_add_(0, slots, ordered)
        return self.mlp(padded.view(len(segments), -1))


class JanossyGRU(Janossy):
    """Reads the nodes with a GRU, and returns its state after each graph's last node."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.out_channels = channels
        self.gru = nn.GRU(channels, channels, batch_first=True)

    def read(self, ordered: Tensor, segments: Segments) -> Tensor:
        parts = []
        for bucket in segments.buckets:
            states, _ = self.gru(ordered[bucket.nodes])
            last = segments.counts[bucket.graphs] - 1
            parts.append(states[torch.arange(len(last), device=last.device), last])
        return segments.join_buckets(parts)
