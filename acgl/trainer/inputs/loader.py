"""Loaders, which cut batches from a dataset's flat arrays. The arrays stay on the device if they fit in memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from acgl.data.structure import Indices, rows_of, runs_within
from acgl.trainer.inputs.batch import Batch
from acgl.trainer.inputs.featurizer import EncodedGraphs, Featurizer
from acgl.trainer.inputs.merging import MergedGraphs, merge_alike
from acgl.trainer.inputs.problem import WINDOW_BYTES, Problem, bytes_of
from acgl.trainer.inputs.segments import Segments
from acgl.trainer.inputs.table_encoder import EncodedTable

# Nodes per batch when no gradient is needed: small enough that the states stay in the processor's cache.
_NODES_PER_EVALUATION = 8192
# A table with up to this many values keeps its one-hot columns, so that a batch only copies rows.
_MAX_DENSE_VALUES = 2**23


class _DeviceTable:
    """An `EncodedTable` as tensors on a device."""

    def __init__(self, encoded: EncodedTable, device: torch.device) -> None:
        self.width = encoded.categories + encoded.numeric.shape[1]
        if encoded.categories and len(encoded.numeric) * self.width <= _MAX_DENSE_VALUES:
            one_hot = np.zeros((len(encoded.codes), encoded.categories + 1), np.float32)
            one_hot[np.arange(len(one_hot))[:, None], encoded.codes] = 1  # unknown categories fall in the last column
            encoded = EncodedTable(np.concatenate([one_hot[:, :-1], encoded.numeric], axis=1), encoded.codes, 0)
        self.categories = encoded.categories
        self.numeric = torch.as_tensor(encoded.numeric, device=device)
        self.codes = torch.as_tensor(encoded.codes, device=device) if self.categories else None

    def dense(self, rows: Tensor) -> Tensor:
        """Return these rows, with categories as one-hot columns."""
        numeric = self.numeric.index_select(0, rows)
        if self.codes is None:
            return numeric
        codes = self.codes.index_select(0, rows).long()
        return F.pad(numeric, (self.categories, 0)).scatter_add_(1, codes.clamp(min=0), (codes >= 0).to(numeric.dtype))


class Batches(ABC):
    """What the two loaders share: handing out any graphs of a dataset in batches."""

    sizes: Indices
    """The number of nodes in each graph."""

    @abstractmethod
    def batches(self, parts: Sequence[Indices]) -> Iterator[Batch]:
        """Yield a batch for each list of positions."""

    def in_order(self, positions: Indices) -> list[Indices]:
        """Cut `positions` into consecutive batches for evaluation."""
        if len(positions) == 1:
            return [positions]
        batch_of = np.cumsum(self.sizes[positions]) // _NODES_PER_EVALUATION
        return np.split(positions, np.flatnonzero(np.diff(batch_of)) + 1)


class Loader(Batches):
    """The loader for a dataset that fits in memory."""

    def __init__(self, encoded: EncodedGraphs, device: torch.device) -> None:
        self.structure = encoded.structure
        self.device = device
        self.row_counts = encoded.structure.node_counts
        self.sizes = self.row_counts
        self.edge_counts = encoded.structure.edge_counts
        self.node, self.edge, self.graph = (
            _DeviceTable(table, device) for table in (encoded.node, encoded.edge, encoded.graph)
        )
        self.edges = torch.tensor(encoded.structure.edges, device=device)
        self.weights = None if encoded.weights is None else torch.from_numpy(encoded.weights).to(device)
        self.centrality = torch.from_numpy(encoded.centrality).to(device)
        self.standardized = torch.from_numpy(encoded.standardized).to(device)
        self.node_repeats = None
        self.edge_repeats = None
        if isinstance(encoded, MergedGraphs):
            self.sizes = np.add.reduceat(encoded.node_repeats, self.structure.node_offsets[:-1]).astype(np.int64)
            self.node_repeats = torch.from_numpy(encoded.node_repeats).to(device)
            self.edge_repeats = torch.from_numpy(encoded.edge_repeats).to(device)

    def batch(self, positions: Indices) -> Batch:
        """Return the graphs at `positions` as one batch."""
        segments = Segments(self.row_counts[positions], self.device)
        nodes = segments.tensor(rows_of(self.structure.node_offsets, positions))
        edges = segments.tensor(rows_of(self.structure.edge_offsets, positions))
        shifts = segments.tensor(np.repeat(segments.offsets[:-1], self.edge_counts[positions]))
        segments.repeats = _rows(self.node_repeats, nodes)
        return Batch(
            segments=segments,
            x=self.node.dense(nodes),
            edges=self.edges.index_select(0, edges) + shifts[:, None],
            directed=self.structure.directed,
            weights=_rows(self.weights, edges),
            edge_x=self.edge.dense(edges) if self.edge.width else None,
            edge_repeats=_rows(self.edge_repeats, edges),
            graph_x=self.graph.dense(segments.tensor(positions)),
            centrality=self.centrality.index_select(0, nodes),
            standardized=self.standardized.index_select(0, nodes),
        )

    def batches(self, parts: Sequence[Indices]) -> Iterator[Batch]:
        return map(self.batch, parts)


def _rows(values: Tensor | None, rows: Tensor) -> Tensor | None:
    return None if values is None else values.index_select(0, rows)


class SpillLoader(Batches):
    """The loader for a dataset that stays on disk.

    It reads, encodes and merges the graphs of many batches at a time, and gives the same batches as `Loader`.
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
        encoded = self.featurizer.encode(self.featurizer.derive(*self.problem.take(positions)))
        loader = Loader(merge_alike(encoded, self.problem.settings), self.device)
        return loader.batches([positions.searchsorted(part) for part in parts])
