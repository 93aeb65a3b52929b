"""The settings of a training run, and the presets that name common ones."""

import itertools
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import inf, prod
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from acgl.config.fields import Topic, Use, check_fields, option, option_names, options_of
from acgl.config.read_options import ReadOptions
from acgl.config.signatures import document_fields
from acgl.errors import AcglError, check_choice, check_keys
from acgl.measures import BY_DEFAULT, MEASURES, check_measures

EXTRAS = ("features", "statistics", "sum", "degree", "rings")
TREES = "trees"
METRICS = {
    "classification": ("accuracy", "balanced_accuracy", "roc_auc", "ap", "precision", "recall", "f1", "mcc"),
    "regression": ("rmse", "mae", "r2", "spearman", "kendall"),
}
# The one score of targets that are partly classes and partly quantities: 0 for a constant answer, 1 for a perfect one.
SKILL = "skill"
LOWER_IS_BETTER = ("rmse", "mae")
TUNABLE = (
    *("encoder", "readout", "width", "layers", "heads", "combine", "softmax", "extras", "dropout"),
    *("epochs", "batch_size", "learning_rate", "weight_decay", "optimizer", "schedule", "loss", "class_weights"),
)
MAX_CANDIDATES = 1000

_model = partial(option, topic=Topic.MODEL)
_training = partial(option, topic=Topic.TRAINING)


