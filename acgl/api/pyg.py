"""Centralities for PyG's own datasets and graphs."""

import copy
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from acgl.errors import AcglError
from acgl.measures import DEFAULT_MEASURES, check_measures
from acgl.pipeline.centralities import centralities, uncached_centralities
from acgl.runtime.paths import PathLike
from acgl.trainer.nn.pyg_adapter import CentralityTransform, GraphsInMemory, with_centralities


def attach_centralities(
    dataset: Iterable[Any],
    measures: Sequence[str] = DEFAULT_MEASURES,
    *,
    cache: PathLike | None = None,
    jobs: int | None = None,
) -> GraphsInMemory:
    """Return a PyG dataset as an in-memory dataset whose graphs have a `centrality` of shape [nodes, measures].

    The original is not changed. Its `transform` still runs at every access, after the centralities are attached.

    Args:
        dataset: A PyG dataset, or a list of `Data`.
        measures: The centralities, in the order of the columns.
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
    return GraphsInMemory(
        with_centralities(graphs, partial(centralities, measures=measures, cache=cache, jobs=jobs)), transform
    )


class AddCentralities(CentralityTransform):
    """A PyG transform that gives one graph its `centrality`. For a whole dataset, `attach_centralities` is quicker.

    Args:
        measures: The centralities, in the order of the columns.

    Example:
        >>> import networkx as nx
        >>> from torch_geometric.utils import from_networkx
        >>> graph = from_networkx(nx.path_graph(3))
        >>> acgl.AddCentralities(["degree"])(graph).centrality.tolist()
        [[0.5], [1.0], [0.5]]
    """

    def __init__(self, measures: Sequence[str] = DEFAULT_MEASURES) -> None:
        self.measures = check_measures(measures)
        super().__init__(partial(uncached_centralities, measures=self.measures))

    def __repr__(self) -> str:  # PyG compares this to notice a changed pre_transform
        return f"AddCentralities({', '.join(self.measures)})"
