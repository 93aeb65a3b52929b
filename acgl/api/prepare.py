"""From data and settings to an experiment that is ready to run."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from acgl.api.precompute import centralities
from acgl.config import Settings
from acgl.console import note
from acgl.data.files import PathLike
from acgl.data.graphs import Fold, GraphSet
from acgl.data.options import ReadOptions
from acgl.data.read import describe, read_graphs
from acgl.errors import AcglError
from acgl.trainer.experiment import Experiment
from acgl.trainer.identity import fingerprint, graph_hashes, twins_across
from acgl.trainer.problem import Problem
from acgl.trainer.splits import make_folds
from acgl.trainer.tasks import Task


@dataclass(eq=False)
class Dataset:
    """Graphs that were read once, with what several experiments on them can share."""

    graphs: GraphSet
    options: ReadOptions
    jobs: int | None
    cache: PathLike | None
    _measures: dict[tuple[str, ...], tuple[NDArray[np.float64], NDArray[np.uint64]]] = field(default_factory=dict)

    @classmethod
    def read(
        cls, data: Any, options: ReadOptions, need_targets: bool, jobs: int | None, cache: PathLike | None
    ) -> Self:
        graphs = read_graphs(data, options, need_targets=need_targets, jobs=jobs, cache=cache)
        for line in (*describe(graphs), *graphs.notes):
            note(line)
        if not len(graphs):
            raise AcglError(f"{graphs.name} holds no graph that could be read.")
        return cls(graphs, options, jobs, cache)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.graphs)

    @cached_property
    def by_scaffold(self) -> GraphSet:
        """The graphs, grouped by their Bemis-Murcko scaffolds."""
        from acgl.data.molecules import scaffolds

        annotations = self.graphs.annotations
        if "smiles" not in annotations.columns:
            hint = " Its own split is --split official." if self.graphs.official_split else ""
            raise AcglError(f"A scaffold split needs SMILES, and {self.graphs.name} has none.{hint}")
        if "group" in annotations.columns:
            raise AcglError("Give either --split scaffold or --group-column, not both.")
        return replace(
            self.graphs,
            annotations=annotations.with_columns(group=scaffolds(annotations["smiles"], self.jobs, self.cache)),
        )

    def plan(self, settings: Settings) -> "Plan":
        """Check that the settings suit the data, and make the folds. This is quick: no centrality is computed."""
        graphs = self.graphs
        if settings.method is None:
            task = Task.infer(graphs, settings.task)
            folds, split = make_folds(self.by_scaffold if settings.split == "scaffold" else graphs, task, settings)
            return Plan(self, settings, folds, split, task, task.choose_metric(graphs, settings.metric))
        classes = Task.classes_of(graphs)
        clusters = settings.clusters or (classes.width if classes else None)
        if clusters is None:
            raise AcglError(f"{graphs.name} has no single column of classes to count. Say how many with --clusters.")
        if clusters > len(graphs):
            raise AcglError(f"Cannot make {clusters} clusters of {len(graphs)} graphs. Lower --clusters.")
        everything = np.arange(len(graphs))
        return Plan(self, replace(settings, clusters=clusters), [Fold(everything, everything)], "all graphs")

    def measured(self, measures: tuple[str, ...]) -> tuple[NDArray[np.float64], NDArray[np.uint64]]:
        """Return the centralities and the graphs' hashes."""
        if measures not in self._measures:
            values = centralities(self.graphs.structure, measures, cache=self.cache, jobs=self.jobs)
            self._measures[measures] = values, graph_hashes(self.graphs, values)
        return self._measures[measures]

    def release(self) -> None:
        self._measures.clear()


@dataclass(frozen=True, eq=False)
class Plan:
    dataset: Dataset
    settings: Settings
    folds: list[Fold]
    split: str
    task: Task | None = None
    metric: str | None = None

    def experiment(self, folder: Path) -> Experiment:
        dataset = self.dataset
        centrality, hashes = dataset.measured(self.settings.measures)
        about = {
            "split": self.split,
            "graphs": len(dataset.graphs),
            "rejected": dataset.graphs.rejected.height,
            "twins": twins_across(hashes, self.folds) if self.task else None,
            "fingerprint": dataset.fingerprint,
            "read_options": asdict(dataset.options),
        }
        problem = Problem(
            graphs=dataset.graphs, centrality=centrality, settings=self.settings, task=self.task, metric=self.metric
        )
        return Experiment(problem=problem, folds=self.folds, folder=folder, about=about)
