"""What a run learns from, and how to take it in pieces that fit in memory."""

from dataclasses import dataclass

import numpy as np

from acgl.config.settings import Settings
from acgl.data.graphset import GraphSet
from acgl.data.spill import RowFile, Spill
from acgl.data.structure import Floats, Indices, rows_of, runs_within
from acgl.trainer.evaluation.tasks import Task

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
    spill: Spill | None = None

    def take(self, positions: Indices) -> tuple[GraphSet, Floats]:
        """Return the graphs at `positions` and their centralities."""
        offsets = self.graphs.structure.node_offsets
        graphs = self.spill.take(self.graphs, positions) if self.spill else self.graphs.take(positions)
        if isinstance(self.centrality, RowFile):
            return graphs, self.centrality.gather(offsets, positions)
        return graphs, self.centrality[rows_of(offsets, positions)]
