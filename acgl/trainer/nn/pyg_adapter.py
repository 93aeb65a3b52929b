"""ACRead and centralities for a model that the user writes in PyG."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch_geometric.data import Data, InMemoryDataset
from torch_geometric.nn.aggr import Aggregation
from torch_geometric.transforms import BaseTransform

from acgl.config.read_options import ReadOptions
from acgl.config.settings import Settings
from acgl.data.parsing.context import Purpose
from acgl.data.read import read_graphs
from acgl.data.structure import Structure, offsets_of
from acgl.errors import AcglError
from acgl.measures import DEFAULT_MEASURES
from acgl.trainer.inputs.segments import Segments
from acgl.trainer.nn.readouts import traceable
from acgl.trainer.nn.readouts.acread import ACReadout

Compute = Callable[[Structure], NDArray[np.float64]]


class ACRead(Aggregation):
    """The adaptive centrality readout, as a PyG aggregation for a model of your own.

    It pools [nodes, channels] into [graphs, channels], with node weights that it learns from the nodes' centralities.
    Call it as `readout(h, batch.batch, centrality=batch.centrality)`. `centrality` is [nodes, num_measures] and not yet
    standardised, as `acgl.attach_centralities` gives it.

    Args:
        channels: The size of each node's state, and of each graph's result.
        num_measures: The number of centralities per node.
        heads: The number of attention heads.
        combine: "hadamard" gives a node one weight per channel, and "linear" one weight for all channels.
        softmax: Whether the weights are normalised to sum to 1 within each graph.

    Example:
        >>> import acgl, torch
        >>> readout = acgl.ACRead(channels=16, num_measures=3)
        >>> graph_of_node = torch.tensor([0, 0, 0, 1, 1])
        >>> readout(torch.randn(5, 16), graph_of_node, centrality=torch.rand(5, 3)).shape
        torch.Size([2, 16])
    """

    def __init__(
        self,
        channels: int,
        num_measures: int = len(DEFAULT_MEASURES),
        heads: int = 8,
        combine: str = "hadamard",
        softmax: bool = True,
    ) -> None:
        super().__init__()
        Settings(width=channels, heads=heads, combine=combine, softmax=softmax)  # checks them
        self.readout = ACReadout(channels, num_measures, heads, combine, softmax)

    def reset_parameters(self) -> None:
        self.readout.reset_parameters()

    def forward(
        self,
        x: Tensor,
        index: Tensor | None = None,
        ptr: Tensor | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        centrality: Tensor | None = None,
    ) -> Tensor:
        """Pool `x` by `index` or `ptr`, as any PyG aggregation does, with `centrality` deciding the weights."""
        self.assert_two_dimensional_input(x, dim)
        if centrality is None or not torch.jit.is_tracing():  # a trace warns of every comparison of sizes
            self._check_shapes(x, centrality)
        assert centrality is not None
        if ptr is not None:
            dim_size = ptr.size(0) - 1
            index = torch.repeat_interleave(ptr.diff(), output_size=x.size(0)) if index is None else index
        elif index is None:
            index = torch.zeros_like(x[:, 0], dtype=torch.long)
        index = index.long()
        if dim_size is None:
            dim_size = traceable.as_size(index.max()) + 1
        standardized = traceable.standardize(centrality, index, dim_size).to(self.readout.w.dtype)
        if traceable.is_recording():
            return traceable.pool(self.readout, x, standardized, index, dim_size)
        return self._pool_without_padding(x, standardized, index, dim_size)

    def __call__(self, *arguments: Any, **keywords: Any) -> Tensor:
        # PyG counts the graphs in Python, and a recording would keep that number.
        call = nn.Module.__call__ if traceable.is_recording() else Aggregation.__call__
        return call(self, *arguments, **keywords)

    def _check_shapes(self, x: Tensor, centrality: Tensor | None) -> None:
        expected = x.size(0), len(self.readout.w)
        if centrality is None or centrality.shape != expected:
            given = None if centrality is None else tuple(centrality.shape)
            raise AcglError(
                f"ACRead needs centrality= with the shape {expected}, but got {given}. "
                "acgl.attach_centralities gives each graph its centrality."
            )
        if x.shape[1] != self.readout.out_channels:
            raise AcglError(f"ACRead was built for {self.readout.out_channels} channels, but got {x.shape[1]}.")

    def _pool_without_padding(self, x: Tensor, standardized: Tensor, index: Tensor, dim_size: int) -> Tensor:
        """Sort the nodes by graph and pool them with the fast kernels. A graph without nodes gets zeros."""
        pooled = x.new_zeros(dim_size, x.shape[1])
        if not len(x):
            return pooled
        index, order = index.sort(stable=True)
        graphs, sizes = index.unique_consecutive(return_counts=True)
        segments = Segments(sizes.cpu().numpy(), x.device)
        present = self.readout.pool(x.index_select(0, order), standardized[order], segments)
        return pooled.to(present.dtype).index_copy(0, graphs, present)

    def __repr__(self) -> str:
        return f"ACRead({self.readout.out_channels}, heads={len(self.readout.query)})"


def with_centralities(graphs: Iterable[Data], compute: Compute, directed: bool | None) -> list[Data]:
    """Return shallow copies of the graphs, each with a float32 `centrality`."""
    copies = [copy.copy(graph) for graph in graphs]
    structure = _structure(copies, directed)
    values = torch.from_numpy(compute(structure)).float()
    for graph, centrality in zip(copies, values.split(structure.node_counts.tolist()), strict=True):
        graph.centrality = centrality.to(graph.edge_index.device if graph.edge_index is not None else "cpu")
    return copies


def _structure(graphs: list[Data], directed: bool | None) -> Structure:
    """Return the graphs' edges and weights. Unless told, they are directed if any edge lacks an equal one back."""
    pairs = [_pairs(graph, position) for position, graph in enumerate(graphs)]
    if any(graph.edge_weight is not None for graph in graphs):  # the reader checks weights and merges repeated edges
        bare = [
            Data(edge_index=graph.edge_index, edge_weight=graph.edge_weight, num_nodes=graph.num_nodes)
            for graph in graphs
        ]
        return read_graphs(bare, ReadOptions(directed=directed), Purpose.STRUCTURE).structure
    offsets = offsets_of([graph.num_nodes for graph in graphs])
    sources, targets = np.concatenate([ends + start for ends, start in zip(pairs, offsets[:-1], strict=True)], axis=1)
    if directed is None:
        directed = not np.isin(sources * offsets[-1] + targets, targets * offsets[-1] + sources).all()
    return Structure.from_pairs(offsets, sources, targets, directed)[0]


