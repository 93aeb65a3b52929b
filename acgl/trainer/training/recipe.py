"""The settings that follow the size and kind of the training data, and the learning rate's schedule."""

import math
from dataclasses import dataclass
from typing import Self

from acgl.config.settings import Settings
from acgl.data.structure import Indices, Structure
from acgl.trainer.inputs.problem import Problem

MAX_EPOCHS = 30
MIN_EPOCHS = 12
_NODE_VISITS = 3_600_000
_NODE_VISITS_PER_GRAPH = 600
_NODES_PER_BATCH = 2**15
_EDGES_PER_BATCH = 2**20
_MIN_LARGE_GRAPHS = 16


def default_batch_size(graphs: int) -> int:
    """Return the batch size for this many training graphs. Small sets get small batches, for enough steps."""
    return min(128, max(32, graphs // 16))


def batch_size_for(structure: Structure, train: Indices) -> int:
    """Return the default batch size. Large graphs with direction or weights come fewer at a time.

    They get few epochs, so they need more steps in each, and dense ones would fill the memory.
    """
    size = default_batch_size(len(train))
    if structure.plain:
        return size
    nodes = structure.node_counts[train].mean()
    edges = max(1, structure.edge_counts[train].mean())
    return min(size, max(_MIN_LARGE_GRAPHS, int(min(_NODES_PER_BATCH / nodes, _EDGES_PER_BATCH / edges))))


@dataclass(frozen=True)
class Recipe:
    """How long and how hard one fold trains: the settings' values, or defaults that suit the data."""

    settings: Settings
    epochs: int
    steps: int
    """The number of batches in one epoch."""
    weight_decay: float

    @classmethod
    def of(cls, problem: Problem, train: Indices) -> Self:
        """Work out the recipe for the training graphs at `train`."""
        settings = problem.settings
        nodes = int(problem.graphs.structure.node_counts[train].sum())
        # With many nodes to each label, more passes only memorise them.
        visits = max(_NODE_VISITS, _NODE_VISITS_PER_GRAPH * len(train))
        epochs = settings.epochs or min(MAX_EPOCHS, max(MIN_EPOCHS, visits // nodes))
        steps = math.ceil(len(train) / (settings.batch_size or batch_size_for(problem.graphs.structure, train)))
        # Strong decay keeps small sets from being memorised, and classes are noisier labels than quantities.
        classifies = problem.task is not None and problem.task.kind == "classification"
        gentle = 4500 / len(train)
        decays = {
            "muon": min(6.0, max(gentle, min(1.0, 40_000 / len(train)))) if classifies else min(1.0, gentle),
            "adamw": min(1.0, 1000 / (epochs * steps)),
            "adam": 0.0,
        }
        if settings.batch_size is None:  # where large graphs take more steps, an epoch's decay stays the same
            decays["muon"] *= math.ceil(len(train) / default_batch_size(len(train))) / steps
        decay = decays[settings.optimizer] if settings.weight_decay is None else settings.weight_decay
        return cls(settings, epochs, steps, decay)

    def learning_rate(self, step: int) -> float:
        """Return the learning rate at this step of the whole training.

        Unless the schedule is constant, it rises in a straight line for a fifth of the steps, then falls along a
        cosine.
        """
        peak = self.settings.learning_rate
        done = (step + 0.5) / (self.epochs * self.steps)
        if self.settings.schedule == "constant":
            return peak
        return peak * (done / 0.2 if done < 0.2 else math.cos(math.pi / 2 * (done - 0.2) / 0.8) ** 2)
