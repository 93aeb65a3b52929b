"""A trained forest with all that it needs to predict, and how it is saved and loaded."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy

from acgl.config.settings import Settings
from acgl.data.structure import Floats
from acgl.runs import layout
from acgl.runs.record import loading_model
from acgl.trainer.evaluation.metrics import trivial_outputs
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.inputs.featurizer import Featurizer
from acgl.trainer.inputs.problem import Problem
from acgl.trainer.trees.counts import GraphStatistics
from acgl.trainer.trees.forest import Forest
from acgl.trainer.trees.profile import Profile


@dataclass(frozen=True)
class TreeModel:
    """The model without a network: a forest that predicts from each graph's profile."""

    settings: Settings
    task: Task
    profile: Profile
    typical: Floats
    """The class shares or mean of the training labels, which answer where no leaf knows a target."""
    forest: Forest

    @classmethod
    def fit(cls, problem: Problem, seed: int) -> Self:
        """Learn from all graphs of a problem that is in memory."""
        task = problem.task
        assert task is not None and isinstance(problem.centrality, np.ndarray)
        profile, statistics = Profile.fit(problem.graphs, problem.centrality, problem.settings.measures)
        matrix = profile.matrix(statistics, unitless=True)
        weights = problem.weights(np.arange(len(problem.graphs)))
        labels = problem.labels
        typical = trivial_outputs(task, labels)

        def grow(labels: Floats, weights: Floats) -> Forest:
            return Forest.fit(matrix, task, labels, weights, problem.sample_weights, problem.settings.threads, seed)

        if (bounds := problem.bounds) is not None:
            # Trees need values. A bound takes the one that the exact labels suggest, if that is on its right side.
            first = grow(np.where(bounds == 0, labels, np.nan), weights * (bounds == 0))
            suggested = first.outputs(matrix, task, typical)[..., 0]
            labels = np.where((suggested - labels) * bounds > 0, suggested, labels)
        return cls(problem.settings, task, profile, typical, grow(labels, weights))

    @property
    def featurizer(self) -> Featurizer:
        return self.profile.featurizer

    def outputs(self, statistics: GraphStatistics) -> Floats:
        """Return the predictions as [graphs, targets, width]."""
        return self.forest.outputs(self.profile.matrix(statistics, unitless=True), self.task, self.typical)

    def save(self, folder: Path) -> None:
        description = {name: asdict(getattr(self, name)) for name in ("settings", "task", "profile")}
        (folder / layout.MODEL).write_text(json.dumps(description), encoding="utf-8")
        arrays = self.forest.arrays() | {"typical": np.ascontiguousarray(self.typical)}
        (folder / layout.TREE_ARRAYS).write_bytes(safetensors.numpy.save(arrays))

    @classmethod
    def load(cls, folder: Path) -> Self:
        with loading_model(folder):
            saved = json.loads((folder / layout.MODEL).read_bytes())
            arrays = safetensors.numpy.load_file(folder / layout.TREE_ARRAYS)
            task = Task(**saved["task"])
            profile = Profile.from_json(saved["profile"])
            forest = Forest.of_arrays(arrays, task, profile.width)
            return cls(Settings(**saved["settings"]), task, profile, arrays["typical"], forest)
