"""Applying a saved run's models to new graphs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from acgl.data.graphset import GraphSet
from acgl.data.schema import Feature, Schema
from acgl.data.structure import Floats
from acgl.errors import AcglError
from acgl.measures import check_versions, column_names
from acgl.runs.layout import FINAL
from acgl.runs.record import Run
from acgl.runtime.plugins import load_for_run
from acgl.trainer.device import torch_threads
from acgl.trainer.evaluation.intervals import Margins
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.inputs.featurizer import count_unseen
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
        self.unseen: Counter[str] = Counter()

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
        return cls([FoldModel.load(run, number, admit) for number in numbers], device, numbers)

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
        prepared = self._prepare(graphs, centrality)
        for model in self.models:
            with torch_threads(model.settings.threads):
                yield model.to(self.device), prepared.loader(model)

    def outputs(self, graphs: GraphSet, centrality: Floats) -> Floats:
        """Return [folds, graphs, targets, width]."""
        if not len(graphs):
            return np.zeros((len(self.folds), 0, len(self.task.targets), self.task.width))
        prepared = self._prepare(graphs, centrality)
        return np.stack([fold.outputs(prepared) for fold in self.folds])

    def _prepare(self, graphs: GraphSet, centrality: Floats) -> Prepared:
        """Prepare graphs for the models, and count the categories that none of them has met."""
        self.unseen.update(count_unseen([fold.first.featurizer for fold in self.folds], graphs))
        return Prepared(graphs, centrality, self.device)

    def predictions(self, graphs: GraphSet, centrality: Floats, margins: Margins | None = None) -> pl.DataFrame:
        """Return the models' mean, their standard deviation if there are several, and the intervals of `margins`."""
        outputs = self.outputs(graphs, centrality)
        table = self.task.table(outputs.mean(0), outputs.std(0) if len(outputs) > 1 else None)
        return table.with_columns(margins.columns(outputs.mean(0))) if margins else table

    def embeddings(self, graphs: GraphSet, centrality: Floats) -> NDArray[np.float32]:
        """Return the embeddings of the one model."""
        (only,) = self.models
        embeddings = np.zeros((len(graphs), only.network.embedding_channels), np.float32)
        for model, loader in self.loaders(graphs, centrality):
            embeddings[:] = model.embeddings(loader)
        return embeddings


def embedding_table(embeddings: NDArray[np.floating]) -> pl.DataFrame:
    """Return embeddings as a table with a column per channel."""
    return pl.DataFrame({f"embedding_{channel}": values for channel, values in enumerate(embeddings.T)})