@document_fields
@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything but the data that decides a run's result. The defaults are the `default` preset.

    Each field is an option of `train` or `cluster`, of the estimators, and of config and grid files.

    Example:
        >>> acgl.Settings(encoder="gin", measures="degree,pagerank").measures
        ('degree', 'pagerank')
    """

    encoder: str = _model("sage", "gcn, sage, sgc, gat, gin, unet; raw, linear, mlp (ACGL); module:Class; or trees.")
    readout: str = _model("acread", "acread, centrality, a baseline such as sum, mean or max, or module:Class.")
    width: int = _model(64, "Channels of the node states.", between=(1, 8192))
    layers: int = _model(3, "Layers of the encoder.", between=(1, 256))
    heads: int = _model(2, "Attention heads of ACRead.", between=(1, 256))
    combine: str = _model(
        "hadamard", "Whether ACRead weights each channel of a node, or whole nodes.", choices=("hadamard", "linear")
    )
    softmax: bool = _model(True, "Normalise ACRead's weights over each graph's nodes.")
    measures: tuple[str, ...] = _model(
        BY_DEFAULT,
        f"Any of {', '.join(MEASURES)}, or your own module:function, separated by commas. "
        "The name default stands for the first nine, with the degrees and strengths that the edges call for.",
    )
    samples: int | None = _model(
        None,
        "Estimate the shortest-path measures from this many searches per component. By default they are exact.",
        between=(1, 2**31 - 1),
    )
    extras: tuple[str, ...] = _model(EXTRAS, f"Any of {', '.join(EXTRAS)}, separated by commas; or none.")
    dropout: float = _model(0.0, "Dropout after each layer.", between=(0, 0.99))
    ensemble: bool = _model(False, "Average the network with ACGL and the tree model.", applies=Use.SUPERVISED)
    with_trees: bool = _model(False, "Also score the tree model on the same folds.", applies=Use.TRAINING)

    epochs: int | None = _training(
        None, "Passes over the training graphs. If not set, 30, or down to 12 on large sets.", between=(1, inf)
    )
    batch_size: int | None = _training(None, "Graphs per step. By default large sets get more.", between=(2, inf))
    learning_rate: float = _training(5e-3, "The learning rate, or its peak under one-cycle.", between=(1e-12, 10))
    weight_decay: float | None = _training(None, "Weight decay. By default small sets get more.", between=(0, 10))
    optimizer: str = _training("muon", "The optimizer.", choices=("muon", "adamw", "adam"))
    schedule: str = _training("one-cycle", "How the learning rate changes.", choices=("one-cycle", "constant"))
    validation: float = _training(
        0.0,
        "The share of the training graphs held out to choose the epoch, if the split has none.",
        between=(0, 0.5),
        applies=Use.SUPERVISED,
    )
    patience: int | None = _training(
        None, "Stop after this many epochs with no better validation score.", between=(1, inf), applies=Use.SUPERVISED
    )
    loss: str | None = _training(
        None,
        "The loss for quantities. By default mae if that is the metric, and otherwise mse.",
        choices=("mse", "mae", "huber"),
        applies=Use.TRAINING | Use.REGRESSOR,
    )
    class_weights: bool = _training(
        False, "Weight each class by the inverse of its share in training.", applies=Use.TRAINING | Use.CLASSIFIER
    )
    seed: int = _training(0, "Seeds the folds, the weights and the batches.", between=(0, 2**32 - 1), applies=Use.RUNS)
    threads: int = _training(1, "Threads per fold. More can help a wide model, and change rounding.", between=(1, inf))

    folds: int | None = option(
        None, "Folds to cross-validate over: 10, unless the data has a split.", between=(2, inf), applies=Use.TRAINING
    )
    split: str | None = option(
        None,
        "official, scaffold, or a JSON file of train and test positions.",
        applies=Use.TRAINING,
        accepts=str | PathLike[str] | None,
    )
    refit: bool = option(
        False, "After the folds, train one model on all graphs, to predict with.", applies=Use.TRAINING
    )
    permutations: int = _training(
        0,
        "Train this many more times on shuffled labels, for a p-value.",
        between=(0, 100_000),
        applies=Use.TRAINING,
    )
    tune: dict[str, list[Any]] | None = _training(  # noqa: RUF009 (its default is None)
        None,
        "Values to choose among inside each fold, by setting, as in {'width': [32, 64]}. In a file, the table [tune].",
        applies=Use.TRAINING,
    )
    task: str | None = option(
        None,
        "The kind of task. By default each target's labels decide.",
        choices=("classification", "binary", "multiclass", "regression"),
        applies=Use.TRAINING,
    )
    metric: str | None = option(
        None,
        "The score to report, which also chooses the epoch on validation graphs. By default the task decides.",
        choices=METRICS["classification"] + METRICS["regression"],
        applies=Use.SUPERVISED,
    )
    positive: str | None = _training(
        None,
        "Which of two classes counts as a hit. By default their names decide.",
        applies=Use.TRAINING | Use.CLASSIFIER,
        accepts=str | float | None,
    )

    method: str | None = option(
        None, "The unsupervised objective.", choices=("infograph", "graphcl"), applies=Use.CLUSTERING | Use.TRANSFORMER
    )
    clusters: int | None = option(
        None, "How many clusters. By default, one per class of the labels.", between=(2, inf), applies=Use.CLUSTERING
    )

    def __post_init__(self) -> None:
        if isinstance(self.split, PathLike):
            object.__setattr__(self, "split", str(self.split))
        if isinstance(self.positive, Real) or hasattr(self.positive, "dtype"):  # a class may be a number or a bool
            object.__setattr__(self, "positive", str(self.positive))
        check_fields(self)
        object.__setattr__(self, "measures", check_measures(split_names(self.measures)))
        extras = [name for name in split_names(self.extras) if name != "none"]
        for name in extras:
            check_choice("extra", name, EXTRAS)
        object.__setattr__(self, "extras", tuple(name for name in EXTRAS if name in extras))
        if self.encoder == TREES:
            if self.ensemble or self.method:
                raise AcglError(f"{'An ensemble' if self.ensemble else 'Clustering'} needs a network's --encoder.")
            object.__setattr__(self, "readout", "none")  # so that a grid has one such cell, not one per readout
        if self.readout == "centrality" and (len(self.measures) != 1 or self.measures == BY_DEFAULT):
            raise AcglError("The centrality readout weights nodes by one measure. Name it, as in --measures pagerank.")
        if self.folds is not None and self.split not in (None, "scaffold"):
            raise AcglError(f"The split {self.split} fixes the folds, so give --folds or --split, not both.")
        object.__setattr__(self, "tune", self._checked_tune() if self.tune else None)

    def _checked_tune(self) -> dict[str, list[Any]]:
        """Return the values to choose among in their stored form, or refuse them."""
        tune = underscored(self.tune or {})
        check_keys(tune, TUNABLE, "setting to tune")
        untuned = replace(self, tune=None)
        for name, values in tune.items():
            values = values.tolist() if hasattr(values, "tolist") else values
            if not isinstance(values, list | tuple | range) or not values:
                raise AcglError(f"tune.{name} must be a list of values, not {values!r}.")
            changes: list[dict[str, Any]] = [{name: value} for value in values[: MAX_CANDIDATES + 1]]
            tune[name] = list(dict.fromkeys(getattr(replace(untuned, **change), name) for change in changes))
        if TREES in (self.encoder, *tune.get("encoder", ())):
            raise AcglError("tune chooses a network's settings, so it does not go with the encoder trees.")
        if prod(map(len, tune.values())) > MAX_CANDIDATES:
            raise AcglError(f"tune has more than {MAX_CANDIDATES:,} combinations, and each is trained in every fold.")
        return tune

    def values_of(self, name: str) -> list[Any]:
        """Return the values that a setting may take: those that `tune` lists, or else its own."""
        return (self.tune or {}).get(name) or [getattr(self, name)]

    def candidates(self) -> "list[Settings]":
        """Return the settings with each combination of the values in `tune`."""
        tune = self.tune or {}
        combinations = (dict(zip(tune, values, strict=True)) for values in itertools.product(*tune.values()))
        return [replace(self, tune=None, **combination) for combination in combinations]

    @property
    def name(self) -> str:
        """The model's short name, as in the name of a run folder."""
        if self.ensemble:
            return "ensemble"
        if self.tune:
            return "tuned"
        return TREES if self.encoder == TREES else f"{self.encoder}-{self.readout}"

    def describe(self) -> str:
        """Return the model in words."""
        if self.encoder == TREES:
            return "trees on the centrality profile"
        encoder, readout = (" or ".join(self.values_of(part)) for part in ("encoder", "readout"))
        network = f"{encoder} + {readout}, extras: {', '.join(self.extras) or 'none'}"
        if self.tune:
            network += f"; choosing {', '.join(self.tune)} inside each fold"
        return f"an ensemble of trees, ACGL and {network}" if self.ensemble else network


