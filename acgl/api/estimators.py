"""scikit-learn estimators that take a list of NetworkX graphs, PyG graphs or SMILES as `X`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from acgl.config.commands import CACHE, CENTRALITY_OPTIONS, DEVICE, PRESET, settings_for
from acgl.config.fields import Option, Topic, Use, option_names, options_of
from acgl.config.read_options import ReadOptions
from acgl.config.settings import CLUSTER_DEFAULTS, Settings, resolve
from acgl.config.signatures import document
from acgl.data.columns.leaks import check_leaks, graphs_to_check
from acgl.data.graphset import Fold, GraphSet
from acgl.data.read import Purpose, read_graphs
from acgl.data.schema import Schema
from acgl.data.structure import Floats
from acgl.errors import AcglError
from acgl.measures import check_measures
from acgl.pipeline.centralities import centralities
from acgl.runtime.paths import PathLike
from acgl.runtime.processes import refusing_forks
from acgl.trainer.device import choose_device
from acgl.trainer.evaluation.groups import groups_of
from acgl.trainer.evaluation.positive import class_named
from acgl.trainer.evaluation.splits import with_validation
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.inputs.problem import Problem
from acgl.trainer.models.run_models import RunModels
from acgl.trainer.nn.network import check_attention, check_names
from acgl.trainer.training.fit_fold import fit_blend
from acgl.trainer.trees.profile import Profile

Estimator = TypeVar("Estimator", bound=type)

_N_JOBS = Option("n_jobs", int | None, 1, "The most cores for parsing and centralities. None is all.", Topic.RUNNING)
_RANDOM_STATE = Option("random_state", Any, 0, "The seed, a NumPy RandomState, or None.", Topic.TRAINING)


def _with_parameters(options: Sequence[Option], unset: Sequence[Option] = ()) -> Callable[[Estimator], Estimator]:
    """Make options the parameters of an estimator. Those in `unset` default to None, which leaves them to the preset.

    scikit-learn finds the parameters in the signature of `__init__`, which the dataclass writes.
    """

    def decorate(estimator: Estimator) -> Estimator:
        parameters = [*options, *(replace(option, default=None, accepts=option.annotation | None) for option in unset)]
        estimator.__annotations__ = {option.name: option.annotation for option in parameters}
        for option in parameters:
            if option.name not in vars(estimator):
                setattr(estimator, option.name, option.default)
        dataclass(estimator, kw_only=True, repr=False, eq=False)
        return document(estimator, [*options, *unset])

    return decorate


def _with_training_parameters(use: Use) -> Callable[[Estimator], Estimator]:
    """Give an estimator every setting and reading option that applies to it."""
    unset = [*settings_for(use), *options_of(ReadOptions, use)]
    return _with_parameters([PRESET, _RANDOM_STATE, DEVICE, _N_JOBS, CACHE], unset)


class _GraphEstimator(BaseEstimator):
    """What all estimators share: reading `X` and computing its centralities."""

    n_jobs: int | None
    cache: PathLike | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _parameters(self, names: Sequence[str]) -> dict[str, Any]:
        return {name: value for name, value in self.get_params(deep=False).items() if name in names}

    @refusing_forks
    def _read(self, X: Any, options: ReadOptions, known: Schema | None) -> GraphSet:
        """Read as for prediction, so that labels stored in the graphs are not looked at: only `y` counts."""
        data = X.ravel().tolist() if isinstance(X, np.ndarray) and X.ndim < 3 else X
        graphs = read_graphs(data, options, Purpose.FEATURES, known=known, jobs=self.n_jobs, cache=self.cache)
        if graphs.rejected.height:  # an array has no room for an error
            row, _, error = graphs.rejected.row(0)
            others = graphs.rejected.height - 1
            raise AcglError(f"Item {row} cannot be read: {error}. Remove it and the {others} like it.")
        return graphs

    def _centralities(self, graphs: GraphSet, measures: Sequence[str], samples: int | None) -> Floats:
        return centralities(
            graphs.structure, graphs.schema.edges.measures(measures), samples, cache=self.cache, jobs=self.n_jobs
        )


class _ModelEstimator(_GraphEstimator):
    """An estimator that trains one of acgl's models on all the graphs given."""

    random_state: Any
    device: str

    def _settle(self, defaults: dict[str, Any] | None = None) -> Settings:
        """Check the parameters, keep the reading options, and return the settings."""
        options = self._parameters(["preset", *option_names(Settings), *option_names(ReadOptions)])
        is_seed = isinstance(self.random_state, int | np.integer)
        seed = self.random_state if is_seed else check_random_state(self.random_state).randint(2**31)
        settings, self.read_options_ = resolve(options | {"seed": seed}, defaults=defaults)
        check_names(settings, Path.cwd())
        if settings.patience is not None and not settings.validation:
            raise AcglError("patience needs validation graphs. Hold some out, as with validation=0.1.")
        return settings

    def _inputs(self, X: Any, known: Schema | None, settings: Settings) -> tuple[GraphSet, Floats]:
        graphs = self._read(X, self.read_options_, known)
        check_attention(settings, graphs)
        return graphs, self._centralities(graphs, settings.measures, settings.samples)

    def _fit(self, X: Any, settings: Settings, labels: Floats | None = None, kind: str | None = None) -> Self:
        graphs, centrality = self._inputs(X, None, settings)
        self.schema_ = graphs.schema
        settings = replace(settings, measures=graphs.schema.edges.measures(settings.measures))
        fold = Fold(np.arange(len(graphs)), np.arange(0))
        task = metric = None
        if labels is not None:
            if len(labels) != len(graphs):
                raise AcglError(f"There are {len(graphs)} graphs but {len(labels)} labels.")
            graphs = replace(graphs, targets=pl.DataFrame(labels.reshape(len(labels), -1), orient="row").fill_nan(None))
            check_leaks(graphs.take(graphs_to_check(graphs.structure)), self.read_options_)
            task = Task.infer(graphs, kind)
            metric = task.choose_metric(graphs, settings.metric)
            fold = with_validation(fold, task.strata(task.labels(graphs.targets)), groups_of(graphs), settings)
        problem = Problem(graphs=graphs, centrality=centrality, settings=settings, task=task, metric=metric)
        self.model_ = fit_blend(problem, fold, choose_device(self.device)).blend
        return self

    def _models(self, device: str) -> RunModels:
        check_is_fitted(self, "model_")
        return RunModels([self.model_], choose_device(device))

    def _outputs(self, X: Any) -> Floats:
        models = self._models(self.device)
        return models.outputs(*self._inputs(X, self.schema_, models.settings))[0]


