"""What a run learns from, and how to take it in pieces that fit in memory."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from acgl.config.settings import Settings
from acgl.data.graphset import GraphSet
from acgl.data.spill import RowFile, Spill
from acgl.data.structure import Floats, Indices, rows_of, runs_within
from acgl.errors import AcglError
from acgl.trainer.evaluation.metrics import Answers, Bounds, label_weights
from acgl.trainer.evaluation.tasks import Task, metric_by_balance
from acgl.trainer.evaluation.thresholds import Thresholds, choose_thresholds, tilted

WINDOW_BYTES = 150_000_000
# Beside their features: centralities in several forms, and what is derived from the structure.
_NODE_BYTES = 300
_EDGE_BYTES = 50


def bytes_of(graphs: GraphSet, positions: Indices) -> Indices:
    """Return roughly the memory that each graph takes in training."""
    nodes = graphs.structure.node_offsets[positions + 1] - graphs.structure.node_offsets[positions]
    edges = graphs.structure.edge_offsets[positions + 1] - graphs.structure.edge_offsets[positions]
    node_bytes = nodes * (_NODE_BYTES + 12 * graphs.node_features.width)
    return node_bytes + edges * (_EDGE_BYTES + 12 * graphs.edge_features.width)


def windows(graphs: GraphSet, positions: Indices) -> list[Indices]:
    """Cut `positions` into runs of graphs that are comfortable to hold at once."""
    return [positions[first:last] for first, last in runs_within(bytes_of(graphs, positions), WINDOW_BYTES)]


def sample_within(graphs: GraphSet, positions: Indices, limit: int, random: np.random.Generator) -> Indices:
    """Return, in ascending order, as many of `positions` at random as fit into `limit` bytes."""
    shuffled = random.permutation(positions)
    return np.sort(shuffled[: next(runs_within(bytes_of(graphs, shuffled), limit))[1]])


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """The graphs, their centralities, the settings and the task: all that training a fold needs.

    Unsupervised training has no task and no metric. For a dataset too large for memory, `spill` holds the edges and
    features on disk, and `graphs` has only the rest.
    """

    graphs: GraphSet
    centrality: Floats | RowFile
    settings: Settings
    task: Task | None = None
    metric: str | None = None
    metric_follows_labels: bool = False
    """Whether the balance of all labels chose the metric. A fold then makes its choices by that of its own."""
    spill: Spill | None = None

    def take(self, positions: Indices) -> tuple[GraphSet, Floats]:
        """Return the graphs at `positions` and their centralities."""
        offsets = self.graphs.structure.node_offsets
        graphs = self.spill.take(self.graphs, positions) if self.spill else self.graphs.take(positions)
        if isinstance(self.centrality, RowFile):
            return graphs, self.centrality.gather(offsets, positions)
        return graphs, self.centrality[rows_of(offsets, positions)]

    @cached_property
    def labels(self) -> Floats:
        assert self.task is not None
        return self.task.labels(self.graphs.targets)

    @cached_property
    def bounds(self) -> Bounds | None:
        assert self.task is not None
        return self.graphs.bounds(self.task.targets)

    @property
    def sample_weights(self) -> Floats | None:
        column = self.graphs.annotations.get_column("sample_weight", default=None)
        return None if column is None else column.to_numpy()

    @property
    def loss(self) -> str:
        """The loss for quantities, which follows the metric unless the user chose one."""
        return self.settings.loss or ("mae" if "mae" in (self.metric, self.settings.metric) else "mse")

    def weights(self, train: Indices) -> Floats:
        """Return [graphs, targets]: each label's weight in the loss of a model that trains on the graphs at `train`."""
        assert self.task is not None
        if self.sample_weights is not None and not self.sample_weights[train].any():
            raise AcglError("All its training graphs have a sample weight of 0.")
        return label_weights(self.task, self.labels, self.sample_weights, train, self.settings.class_weights)

    def metric_for(self, train: Indices) -> str:
        """Return the metric that chooses the epoch, threshold and settings of a model that trains on `train`."""
        assert self.metric is not None
        return metric_by_balance(self.labels[train]) if self.metric_follows_labels else self.metric

    def thresholds(self, train: Indices) -> Thresholds:
        """Return the decision thresholds of a model that trains on the graphs at `train`."""
        assert self.task is not None
        metrics = self.task.target_metrics(self.metric_for(train), self.settings.metric)
        return choose_thresholds(self.task, metrics, self.labels[train], self.weights(train)[train])

    def answers(self, positions: Indices, outputs: Floats) -> Answers:
        """Pair the outputs for the graphs at `positions` with their labels."""
        return Answers(self.labels[positions], outputs, None if self.bounds is None else self.bounds[positions])

    def decided(self, positions: Indices, outputs: Floats, train: Indices) -> Answers:
        """Return `answers` ready to be scored, with the thresholds of a model that trained on the graphs at `train`."""
        assert self.task is not None
        return self.answers(positions, tilted(self.task, outputs, self.thresholds(train)))
