"""Applying a saved run's models to new graphs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from statistics import fmean
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from acgl.config.commands import CONFIDENCE
from acgl.data.frames import matrix_frame
from acgl.data.graphset import GraphSet
from acgl.data.parsing.raw_table import listing
from acgl.data.schema import Feature, Schema
from acgl.data.structure import Floats
from acgl.errors import AcglError
from acgl.measures import check_versions, column_names
from acgl.runs.layout import FINAL
from acgl.runs.record import Run
from acgl.runtime.console import note
from acgl.runtime.plugins import load_for_run
from acgl.trainer.device import torch_threads
from acgl.trainer.evaluation.metrics import Answers
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.evaluation.thresholds import tilted
from acgl.trainer.held_out.summary import HeldOut, reweighted
from acgl.trainer.inputs.loader import Loader
from acgl.trainer.models.fold_model import FoldModel
from acgl.trainer.models.network_model import NetworkModel
from acgl.trainer.models.prepared import Prepared
from acgl.trainer.nn.network import is_module_class


class RunModels:
    """The models of a run's folds, or of some of them, which predict and embed together."""

    def __init__(self, folds: list[FoldModel], device: torch.device, numbers: Sequence[int] = (0,)) -> None:
        self.numbers = numbers
        self.folds = folds
        self.device = device
        self.first = folds[0].first
        self.settings = self.first.settings
        self.measures = column_names(self.settings.measures)
        rare = dict.fromkeys(target for fold in folds for target in fold.thresholds)
        self.thresholds = {target: fmean(fold.thresholds.get(target, 0.5) for fold in folds) for target in rare}
        self.held_out = HeldOut({}, {})

    @classmethod
    def of_run(cls, run: Run, fold: int | None, device: torch.device, allow_import: bool = False) -> Self:
        """Load one fold's model. Without `fold`, load the final model of a refitted run, and otherwise all folds'."""
        count = len(run.scores)
        if fold is not None and not 0 <= fold < count:
            raise AcglError(f"{run.path} has no fold {fold}: its folds are numbered 0 to {count - 1}.")
        check_versions(run.record["measure_versions"], run.path, allow_import)
        run.verify_record()

        @cache
        def admit(name: str) -> None:
            load_for_run(name, run.path, (run.provenance.plugins or {}).get(name), allow_import, is_module_class)

        numbers = [fold] if fold is not None else [FINAL] if run.is_refitted else range(count)
        models = cls([FoldModel.load(run, number, admit) for number in numbers], device, numbers)
        # A run before format 3 goes on predicting as it always has.
        if (task := models.first.task) is not None and run.record["format_version"] >= 3:
            models.held_out = HeldOut.of_run(run, task, reweighted(task, models.settings, models.thresholds))
            if fold is not None:  # it answers as it was scored, which owes nothing to its test labels
                models.held_out = replace(models.held_out, calibrations={})
        return models

    @classmethod
    def of_networks(cls, models: list[NetworkModel], device: torch.device) -> Self:
        """Wrap networks as models of one member each."""
        return cls([FoldModel({"network": model}, {"network": 1.0}) for model in models], device)

    def describe(self) -> str:
        """Say which of the run's models these are."""
        if len(self.folds) > 1:
            return f"the mean of {len(self.folds)} folds' models"
        return "the model trained on all graphs" if FINAL in self.numbers else f"the model of fold {self.numbers[0]}"

    @property
    def models(self) -> list[NetworkModel]:
        """Each fold's main network."""
        networks = [fold.first for fold in self.folds if isinstance(fold.first, NetworkModel)]
        if not networks:
            raise AcglError("This run has only trees, and embed and explain need a network. Train without them.")
        return networks

    @property
    def task(self) -> Task:
        """What the models predict. A run without labels raises an `AcglError`."""
        if self.first.task is None:
            raise AcglError("This model was trained without labels, so it predicts nothing. Use acgl embed.")
        return self.first.task

    def schema(self, saved: dict[str, Any] | None) -> Schema:
        """Return how the training data was read, given what the run's record says of that."""
        if saved is not None:
            return Schema.from_json(saved)
        featurizer = self.first.featurizer
        # Runs before format 3 have no schema, but their models know the columns and their kinds.
        features = {
            level: {name: Feature(name in featurizer.encoders[level].vocabularies) for name in names}
            for level, names in featurizer.own_columns.items()
        }
        return Schema(features, as_listed=True)

    def loaders(self, graphs: GraphSet, centrality: Floats) -> Iterator[tuple[NetworkModel, Loader]]:
        """Yield each fold's main network with the graphs as it reads them."""
        if not len(graphs):
            return
        prepared = Prepared(graphs, centrality, self.device)
        for model in self.models:
            with torch_threads(model.settings.threads):
                yield model.on(self.device), prepared.loader(model)

    def outputs(self, graphs: GraphSet, centrality: Floats) -> Floats:
        """Return [folds, graphs, targets, width]."""
        if not len(graphs):
            return np.zeros((len(self.folds), 0, len(self.task.targets), self.task.width))
        prepared = Prepared(graphs, centrality, self.device)
        return np.stack([fold.outputs(prepared) for fold in self.folds])

    def predictions(self, graphs: GraphSet, centrality: Floats, confidence: float = CONFIDENCE) -> pl.DataFrame:
        """Return the models' mean, their spread if there are several, and what the held-out graphs say of each row."""
        held_out = self.held_out
        by_fold = self.outputs(graphs, centrality)
        outputs = held_out.combined(by_fold)
        deciding = tilted(self.task, outputs, self.thresholds)
        spread = by_fold.std(0) if len(by_fold) > 1 else None
        columns = self.task.columns(held_out.calibrated(outputs), deciding, spread)
        columns += held_out.margins(self.task, confidence).columns(outputs, deciding)
        return pl.DataFrame(columns + (held_out.familiarity.columns(graphs) if held_out.familiarity else []))

    def judge(self, answers: Answers, confidence: float) -> tuple[Answers, float | None]:
        """Return the answers ready to be scored, and the share of their labels that lie in their interval or set."""
        deciding = tilted(self.task, answers.outputs, self.thresholds)
        by_target = self.held_out.margins(self.task, confidence).covered(answers, deciding)
        covered = [holds for of_target in by_target.values() for holds in of_target]
        return answers._replace(outputs=deciding), fmean(covered) if covered else None

    def note_answers(self, confidence: float) -> None:
        """Tell the user which targets get no intervals, and which classes are predicted below even odds."""
        if reason := self.held_out.why_no_intervals(self.task, confidence):
            note(reason)
        levels = [self.thresholds.get(target, 0.5) for target in self.task.targets]
        at_threshold = np.zeros((1, len(levels), max(2, self.task.width)))
        at_threshold[0, :, :2] = np.stack([np.subtract(1, levels), levels], axis=1)
        shown = dict(zip(self.task.targets, self.held_out.calibrated(at_threshold)[0, :, 1], strict=True))
        rules = [
            f"{target} is {self.task.positives[target]!r} above {shown[target]:.3g}"
            for target in reweighted(self.task, self.settings, self.thresholds)
        ]
        if rules:
            kind = "calibrated" if self.held_out.calibrations else "raw"
            note(f"To find the rarer class, the {kind} probability is not cut at 0.5: {listing(rules, 4)}.")

    def embeddings(self, graphs: GraphSet, centrality: Floats) -> NDArray[np.float32]:
        """Return the embeddings of the one model."""
        (only,) = self.models
        embeddings = np.zeros((len(graphs), only.network.embedding_channels), np.float32)
        for model, loader in self.loaders(graphs, centrality):
            embeddings[:] = model.embeddings(loader)
        return embeddings


def embedding_table(embeddings: NDArray[np.floating]) -> pl.DataFrame:
    """Return embeddings as a table with a column per channel."""
    return matrix_frame(embeddings, [f"embedding_{channel}" for channel in range(embeddings.shape[1])])