@_with_training_parameters(Use.CLASSIFIER)
class ACGLClassifier(ClassifierMixin, _ModelEstimator):
    """A scikit-learn classifier that predicts one class per graph.

    A parameter that is None is as the preset has it. `fit` trains one model, so `metric` only chooses the
    epoch, where `validation` holds graphs out.

    Example:
        >>> import networkx as nx
        >>> graphs = [nx.path_graph(4), nx.cycle_graph(4), nx.path_graph(5), nx.cycle_graph(5)]
        >>> model = acgl.ACGLClassifier(epochs=1, width=8).fit(graphs, ["path", "ring", "path", "ring"])
        >>> model.predict_proba(graphs).shape
        (4, 2)
    """

    class_weights = False

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Train on the graphs in `X` and their classes in `y`."""
        labels = np.asarray(y)
        if (kind := type_of_target(labels)) not in ("binary", "multiclass"):
            raise AcglError(f"y must hold one class per graph, but it is {kind}.")
        self.classes_, numbers = np.unique(labels.ravel(), return_inverse=True)
        settings = self._settle()
        # The model's number for each class. Of two classes, it takes number 1 as the hit.
        self.class_numbers_ = np.arange(len(self.classes_))
        if settings.positive is not None:
            classes = self.classes_.tolist()
            positive = class_named(settings.positive, classes)
            if positive is None or len(classes) != 2:
                raise AcglError(f"positive must be one of two classes, but it is {settings.positive!r} of {classes}.")
            self.class_numbers_ = (self.classes_ == positive).astype(np.int64)
        return self._fit(X, settings, self.class_numbers_[numbers].astype(np.float64), "classification")

    def predict_proba(self, X: Any) -> Floats:
        """Return the probabilities as [graphs, classes], in the order of `classes_`."""
        return self._outputs(X)[:, 0, self.class_numbers_]

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each graph's most probable class."""
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]


