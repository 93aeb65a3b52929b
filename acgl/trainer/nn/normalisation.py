"""Measuring batch normalisation's statistics anew for a network's present weights.

The running averages that training keeps describe earlier weights, with dropout on. After a short run they are mostly
their starting values.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from acgl.data.structure import Indices, Structure
from acgl.trainer.inputs.batch import Batch
from acgl.trainer.nn.layers import BatchNorm, moments

_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)
# Nodes and edges times channels: about 2,000 drug-like molecules at the default width.
_VALUES_PER_BATCH = 2**23
# Without gradients, this many training batches take about the memory of one with them.
_TRAINING_BATCHES = 4
_MIN_GRAPHS = 256
_MAX_GRAPHS = 4096


def graphs_to_measure(
    structure: Structure, train: Indices, channels: int, batch_size: int, seed: int, share: float
) -> list[Indices]:
    """Return a `share` of the training graphs as one batch, or as many of them as fit.

    A small set is taken whole. Graphs so large that one batch holds too few of them come in several.
    """
    rows_per_graph = (structure.node_counts[train] + structure.edge_counts[train]).mean()
    fitting = min(_MAX_GRAPHS, int(_VALUES_PER_BATCH / (rows_per_graph * channels)))
    per_batch = max(fitting, _TRAINING_BATCHES * batch_size)
    count = max(_MIN_GRAPHS, min(per_batch, int(share * len(train))))
    sample = np.random.default_rng(seed).permutation(train)[:count]
    return [np.sort(sample[start : start + per_batch]) for start in range(0, len(sample), per_batch)]


@torch.no_grad()
def measure_statistics(network: nn.Module, batches: Iterable[Batch]) -> None:
    """Give every batch normalisation the mean and variance of its inputs in evaluation mode.

    Each layer is set just before it runs, so later layers are measured on what prediction will give them.
    """
    # A layer that stays in evaluation mode during training was frozen by its author.
    learning = [module for module in network.train().modules() if module.training]
    norms = [module for module in learning if isinstance(module, _NORMS) and module.track_running_stats]
    network.eval()
    if not norms:
        return
    with ExitStack() as hooks:
        for norm in norms:
            hooks.enter_context(norm.register_forward_pre_hook(_Moments(), with_kwargs=True))
        for batch in batches:
            network(batch)


class _Moments:
    """A hook that keeps a layer's statistics at those of all the rows it has been given."""

    def __init__(self) -> None:
        self.count = 0
        self.mean: Tensor | float = 0.0
        self.variance: Tensor | float = 0.0

    def __call__(self, norm: Any, arguments: tuple[Tensor, ...], keywords: dict[str, Tensor]) -> None:
        given, *others = *arguments, *keywords.values()
        rows = given.movedim(1, -1).flatten(0, -2)
        if not len(rows):
            return
        repeats = others[0] if others and isinstance(norm, BatchNorm) else None
        count, mean, variance = moments(rows, rows.new_ones(len(rows)) if repeats is None else repeats)
        self.count += int(count)
        share = int(count) / self.count
        shift = mean - self.mean
        self.variance = (1 - share) * self.variance + share * variance + share * (1 - share) * shift * shift
        self.mean = self.mean + share * shift
        if self.count > 1:  # one row has no variance
            norm.running_mean.copy_(self.mean)
            norm.running_var.copy_(self.variance)