def _pairs(graph: Any, position: int) -> NDArray[np.int64]:
    """Return a graph's edges as [2, edges], or refuse a graph that has no valid ones to give."""
    if not isinstance(graph, Data):
        raise AcglError(f"Item {position} is a {type(graph).__name__}, not a PyG Data.")
    if not graph.num_nodes:
        raise AcglError(f"Graph {position} has no nodes.")
    if graph.edge_index is None and ("adj_t" in graph or "adj" in graph):
        raise AcglError(
            f"Graph {position} holds a sparse adjacency matrix. Add centralities while it has an edge_index."
        )
    pairs = np.zeros((2, 0), np.int64) if graph.edge_index is None else graph.edge_index.cpu().numpy().astype(np.int64)
    if pairs.size and (pairs.ndim != 2 or len(pairs) != 2 or pairs.min() < 0 or pairs.max() >= graph.num_nodes):
        raise AcglError(
            f"The edge_index of graph {position} must be [2, edges] with nodes from 0 to {graph.num_nodes - 1}."
        )
    return pairs.reshape(2, -1)


class GraphsInMemory(InMemoryDataset):
    """A PyG dataset of graphs that are already in memory."""

    def __init__(self, graphs: list[Data], transform: Any) -> None:
        super().__init__(transform=transform)
        self.data, self.slices = self.collate(graphs)


class CentralityTransform(BaseTransform):
    """A PyG transform that gives each graph its `centrality`."""

    def __init__(self, compute: Compute, directed: bool | None) -> None:
        self.compute = compute
        self.directed = directed

    def forward(self, data: Data) -> Data:
        return with_centralities([data], self.compute, self.directed)[0]