@_with_training_parameters(Use.REGRESSOR)
class ACGLRegressor(RegressorMixin, _ModelEstimator):
    """A scikit-learn regressor that predicts one value per graph, or several.

    A parameter that is None is as the preset has it. `fit` trains one model, so `metric` only chooses the
    epoch, where `validation` holds graphs out.

    Example:
        >>> import networkx as nx
        >>> graphs = [nx.path_graph(size) for size in range(3, 7)]
        >>> acgl.ACGLRegressor(epochs=1, width=8).fit(graphs, [0.5, 0.9, 1.6, 2.0]).predict(graphs).shape
        (4,)
    """

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Train on the graphs in `X` and their values in `y`, where NaN is a missing label."""
        labels = np.asarray(y, np.float64)
        self.target_shape_ = labels.shape[1:]
        return self._fit(X, self._settle(), labels, "regression")

    def predict(self, X: Any) -> Floats:
        """Return the predicted values, with as many columns as `y` had."""
        return self._outputs(X).reshape(-1, *self.target_shape_)


@_with_training_parameters(Use.TRANSFORMER)
class ACGLTransformer(TransformerMixin, _ModelEstimator):
    """A scikit-learn transformer that embeds graphs with a model trained without labels.

    A parameter that is None is as the preset has it. The defaults are those of `cluster`.

    Example:
        >>> import networkx as nx
        >>> graphs = [nx.path_graph(size) for size in range(3, 7)]
        >>> len(acgl.ACGLTransformer(epochs=1, width=8).fit_transform(graphs))
        4
    """

    method = CLUSTER_DEFAULTS["method"]

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Train on the graphs in `X`. `y` is ignored."""
        return self._fit(X, self._settle(CLUSTER_DEFAULTS))

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Return the embeddings as [graphs, channels]."""
        models = self._models(self.device)
        return models.embeddings(*self._inputs(X, self.schema_, models.settings))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Return the names of the columns that `transform` gives."""
        (model,) = self._models("cpu").models
        return np.array([f"embedding_{channel}" for channel in range(model.network.embedding_channels)], object)


@_with_parameters([*CENTRALITY_OPTIONS, *options_of(ReadOptions, Use.TRANSFORMER), _N_JOBS, CACHE])
class ProfileTransformer(TransformerMixin, _GraphEstimator):
    """A scikit-learn transformer that turns graphs into their centrality profiles, for a model of your own.

    Example:
        >>> import networkx as nx
        >>> graphs = [nx.path_graph(size) for size in range(3, 7)]
        >>> len(acgl.ProfileTransformer(measures=["degree"]).fit_transform(graphs))
        4
    """

    measures: Sequence[str]
    samples: int | None

    def _inputs(self, X: Any, known: Schema | None, measures: Sequence[str]) -> tuple[GraphSet, Floats]:
        graphs = self._read(X, ReadOptions(**self._parameters(option_names(ReadOptions))), known)
        return graphs, self._centralities(graphs, measures, self.samples)

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Choose the profile's columns from the graphs in `X`. `y` is ignored."""
        measures = check_measures(self.measures)
        graphs, centrality = self._inputs(X, None, measures)
        self.schema_ = graphs.schema
        self.profile_, statistics = Profile.fit(graphs, centrality, graphs.schema.edges.measures(measures))
        self.names_ = np.array(self.profile_.names(statistics), object)
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Return the profiles as [graphs, columns]."""
        check_is_fitted(self, "profile_")
        fitted = self.profile_
        return fitted.matrix(fitted.statistics(*self._inputs(X, self.schema_, fitted.measures))).toarray()

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Return the names of the columns that `transform` gives."""
        check_is_fitted(self, "profile_")
        return self.names_
