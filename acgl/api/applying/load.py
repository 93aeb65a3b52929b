"""The `load` workflow, which keeps a run's models in memory to answer many small calls."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from acgl.api.applying.explain import SAMPLE_SIZE, explain_with
from acgl.api.applying.opened import SPELLED_AS_SMILES, OpenedRun
from acgl.api.applying.predict import Keep, embedding, whole_table
from acgl.config.commands import CONFIDENCE
from acgl.data.parsing.raw_table import listing
from acgl.reporting.explanation import Explanation
from acgl.runs.record import Run
from acgl.runtime.console import quiet
from acgl.runtime.paths import PathLike
from acgl.runtime.processes import refusing_forks

_FILE_EXTENSION = re.compile(r"\.([a-z]{2,}|[A-Z]{3,})$")


def load(run: PathLike | Run, *, fold: int | None = None, allow_import: bool = False, device: str = "cpu") -> "Model":
    """Load a run's models into memory, to predict, embed and explain in milliseconds.

    Args:
        run: A finished run, or its folder. The model does not need the folder afterwards.
        fold: Use this fold's model alone. By default it is a refitted run's final model, or else all folds' models.
        allow_import: Import the classes and measures that the run names as `module:name`, which runs their code.
        device: `cpu`, `cuda`, `cuda:N` or `auto`.

    Example:
        >>> import networkx as nx
        >>> graphs = [nx.cycle_graph(size) for size in range(4, 10)] + [nx.path_graph(size) for size in range(4, 10)]
        >>> for graph in graphs:
        ...     graph.graph["y"] = "path" if nx.is_tree(graph) else "ring"
        >>> model = acgl.load(acgl.train(graphs, folds=2, epochs=1, width=8, jobs=1))
        >>> model.predict(nx.cycle_graph(12)).select("graph_id", "prediction").shape
        (1, 2)
    """
    run = Run.open(run)
    opened = replace(OpenedRun.of(run, fold, allow_import, device, jobs=1), is_loaded=True)
    if opened.trained.first.task is not None:
        opened.trained.note_answers(CONFIDENCE)
    return Model(opened, run.record["dataset"])


class Model:
    """A run's models in memory, as `load` returns them.

    Its methods give what the functions of the same names give, but they write no file, use no cache and print nothing.
    Threads may share it, and it can be pickled.

    `data` is one graph or many, in any form that acgl reads: a SMILES, an RDKit molecule, a NetworkX or PyG graph, a
    matrix, a list or generator of those, a data frame, or a path. To a model of molecules, one text is a SMILES
    unless it ends in a file's extension. The methods also take the reading options, such as `smiles_column`.

    Example:
        >>> model = acgl.load(acgl.train("demo", folds=2, epochs=1, width=8, jobs=1))
        >>> isinstance(model, acgl.Model), model.embed("demo").height
        (True, 300)
    """

    def __init__(self, opened: OpenedRun, dataset: str) -> None:
        self._opened = opened
        self._dataset = dataset

    def __repr__(self) -> str:
        trained = self._opened.trained
        task = trained.first.task
        purpose = f"predicts {listing(task.targets, 3)} ({task.kind})" if task else "embeds"
        return f"<acgl.Model of {self._dataset}: {purpose} with {trained.describe()}, on {trained.device}>"

    @refusing_forks
    def predict(self, data: Any, *, keep: Keep = (), confidence: float = CONFIDENCE, **options: Any) -> pl.DataFrame:
        """Return a row per graph, in input order. A graph that cannot be read gets only its `error`.

        Args:
            data: One graph or many.
            keep: The names or patterns of input columns to put beside the predictions.
            confidence: How often an interval or set of classes should hold the truth.
        """
        opened = self._opened.reading_with(options)
        compute = partial(opened.trained.predictions, confidence=confidence)
        with quiet():
            return whole_table(opened, compute, self._graphs(data), keep)

    @refusing_forks
    def embed(self, data: Any, *, keep: Keep = (), **options: Any) -> pl.DataFrame:
        """Return a vector per graph, in input order. Of several folds' models, the first makes them.

        Args:
            data: One graph or many.
            keep: The names or patterns of input columns to put beside the vectors.
        """
        opened = self._opened.reading_with(options)
        with quiet():
            return whole_table(opened, embedding(opened.trained), self._graphs(data), keep)

    @refusing_forks
    def explain(
        self,
        data: Any,
        *,
        graph: str | int | Sequence[str | int] = (),
        target: str | None = None,
        limit: int = SAMPLE_SIZE,
        **options: Any,
    ) -> Explanation:
        """Explain which nodes and which centralities the predictions rest on.

        Args:
            data: One graph or many.
            graph: The ids of the graphs to explain. By default a sample.
            target: Which of several targets to explain. The first by default.
            limit: The most graphs in the sample.
        """
        with quiet():
            opened = self._opened.reading_with(options)
            return explain_with(opened, self._graphs(data), graph=graph, target=target, limit=limit)

    def _graphs(self, data: Any) -> Any:
        """For a model of molecules, take one text as a SMILES, valid or not, unless it ends like a file's name."""
        if not self._opened.of_molecules or not isinstance(data, str):
            return data
        return data if _FILE_EXTENSION.search(data) and not SPELLED_AS_SMILES.fullmatch(data) else [data]
