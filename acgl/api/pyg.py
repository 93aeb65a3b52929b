"""Centralities for PyG's own datasets and graphs."""

import copy
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from acgl.data.structure import Floats, Structure
from acgl.errors import AcglError
from acgl.measures import DEFAULT_MEASURES, check_measures, expand_measures
from acgl.pipeline.centralities import centralities, uncached_centralities
from acgl.runtime.paths import PathLike
from acgl.trainer.nn.pyg_adapter import CentralityTransform, GraphsInMemory, with_centralities


def attach_centralities(
    dataset: Iterable[Any],
    measures: Sequence[str] = DEFAULT_MEASURES,
    *,
    directed: bool | None = None,
    cache: PathLike | None = None,
    jobs: int | None = None,
) -> GraphsInMemory:
    """Return a PyG dataset as an in-memory dataset whose graphs have a `centrality` of shape [nodes, measures].

    The original is not changed. Its `transform` still runs at every access, after the centralities are attached.
    The measures use the graphs' `edge_weight`, if they have one.

    Args:
        dataset: A PyG dataset, or a list of `Data`.
        measures: The centralities, in the order of the columns. The nine of the paper unless you name others.
            The name "default" adds the degrees and strengths that the edges call for, as in training.
        directed: Whether the edges have a direction. By default they have, if any edge of any graph lacks an edge
            back with the same weight.
        cache: The cache to read and fill, as in `precompute`.
        jobs: The most cores to use. All by default.

    Example:
        >>> import networkx as nx
        >>> from torch_geometric.utils import from_networkx
        >>> graph = from_networkx(nx.path_graph(3))
        >>> acgl.attach_centralities([graph], ["degree"], jobs=1)[0].centrality.tolist()
        [[0.5], [1.0], [0.5]]
    """
    transform = getattr(dataset, "transform", None)
    if transform is not None:  # a random augmentation must not be frozen into the copy
        dataset = copy.copy(dataset)
        dataset.transform = None  # type: ignore[attr-defined]
    if not (graphs := list(dataset)):
        raise AcglError("The dataset is empty.")

    def compute(structure: Structure) -> Floats:
        weights = structure.weights
        signed = weights is not None and bool((weights < 0).any())
        names = expand_measures(check_measures(measures), structure.directed, weights is not None, signed)
        return centralities(structure, names, cache=cache, jobs=jobs)

    return GraphsInMemory(with_centralities(graphs, compute, directed), transform)


class AddCentralities(CentralityTransform):
    """A PyG transform that gives one graph its `centrality`. For a whole dataset, `attach_centralities` is quicker.

    The measures use the graph's `edge_weight`, if it has one.

    Args:
        measures: The centralities, in the order of the columns. All graphs need the same ones, so the name
            "default" stands for the nine of the paper, whatever the edges are.
        directed: Whether the edges have a direction. By default each graph is judged alone, and is directed if an
            edge lacks an edge back with the same weight. Pass True if directed graphs may happen to be symmetric.

    Example:
        >>> import networkx as nx
        >>> from torch_geometric.utils import from_networkx
        >>> graph = from_networkx(nx.path_graph(3))
        >>> acgl.AddCentralities(["degree"])(graph).centrality.tolist()
        [[0.5], [1.0], [0.5]]
    """

    def __init__(self, measures: Sequence[str] = DEFAULT_MEASURES, *, directed: bool | None = None) -> None:
        self.measures = expand_measures(check_measures(measures), directed=False, weighted=False, signed=False)
        super().__init__(partial(uncached_centralities, measures=self.measures), directed)

    def __repr__(self) -> str:  # PyG compares this to notice a changed pre_transform
        direction = "" if self.directed is None else f", directed={self.directed}"
        return f"AddCentralities({', '.join(self.measures)}{direction})"
