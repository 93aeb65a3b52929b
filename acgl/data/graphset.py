"""A dataset in memory: what every reader returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.data.frames import gather
from acgl.data.schema import Schema
from acgl.data.structure import Indices, Structure, owners, rows_of

REJECTED_SCHEMA = {"row": pl.Int64, "graph_id": pl.String, "error": pl.String}
NONE_REJECTED = pl.DataFrame(schema=REJECTED_SCHEMA)
PART_NAMES = {
    **dict.fromkeys(("train", "training", "train_val"), "train"),
    **dict.fromkeys(("valid", "val", "validation", "dev"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}
"""What people call the parts of a split."""


@dataclass(frozen=True, eq=False)
class Fold:
    """The graphs of one training run, as 0-based positions."""

    train: Indices
    test: Indices
    valid: Indices | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class GraphSet:
    """Graphs with their ids, features and targets. A table has one row per node, edge or graph, or no columns.

    In a feature table, float columns are numeric and all others are categorical. Null is a missing value.
    """

    name: str
    structure: Structure
    graph_ids: pl.Series
    node_ids: pl.Series
    rows: Indices
    """Each graph's 0-based position in the input, which counts rejected graphs too."""
    node_features: pl.DataFrame = field(default_factory=pl.DataFrame)
    edge_features: pl.DataFrame = field(default_factory=pl.DataFrame)
    graph_features: pl.DataFrame = field(default_factory=pl.DataFrame)
    targets: pl.DataFrame = field(default_factory=pl.DataFrame)
    """One column per task, with the labels as the input has them."""
    annotations: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Facts per graph that no model sees, where known: `smiles`, `group`, `split`, `time`, `sample_weight`, bounds."""
    kept: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The columns that the caller asked to keep, as written, with a row for each input graph: rejected ones too."""
    rejected: pl.DataFrame = field(default_factory=NONE_REJECTED.clone)
    """The input's graphs that could not be read, and why."""
    schema: Schema = field(default_factory=Schema)
    """How the features, the edges and the nodes' names were read."""
    edge_reading: str = ""
    """The direction and weights of the edges, and the reason, in words."""
    task: str | None = None
    """`classification` or `regression`, where the format says which."""
    metric: str | None = None
    """The benchmark's own metric, where it has one."""
    official_split: Fold | None = None
    """In positions of the input."""
    id_source: str = "positions from 0"
    """Where the graph ids came from, in words."""
    notes: tuple[str, ...] = ()
    """What the reader chose or ignored, for the caller to show."""

    def __len__(self) -> int:
        return len(self.structure)

    @property
    def input_size(self) -> int:
        return len(self) + self.rejected.height

    @property
    def node_names(self) -> pl.Series | None:
        """Each node's name, if a name means the same in every graph. It is one of the node features."""
        return self.node_features[self.schema.node_names.feature] if self.schema.node_names else None

    def bounds(self, targets: Sequence[str]) -> NDArray[np.int8] | None:
        """Return [graphs, targets]: 1 if the truth is at least the label, -1 if at most, and 0 if it is the label.

        Returns None if none of these targets has bounds.
        """
        columns = [self.annotations.get_column(bounds_column(target), default=None) for target in targets]
        if all(column is None for column in columns):
            return None
        exact = np.zeros(len(self), np.int8)
        return np.stack([exact if column is None else column.to_numpy() for column in columns], axis=1)

    def node_table(self) -> pl.DataFrame:
        """Return a row per node, with its `graph_id` and `node_id`."""
        graph_ids = self.graph_ids.gather(owners(self.structure.node_counts))
        return pl.DataFrame({"graph_id": graph_ids, "node_id": self.node_ids})

    def take(self, positions: Indices) -> Self:
        """Return the graphs at `positions`, in that order."""
        nodes = rows_of(self.structure.node_offsets, positions)
        edges = rows_of(self.structure.edge_offsets, positions)
        return replace(
            self,
            structure=self.structure.take(positions),
            graph_ids=gather(self.graph_ids, positions),
            node_ids=gather(self.node_ids, nodes),
            rows=self.rows[positions],
            node_features=gather(self.node_features, nodes),
            edge_features=gather(self.edge_features, edges),
            graph_features=gather(self.graph_features, positions),
            targets=gather(self.targets, positions),
            annotations=gather(self.annotations, positions),
        )


def bounds_column(target: str) -> str:
    """Return the name of the annotation that says which labels of a target are bounds."""
    return f"bounds of {target}"