# For comparing readouts: the paper's model under a usual recipe, without what was tuned for ACRead.
PLAIN: dict[str, Any] = {"encoder": "gcn", "heads": 8, "extras": (), "optimizer": "adamw", "epochs": 30}
CLUSTER_DEFAULTS = PLAIN | {"method": "infograph", "epochs": 20, "learning_rate": 1e-3}

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "best": {"ensemble": True},
    "paper": {
        **PLAIN,
        "width": 300,
        "layers": 2,
        "dropout": 0.5,
        "epochs": 200,
        "batch_size": 512,
        "learning_rate": 1e-3,
        "weight_decay": 1e-4,
        "optimizer": "adam",
        "schedule": "constant",
        "validation": 1 / 9,
        "patience": 50,
    },
}


def split_names(names: Collection[str]) -> tuple[str, ...]:
    """Return single names, whether they came one by one or separated by commas."""
    return tuple(part.strip() for name in names for part in name.split(",") if part.strip())


def read_toml(path: str | PathLike[str]) -> dict[str, Any]:
    """Return the content of a TOML file, or say why it cannot be read."""
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise AcglError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise AcglError(f"{path} is not valid TOML: {error}.") from error


def underscored(table: Mapping[str, Any]) -> dict[str, Any]:
    """Return a table whose keys are spelt as in Python: `batch-size` becomes `batch_size`."""
    return {str(name).replace("-", "_"): value for name, value in table.items()}


def _tuned(options: Mapping[str, Any]) -> dict[str, Any]:
    tune = options.get("tune")
    return underscored(tune) if isinstance(tune, dict) else {}


def resolve(
    options: Mapping[str, Any], config: str | PathLike[str] | None = None, defaults: Mapping[str, Any] | None = None
) -> tuple[Settings, ReadOptions]:
    """Sort options into settings and reading options.

    Options win over the config file, that over the preset, and that over `defaults`. None means not given.
    """
    given = underscored(read_toml(config)) if config else {}
    if options.get("folds") is not None or options.get("split") is not None:
        given.pop("folds", None)  # either one replaces the file's whole way of splitting
        given.pop("split", None)
    reading = option_names(ReadOptions)
    check_keys([*given, *options], ["preset", *option_names(Settings), *reading])
    direct = {key: value for key, value in options.items() if value is not None}
    for source in (given, direct):
        if repeated := sorted(_tuned(source).keys() & source.keys()):
            raise AcglError(f"{repeated[0]} has a value of its own and is listed under tune. Give it in one place.")
    if _tuned(given):
        given["tune"] = {name: values for name, values in _tuned(given).items() if name not in direct}
    given |= direct
    preset = given.pop("preset", "default")
    check_choice("preset", preset, PRESETS)
    read_options = ReadOptions(**{key: given.pop(key) for key in reading if key in given})
    settings = Settings(**{**(defaults or {}), **PRESETS[preset], **given})
    if settings.method is not None:  # labels choose nothing, so a preset's early stopping does not apply
        settings = replace(settings, validation=0.0, patience=None)
        if preset == "best":
            raise AcglError("The preset best needs labels, so it applies only to training.")
    use, other = (Use.TRAINING, "clustering") if settings.method is None else (Use.CLUSTERING, "training")
    for entry in options_of(Settings):
        if entry.name in given and use not in entry.applies:
            raise AcglError(f"{entry.name} applies only to {other}.")
    return settings, read_options
