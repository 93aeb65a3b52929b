"""The losses that training minimises.

An objective is called with the network, a batch, and the positions of the batch's graphs in the dataset.
"""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from acgl.data.structure import Floats, Indices
from acgl.trainer.evaluation.metrics import Bounds, trivial_outputs
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.inputs.batch import Batch
from acgl.trainer.nn.decoder import Decoder
from acgl.trainer.nn.layers import mlp
from acgl.trainer.nn.network import Network
from acgl.trainer.training.augment import two_views

TEMPERATURE = 0.2
# Huber's is doubled, to agree with the squared error near 0.
_LOSSES: dict[str, Callable[[Tensor], Tensor]] = {
    "mse": torch.square,
    "mae": torch.abs,
    "huber": lambda errors: 2 * F.huber_loss(errors, torch.zeros_like(errors), reduction="none"),
}


class Supervised(nn.Module):
    """The loss against known labels: cross-entropy for classes, and one of `_LOSSES` for standardised quantities."""

    numbers: Tensor
    """[graphs, targets]: each label's class, and 0 for a quantity."""
    values: Tensor
    """[graphs, targets]: each label standardised."""
    weights: Tensor
    bounds: Tensor | None

    def __init__(
        self, task: Task, labels: Floats, train: Indices, weights: Floats, bounds: Bounds | None, loss: str
    ) -> None:
        super().__init__()
        self.loss = _LOSSES[loss]
        self.decoder = Decoder(task)
        quantities = np.flatnonzero(~task.classifies).tolist()
        counted = np.where(weights[train] > 0, labels[train], np.nan)
        mean = trivial_outputs(task, counted)[:, 0]
        deviation = np.sqrt(trivial_outputs(task, (counted - mean) ** 2)[:, 0])
        deviation[deviation == 0] = 1
        self.decoder.shift[quantities, 0] = torch.from_numpy(mean[quantities])
        self.decoder.scale[quantities, 0] = torch.from_numpy(deviation[quantities])
        buffers = {
            "numbers": np.nan_to_num(labels * task.classifies).astype(np.int64),
            "values": np.nan_to_num((labels - mean) / deviation * (weights > 0)).astype(np.float32),
            "weights": weights.astype(np.float32),
            "bounds": bounds,
        }
        for name, array in buffers.items():
            self.register_buffer(name, None if array is None else torch.from_numpy(array), persistent=False)

    def of_outputs(self, raw: Tensor, positions: Tensor) -> Tensor:
        """Return the mean loss of the head's raw outputs for the graphs at `positions`."""
        match self.decoder.kind:
            case "classification":
                losses = self._entropies(raw, positions)
            case "regression":
                losses = self._misses(raw, positions)
            case _:
                errors = self._misses(raw, positions)
                losses = torch.where(self.decoder.classifies, self._entropies(raw, positions), errors)
        weights = self.weights[positions]
        return (losses * weights).sum() / weights.count_nonzero().clamp(min=1)

    def _entropies(self, raw: Tensor, positions: Tensor) -> Tensor:
        return -self.decoder.log_probabilities(raw).gather(2, self.numbers[positions][..., None]).squeeze(2)

    def _misses(self, raw: Tensor, positions: Tensor) -> Tensor:
        errors = self.decoder.by_target(raw)[..., 0] - self.values[positions]
        if self.bounds is not None:  # only the wrong side of a bound costs anything
            errors = errors * (errors * self.bounds[positions] <= 0)
        return self.loss(errors)

    def forward(self, network: Network, batch: Batch, positions: Indices) -> Tensor:
        h = network.encoder(batch)
        raw = network.head(network.pool(h, batch))
        return self.of_outputs(raw, batch.segments.tensor(positions)) + network.auxiliary_loss(h, batch)


class _Projection(nn.Module):
    def __init__(self, in_channels: int, width: int) -> None:
        super().__init__()
        self.mlp = mlp(in_channels, width, width)
        self.shortcut = nn.Linear(in_channels, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.mlp(x) + self.shortcut(x)


class InfoGraph(nn.Module):
    """The loss of Sun et al. (2020): tell a graph's own nodes from those of the batch's other graphs."""

    def __init__(self, network: Network, width: int) -> None:
        super().__init__()
        self.node = _Projection(network.node_channels, width)
        self.graph = _Projection(network.embedding_channels, width)

    def forward(self, network: Network, batch: Batch, positions: Indices) -> Tensor:
        h = network.encoder(batch)
        agreement = self.node(h) @ self.graph(network.pool(h, batch)).T
        matching = agreement.gather(1, batch.batch[:, None])
        mismatch_loss = F.softplus(agreement).scatter(1, batch.batch[:, None], 0).sum() / max(
            1, agreement.numel() - len(h)
        )
        return F.softplus(-matching).mean() + mismatch_loss + network.auxiliary_loss(h, batch)


class GraphCL(nn.Module):
    """The loss of You et al. (2020): match two differently damaged views of each graph."""

    def __init__(self, network: Network, width: int) -> None:
        super().__init__()
        self.projection = mlp(network.embedding_channels, width, width)

    def forward(self, network: Network, batch: Batch, positions: Indices) -> Tensor:
        views = two_views(batch)
        states = [network.encoder(view) for view in views]
        first, second = (self.projection(network.pool(h, view)) for h, view in zip(states, views, strict=True))
        return nt_xent(first, second) + network.auxiliary_loss(states[0], views[0])


def nt_xent(first: Tensor, second: Tensor) -> Tensor:
    """Return the contrastive loss, in which each view must pick its partner from all others by cosine similarity."""
    views = F.normalize(torch.cat([first, second]))
    similarity = views @ views.T / TEMPERATURE
    itself = torch.eye(len(views), dtype=torch.bool, device=views.device)
    partners = torch.arange(len(views), device=views.device).roll(len(first))
    return F.cross_entropy(similarity.masked_fill(itself, -torch.inf), partners)


UNSUPERVISED = {"infograph": InfoGraph, "graphcl": GraphCL}
