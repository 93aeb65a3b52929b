"""scikit-learn estimators whose samples are graphs: NetworkX or PyG graphs, or SMILES."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from acgl.api.samples import TakesGraphs, read_samples
from acgl.config.fields import option_names
from acgl.config.read_options import ReadOptions
from acgl.config.settings import CLUSTER_DEFAULTS, Settings, resolve
from acgl.data.columns.leaks import check_leaks, graphs_to_check
from acgl.data.graphset import Fold, GraphSet
from acgl.data.schema import Schema
from acgl.errors import AcglError
from acgl.pipeline.centralities import centralities
from acgl.runtime.paths import PathLike
from acgl.trainer.device import choose_device
from acgl.trainer.evaluation.groups import groups_of
from acgl.trainer.evaluation.splits import with_validation
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.inputs.problem import Problem
from acgl.trainer.models.run_models import RunModels
from acgl.trainer.nn.network import check_attention, check_names
from acgl.trainer.training.fit_fold import fit_blend

Floats = NDArray[np.float64]


# scikit-learn finds the parameters in the signature of __init__, which the dataclass writes.
@dataclass(kw_only=True, repr=False, eq=False)
class _GraphEstimator(TakesGraphs):
    """The parameters are those of `acgl train`. None leaves one as the preset has it."""

    preset: str = "default"
    encoder: str | None = None
    readout: str | None = None
    width: int | None = None
    layers: int | None = None
    heads: int | None = None
    combine: str | None = None
    measures: Sequence[str] | None = None
    samples: int | None = None
    extras: Sequence[str] | None = None
    dropout: float | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    feature: Sequence[str] | None = None
    ignore: Sequence[str] | None = None
    categorical: Sequence[str] | None = None
    random_state: Any = 0
    device: str = "auto"
    n_jobs: int | None = 1
    cache: PathLike | None = None

    def _resolve(self, defaults: dict[str, Any] | None = None) -> tuple[Settings, ReadOptions]:
        known = ("preset", *option_names(Settings), *option_names(ReadOptions))
        options = {name: value for name, value in self.get_params(deep=False).items() if name in known}
        is_seed = isinstance(self.random_state, int | np.integer)
        seed = self.random_state if is_seed else check_random_state(self.random_state).randint(2**31)
        return resolve(options | {"seed": seed}, defaults=defaults)

    def _read(self, X: Any, known: Schema | None, settings: Settings) -> tuple[GraphSet, Floats]:
        check_attention(settings, graphs := read_samples(X, self.read_options_, known, self.n_jobs, self.cache))
        structure, measures = graphs.structure, settings.measures
        return graphs, centralities(structure, measures, settings.samples, cache=self.cache, jobs=self.n_jobs)

    def _fit(self, X: Any, labels: Floats | None, kind: str | None, defaults: dict[str, Any] | None = None) -> None:
        settings, self.read_options_ = self._resolve(defaults)
        check_names(settings, Path.cwd())
        # Read as for prediction, so that labels stored in the graphs are not looked at: only y counts.
        graphs, centrality = self._read(X, None, settings)
        self.schema_ = graphs.schema
        fold, task, metric = Fold(np.arange(len(graphs)), np.arange(0)), None, None
        if labels is not None:
            if len(labels) != len(graphs):
                raise AcglError(f"There are {len(graphs)} graphs but {len(labels)} labels.")
            graphs = replace(graphs, targets=pl.DataFrame(labels.reshape(len(labels), -1), orient="row").fill_nan(None))
            check_leaks(graphs.take(graphs_to_check(graphs.structure)), self.read_options_)
            task = Task.infer(graphs, kind)
            metric = task.choose_metric(graphs, None)
            fold = with_validation(fold, task.strata(task.labels(graphs.targets)), groups_of(graphs), settings)
        problem = Problem(graphs=graphs, centrality=centrality, settings=settings, task=task, metric=metric)
        self.model_ = fit_blend(problem, fold, choose_device(self.device)).blend

    def _prepare(self, X: Any) -> tuple[RunModels, GraphSet, Floats]:
        check_is_fitted(self, "model_")
        ensemble = RunModels([self.model_], choose_device(self.device))
        return ensemble, *self._read(X, self.schema_, ensemble.settings)

    def _outputs(self, X: Any) -> Floats:
        ensemble, graphs, centrality = self._prepare(X)
        return ensemble.outputs(graphs, centrality)[0]


@dataclass(kw_only=True, repr=False, eq=False)
class ACGLClassifier(ClassifierMixin, _GraphEstimator):
    """Predict one class per graph."""

    class_weights: bool = False

    def fit(self, X: Any, y: ArrayLike) -> Self:
        labels = np.asarray(y)
        if (kind := type_of_target(labels)) not in ("binary", "multiclass"):
            raise AcglError(f"y must hold one class per graph, but it is {kind}.")
        self.classes_, numbers = np.unique(labels.ravel(), return_inverse=True)
        self._fit(X, numbers.astype(np.float64), "classification")
        return self

    def predict_proba(self, X: Any) -> Floats:
        return self._outputs(X)[:, 0]

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]


class ACGLRegressor(RegressorMixin, _GraphEstimator):
    """Predict one value per graph, or several. NaN in `y` is a missing label."""

    def fit(self, X: Any, y: ArrayLike) -> Self:
        labels = np.asarray(y, np.float64)
        self.target_shape_ = labels.shape[1:]
        self._fit(X, labels, "regression")
        return self

    def predict(self, X: Any) -> Floats:
        return self._outputs(X).reshape(-1, *self.target_shape_)


@dataclass(kw_only=True, repr=False, eq=False)
class ACGLTransformer(TransformerMixin, _GraphEstimator):
    """Embed graphs with a model trained without labels, by `method`: infograph or graphcl."""

    method: str = "infograph"

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        self._fit(X, None, None, CLUSTER_DEFAULTS)
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        ensemble, graphs, centrality = self._prepare(X)
        return ensemble.embeddings(graphs, centrality)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        check_is_fitted(self, "model_")
        (model,) = RunModels([self.model_], choose_device("cpu")).models
        return np.array([f"embedding_{channel}" for channel in range(model.network.embedding_channels)], object)
