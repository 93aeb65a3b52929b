"""scikit-learn estimators that take a list of NetworkX graphs, PyG graphs or SMILES as `X`."""

import secrets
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

from acgl.api.applying.explain import SAMPLE_SIZE, explain_with
from acgl.api.applying.opened import OpenedRun
from acgl.api.prepare import Dataset, Plan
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
from acgl.reporting.explanation import Explanation
from acgl.runs.publish import check_destination, new_fold, new_run
from acgl.runs.record import Run
from acgl.runtime.paths import PathLike
from acgl.runtime.processes import refusing_forks
from acgl.trainer.device import choose_device
from acgl.trainer.evaluation.splits import final_fold
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.models.network_model import NetworkModel
from acgl.trainer.models.run_models import RunModels
from acgl.trainer.nn.network import check_attention, check_names
from acgl.trainer.training.finish import describe_run
from acgl.trainer.training.run_folds import Experiment, FoldResult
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


def _as_list(X: Any) -> Any:
    """Unpack the array that scikit-learn's splitters make of SMILES or graphs. A stack of matrices stays one."""
    return X.ravel().tolist() if isinstance(X, np.ndarray) and X.ndim < 3 else X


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
        graphs = read_graphs(_as_list(X), options, Purpose.FEATURES, known=known, jobs=self.n_jobs, cache=self.cache)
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

    def _train(self, graphs: GraphSet, settings: Settings, task: Task | None = None) -> tuple[Experiment, FoldResult]:
        """Train `model_` on all the graphs, as a run of one fold without test graphs would."""
        check_attention(settings, graphs)
        self.schema_ = graphs.schema
        settings = replace(settings, measures=graphs.schema.edges.measures(settings.measures))
        fold = final_fold(graphs, task, settings) if task else Fold(np.arange(len(graphs)), np.arange(0))
        metric = task.choose_metric(graphs, settings.metric) if task else None
        dataset = Dataset(graphs, None, self.read_options_, self.n_jobs, self.cache)
        plan = Plan(dataset, graphs, settings, check_names(settings, Path.cwd()), [fold], "all graphs", task, metric)
        experiment = plan.experiment(Path())
        result, self.model_ = FoldResult.train(experiment.problem, fold, choose_device(self.device), 0)
        return experiment, result

    def _models(self, device: str) -> RunModels:
        check_is_fitted(self, "model_")
        return RunModels([self.model_], choose_device(device))

    def __getstate__(self) -> dict[str, Any]:
        """Move the networks to the CPU first, so that the pickle opens on any machine."""
        for member in self.model_.members.values() if hasattr(self, "model_") else ():
            if isinstance(member, NetworkModel):
                member.cpu()
        return super().__getstate__()


