"""Loaders, which cut batches from a dataset's flat arrays. The arrays stay on the device if they fit in memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from acgl.data.structure import Indices, rows_of, runs_within
from acgl.trainer.inputs.batch import Batch
from acgl.trainer.inputs.featurizer import EncodedGraphs, Featurizer
from acgl.trainer.inputs.problem import WINDOW_BYTES, Problem, bytes_of
from acgl.trainer.inputs.segments import Segments
from acgl.trainer.inputs.table_encoder import EncodedTable

# Nodes per batch when no gradient is needed: small enough that the states stay in the processor's cache.
_NODES_PER_EVALUATION = 8192


class _DeviceTable:
    """An `EncodedTable` as tensors on a device."""

    def __init__(self, encoded: EncodedTable, device: torch.device) -> None:
        self.numeric = torch.from_numpy(encoded.numeric).to(device)
        self.codes = torch.from_numpy(encoded.codes).to(device)
        self.categories = encoded.categories
        self.width = encoded.categories + encoded.numeric.shape[1]

    def dense(self, rows: Tensor) -> Tensor:
        """Return these rows with categories as one-hot columns, which are too large to keep for a whole dataset."""
        dense = self.numeric.new_zeros(len(rows), self.width)
        if self.categories:
            codes = self.codes.index_select(0, rows).long()
            dense.scatter_add_(1, codes.clamp(min=0), (codes >= 0).to(dense.dtype))
        dense[:, self.categories :] = self.numeric.index_select(0, rows)
        return dense


class Batches(ABC):
    """What the two loaders share: handing out any graphs of a dataset in batches."""

    sizes: Indices
    """The number of nodes in each graph."""

    @abstractmethod
    def batches(self, parts: Sequence[Indices]) -> Iterator[Batch]:
        """Yield a batch for each list of positions."""

    def in_order(self, positions: Indices) -> list[Indices]:
        """Cut `positions` into consecutive batches for evaluation."""
        batch_of = np.cumsum(self.sizes[positions]) // _NODES_PER_EVALUATION
        return np.split(positions, np.flatnonzero(np.diff(batch_of)) + 1)


class Loader(Batches):
    """The loader for a dataset that fits in memory."""

    def __init__(self, encoded: EncodedGraphs, device: torch.device) -> None:
        self.structure = encoded.structure
        self.device = device
        self.sizes = encoded.structure.node_counts
        self.edge_counts = encoded.structure.edge_counts
        self.node, self.edge, self.graph = (
            _DeviceTable(table, device) for table in (encoded.node, encoded.edge, encoded.graph)
        )
        self.edges = torch.tensor(encoded.structure.edges, device=device)
        self.weights = None if encoded.weights is None else torch.from_numpy(encoded.weights).to(device)
        self.centrality = torch.from_numpy(encoded.centrality).to(device)
        self.standardized = torch.from_numpy(encoded.standardized).to(device)

    def batch(self, positions: Indices) -> Batch:
        """Return the graphs at `positions` as one batch."""
        segments = Segments(self.sizes[positions], self.device)
        nodes = segments.tensor(rows_of(self.structure.node_offsets, positions))
        edges = segments.tensor(rows_of(self.structure.edge_offsets, positions))
        shifts = segments.tensor(np.repeat(segments.offsets[:-1], self.edge_counts[positions]))
        return Batch(
            segments=segments,
            x=self.node.dense(nodes),
            edges=self.edges.index_select(0, edges) + shifts[:, None],
            directed=self.structure.directed,
            weights=None if self.weights is None else self.weights.index_select(0, edges),
            edge_x=self.edge.dense(edges) if self.edge.width else None,
            graph_x=self.graph.dense(segments.tensor(positions)),
            centrality=self.centrality.index_select(0, nodes),
            standardized=self.standardized.index_select(0, nodes),
        )

    def batches(self, parts: Sequence[Indices]) -> Iterator[Batch]:
        return map(self.batch, parts)


class SpillLoader(Batches):
    """The loader for a dataset that stays on disk.

    It reads and encodes the graphs of many batches at a time, and gives the same batches as `Loader`.
    """

    def __init__(self, problem: Problem, featurizer: Featurizer, device: torch.device) -> None:
        self.problem = problem
        self.featurizer = featurizer
        self.device = device
        self.sizes = problem.graphs.structure.node_counts

    def batches(self, parts: Sequence[Indices]) -> Iterator[Batch]:
        costs = np.array([bytes_of(self.problem.graphs, part).sum() for part in parts])
        for first, last in runs_within(costs, WINDOW_BYTES):
            yield from self._window(parts[first:last])

    def _window(self, parts: Sequence[Indices]) -> Iterator[Batch]:
        positions = np.sort(np.concatenate(parts))
        loader = Loader(self.featurizer.encode(self.featurizer.derive(*self.problem.take(positions))), self.device)
        return loader.batches([positions.searchsorted(part) for part in parts])
