"""What training minimises. An objective takes the network, a batch and the batch's positions in the dataset."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from acgl.data.structure import Indices
from acgl.trainer.augment import two_views
from acgl.trainer.batch import Batch
from acgl.trainer.layers import Linear, mlp
from acgl.trainer.metrics import label_weights, trivial_outputs
from acgl.trainer.network import Network
from acgl.trainer.tasks import Task

TEMPERATURE = 0.2


class Decoder(nn.Module):
    """Turns the head's raw outputs into [graphs, targets, width] log-probabilities, or values in the labels' units."""

    shift: Tensor
    scale: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.classifies = task.classes is not None
        shift = torch.zeros(len(task.targets), task.width, dtype=torch.float64)
        for place, classes in enumerate(task.classes or []):
            shift[place, len(classes) :] = -1e9  # this target has no such class
        self.register_buffer("shift", shift)
        self.register_buffer("scale", torch.ones_like(shift))

    def log_probabilities(self, raw: Tensor) -> Tensor:
        return (raw.view(-1, *self.shift.shape) + self.shift.to(raw.dtype)).log_softmax(2)

    def forward(self, raw: Tensor) -> Tensor:
        """Return probabilities or values."""
        raw = raw.double()
        return self.log_probabilities(raw).exp() if self.classifies else raw[..., None] * self.scale + self.shift


class Supervised(nn.Module):
    """Cross-entropy, or the squared error of standardised values, over the labels that are not blank."""

    labels: Tensor
    weights: Tensor

    def __init__(self, task: Task, labels: NDArray[np.float64], train: Indices, class_weights: bool) -> None:
        super().__init__()
        self.decoder = Decoder(task)
        weights = label_weights(task, labels, train, class_weights).astype(np.float32)
        filled: NDArray[Any]
        if task.classes is None:
            typical = trivial_outputs(task, labels[train])
            deviation = np.sqrt(trivial_outputs(task, (labels[train] - typical.T) ** 2))
            deviation[deviation == 0] = 1
            self.decoder.shift, self.decoder.scale = torch.from_numpy(typical), torch.from_numpy(deviation)
            filled = np.nan_to_num((labels - typical.T) / deviation.T).astype(np.float32)
        else:
            filled = np.nan_to_num(labels).astype(np.int64)
        self.register_buffer("labels", torch.from_numpy(filled))
        self.register_buffer("weights", torch.from_numpy(weights))

    def of_outputs(self, raw: Tensor, positions: Tensor) -> Tensor:
        labels, weights = self.labels[positions], self.weights[positions]
        if self.decoder.classifies:
            losses = -self.decoder.log_probabilities(raw).gather(2, labels[..., None]).squeeze(2)
        else:
            losses = (raw - labels).square()
        return (losses * weights).sum() / weights.count_nonzero().clamp(min=1)

    def forward(self, network: Network, batch: Batch, positions: Indices) -> Tensor:
        h = network.encoder(batch)
        raw = network.head(network.pool(h, batch))
        return self.of_outputs(raw, batch.segments.tensor(positions)) + network.auxiliary_loss(h, batch)


class _Projection(nn.Module):
    def __init__(self, in_channels: int, width: int) -> None:
        super().__init__()
        self.mlp, self.shortcut = mlp(in_channels, width, width), Linear(in_channels, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.mlp(x) + self.shortcut(x)


class InfoGraph(nn.Module):
    """Sun et al., 2020: tell a graph's own nodes from those of the batch's other graphs."""

    def __init__(self, network: Network, width: int) -> None:
        super().__init__()
        self.node = _Projection(network.node_channels, width)
        self.graph = _Projection(network.embedding_channels, width)

    def forward(self, network: Network, batch: Batch, positions: Indices) -> Tensor:
        h = network.encoder(batch)
        agreement = self.node(h) @ self.graph(network.pool(h, batch)).T
        own = agreement.gather(1, batch.batch[:, None])
        others = F.softplus(agreement).scatter(1, batch.batch[:, None], 0).sum() / max(1, agreement.numel() - len(h))
        return F.softplus(-own).mean() + others + network.auxiliary_loss(h, batch)


class GraphCL(nn.Module):
    """You et al., 2020: match two differently damaged views of each graph."""

    def __init__(self, network: Network, width: int) -> None:
        super().__init__()
        self.projection = mlp(network.embedding_channels, width, width)

    def forward(self, network: Network, batch: Batch, positions: Indices) -> Tensor:
        views = two_views(batch)
        states = [network.encoder(view) for view in views]
        first, second = (self.projection(network.pool(h, view)) for h, view in zip(states, views, strict=True))
        return nt_xent(first, second) + network.auxiliary_loss(states[0], views[0])


def nt_xent(first: Tensor, second: Tensor) -> Tensor:
    """Each of the 2·graphs views has to pick its partner from all the other views, by cosine similarity."""
    views = F.normalize(torch.cat([first, second]))
    similarity = views @ views.T / TEMPERATURE
    itself = torch.eye(len(views), dtype=torch.bool, device=views.device)
    partners = torch.arange(len(views), device=views.device).roll(len(first))
    return F.cross_entropy(similarity.masked_fill(itself, -torch.inf), partners)


UNSUPERVISED = {"infograph": InfoGraph, "graphcl": GraphCL}
