"""What a run learns from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from acgl.config import Settings
from acgl.data.graphs import GraphSet
from acgl.data.structure import Indices, rows_of, runs_within
from acgl.trainer.tasks import Task

Floats = NDArray[np.float64]

WINDOW_NODES = 500_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """Unsupervised training has no task and no metric."""

    graphs: GraphSet
    centrality: Floats
    settings: Settings
    task: Task | None = None
    metric: str | None = None

    def take(self, positions: Indices) -> tuple[GraphSet, Floats]:
        """Return the graphs at `positions` and their centralities."""
        return self.graphs.take(positions), self.centrality[rows_of(self.graphs.structure.node_offsets, positions)]

    def windows(self, positions: Indices) -> list[Indices]:
        """Cut `positions` into runs of graphs that are comfortable to hold at once."""
        sizes = self.graphs.structure.node_counts[positions]
        return [positions[first:last] for first, last in runs_within(sizes, WINDOW_NODES)]
