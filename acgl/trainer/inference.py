"""A saved run's models on new graphs."""

from collections import Counter
from collections.abc import Iterator
from typing import Self

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from acgl.data.graphs import GraphSet
from acgl.data.options import ReadOptions
from acgl.data.runs import Run, fold_folder
from acgl.errors import AcglError
from acgl.measures import MEASURE_VERSIONS
from acgl.trainer.device import torch_threads
from acgl.trainer.features import count_unseen
from acgl.trainer.loader import Loader
from acgl.trainer.model import Model
from acgl.trainer.tasks import Task

Floats = NDArray[np.float64]


class Ensemble:
    """Models that were trained alike, such as those of a run's folds."""

    def __init__(self, models: list[Model], device: torch.device) -> None:
        self.models, self.device = models, device
        self.measures = models[0].settings.measures
        self.unseen: Counter[str] = Counter()

    @classmethod
    def of_run(cls, run: Run, fold: int | None, device: torch.device) -> Self:
        """Load one fold's model, or all."""
        count = len(run.scores)
        if fold is not None and not 0 <= fold < count:
            raise AcglError(f"{run.path} has no fold {fold}: its folds are numbered 0 to {count - 1}.")
        for name, version in run.record["measure_versions"].items():
            if MEASURE_VERSIONS.get(name) != version:
                raise AcglError(
                    f"{run.path} was trained on version {version} of the measure {name}, which this acgl does not "
                    "compute. Use the release that trained it, or train again."
                )
        folds = range(count) if fold is None else [fold]
        return cls([Model.load(fold_folder(run.path, number)) for number in folds], device)

    @property
    def task(self) -> Task:
        if self.models[0].task is None:
            raise AcglError("This model was trained without labels, so it predicts nothing. Use acgl embed.")
        return self.models[0].task

    def read_options(self, options: ReadOptions) -> ReadOptions:
        """Return the options that read new data as the training data was read."""
        return options.for_prediction(self.models[0].featurizer.categorical)

    def loaders(self, graphs: GraphSet, centrality: Floats) -> Iterator[tuple[Model, Loader]]:
        """Yield each model with the graphs as it reads them, and count the categories that no model has met."""
        if not len(graphs):
            return
        derived = self.models[0].featurizer.derive(graphs, centrality)
        self.unseen.update(count_unseen([model.featurizer for model in self.models], graphs))
        for model in self.models:
            with torch_threads(model.settings.threads):
                yield model.to(self.device), Loader(model.featurizer.encode(derived), self.device)

    def outputs(self, graphs: GraphSet, centrality: Floats) -> Floats:
        """Return [models, graphs, targets, width]."""
        outputs = np.zeros((len(self.models), len(graphs), len(self.task.targets), self.task.width))
        for place, (model, loader) in enumerate(self.loaders(graphs, centrality)):
            outputs[place] = model.outputs(loader)
        return outputs

    def predictions(self, graphs: GraphSet, centrality: Floats) -> pl.DataFrame:
        """Return the models' mean and, if there are several, their standard deviation."""
        outputs = self.outputs(graphs, centrality)
        return self.task.table(outputs.mean(0), outputs.std(0) if len(outputs) > 1 else None)

    def embeddings(self, graphs: GraphSet, centrality: Floats) -> NDArray[np.float32]:
        """Return the embeddings of the one model."""
        (only,) = self.models
        embeddings = np.zeros((len(graphs), only.network.embedding_channels), np.float32)
        for model, loader in self.loaders(graphs, centrality):
            embeddings[:] = model.embeddings(loader)
        return embeddings


def embedding_table(embeddings: NDArray[np.floating]) -> pl.DataFrame:
    return pl.DataFrame({f"embedding_{channel}": values for channel, values in enumerate(embeddings.T)})