class _Predictor(_ModelEstimator):
    """An estimator that learns from labels, and so can be explained and saved as a run."""

    def _fit(self, X: Any, targets: pl.DataFrame, sample_weight: ArrayLike | None, kind: str) -> Self:
        settings = self._settle()
        graphs = self._read(X, self.read_options_, None)
        if targets.height != len(graphs):
            raise AcglError(f"There are {len(graphs)} graphs but {targets.height} labels.")
        graphs = replace(graphs, targets=targets)
        if sample_weight is not None:
            weights = np.asarray(sample_weight, np.float64)
            if (
                weights.shape != (len(graphs),)
                or not (np.isfinite(weights) & (weights >= 0)).all()
                or not weights.any()
            ):
                raise AcglError(f"sample_weight must hold {len(graphs)} numbers: none negative, and not all 0.")
            graphs = replace(
                graphs, annotations=pl.DataFrame([pl.Series("sample_weight", weights), *graphs.annotations])
            )
        check_leaks(graphs.take(graphs_to_check(graphs.structure)), self.read_options_)
        experiment, result = self._train(graphs, settings, Task.infer(graphs, kind, settings.positive))
        # scikit-learn expects the most probable class, and has its own tools for other thresholds.
        self.model_ = replace(self.model_, thresholds={})
        self.contents_ = describe_run(experiment, {0: replace(result, record=result.record | {"thresholds": {}})})
        return self

    def _outputs(self, X: Any) -> Floats:
        models = self._models(self.device)
        return models.outputs(*self._inputs(X, self.schema_, models.settings))[0]

    def save(self, out: PathLike, overwrite: bool = False) -> Run:
        """Save the fitted model as a run, for `load`, `predict`, `evaluate`, `embed` and `explain`.

        No graphs were held out, so the run has no score and no intervals.

        Args:
            out: The run's folder.
            overwrite: Replace an earlier run there.
        """
        check_is_fitted(self, "model_")
        check_destination(out, overwrite)
        with new_run(out, overwrite, "", secrets.token_hex(6)) as (scratch, publish):
            with new_fold(scratch, 0) as fold:
                self.model_.save(fold)
            self.contents_.save(scratch)
            return publish()

    def explain(
        self, X: Any, *, graph: int | Sequence[int] = (), target: str | None = None, limit: int = SAMPLE_SIZE
    ) -> Explanation:
        """Explain which nodes and which centralities the predictions for `X` rest on.

        Args:
            X: Graphs, as `predict` takes them.
            graph: The positions of the graphs to explain. By default a sample.
            target: Which column of `y` to explain, as `y0`, `y1` and so on. The first by default.
            limit: The most graphs in the sample.
        """
        models = self._models(self.device)
        of_molecules = "rdkit" in self.contents_.record
        opened = OpenedRun(models, self.read_options_, self.schema_, of_molecules, self.n_jobs, self.cache)
        return explain_with(opened, _as_list(X), graph=graph, target=target, limit=limit)


@_with_training_parameters(Use.CLASSIFIER)
class ACGLClassifier(ClassifierMixin, _Predictor):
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

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on the graphs in `X` and their classes in `y`. A graph counts as much as its `sample_weight`."""
        labels = np.asarray(y)
        if (kind := type_of_target(labels)) not in ("binary", "multiclass"):
            raise AcglError(f"y must hold one class per graph, but it is {kind}.")
        self.classes_ = np.unique(labels)
        return self._fit(X, pl.DataFrame({"y": labels.ravel().tolist()}), sample_weight, "classification")

    def predict_proba(self, X: Any) -> Floats:
        """Return the probabilities as [graphs, classes], in the order of `classes_`."""
        (classes,) = self._models("cpu").task.target_classes
        numbers = {label: number for number, label in enumerate(classes or ())}
        return self._outputs(X)[:, 0, [numbers[label] for label in self.classes_.tolist()]]

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each graph's most probable class."""
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]


@_with_training_parameters(Use.REGRESSOR)
class ACGLRegressor(RegressorMixin, _Predictor):
    """A scikit-learn regressor that predicts one value per graph, or several.

    A parameter that is None is as the preset has it. `fit` trains one model, so `metric` only chooses the
    epoch, where `validation` holds graphs out.

    Example:
        >>> import networkx as nx
        >>> graphs = [nx.path_graph(size) for size in range(3, 7)]
        >>> acgl.ACGLRegressor(epochs=1, width=8).fit(graphs, [0.5, 0.9, 1.6, 2.0]).predict(graphs).shape
        (4,)
    """

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on the graphs in `X` and their values in `y`, where NaN is a missing label.

        A graph counts as much as its `sample_weight`.
        """
        labels = np.asarray(y, np.float64)
        self.target_shape_ = labels.shape[1:]
        columns = labels.reshape(len(labels), -1).T
        targets = {f"y{place}" if labels.ndim > 1 else "y": column for place, column in enumerate(columns)}
        return self._fit(X, pl.DataFrame(targets).fill_nan(None), sample_weight, "regression")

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
        settings = self._settle(CLUSTER_DEFAULTS)
        self._train(self._read(X, self.read_options_, None), settings)
        return self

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
