"""The settings of a training run, and the presets that name common ones."""

import math
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from acgl.config.fields import check_types, option, option_names
from acgl.config.read_options import ReadOptions
from acgl.errors import AcglError, check_choice, check_keys
from acgl.measures import DEFAULT_MEASURES, check_measures

EXTRAS = ("features", "statistics", "sum", "degree", "rings")
TREES = "trees"
SAMPLES_HELP = "Estimate the shortest-path measures from this many searches per component. By default they are exact."
METRICS = {
    "classification": ("accuracy", "balanced_accuracy", "roc_auc", "ap"),
    "regression": ("rmse", "mae", "r2"),
}
# The one score of targets that are partly classes and partly quantities: 0 for a constant answer, 1 for a perfect one.
SKILL = "skill"
LOWER_IS_BETTER = ("rmse", "mae")
UNSUPERVISED_METHODS = ("infograph", "graphcl")

_CHOICES: dict[str, tuple[str, ...]] = {
    "combine": ("hadamard", "linear"),
    "optimizer": ("muon", "adamw", "adam"),
    "schedule": ("one-cycle", "constant"),
    "task": ("classification", "binary", "multiclass", "regression"),
    "metric": METRICS["classification"] + METRICS["regression"],
    "method": UNSUPERVISED_METHODS,
}
_RANGES: dict[str, tuple[float, float]] = {
    "width": (1, 8192),
    "layers": (1, 256),
    "heads": (1, 256),
    "samples": (1, 2**31 - 1),
    "dropout": (0, 0.99),
    "epochs": (1, math.inf),
    "batch_size": (2, math.inf),
    "learning_rate": (1e-12, 10),
    "weight_decay": (0, 10),
    "validation": (0, 0.5),
    "patience": (1, math.inf),
    "seed": (0, 2**32 - 1),
    "threads": (1, math.inf),
    "folds": (2, math.inf),
    "clusters": (2, math.inf),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything but the data that decides a run's result. The defaults are the `default` preset."""

    encoder: str = option("sage", "gcn, sage, sgc, gat, gin, unet; raw, linear, mlp (ACGL); module:Class; or trees.")
    readout: str = option("acread", "acread, centrality, a baseline such as sum, mean or max, or module:Class.")
    width: int = option(64, "Channels of the node states.")
    layers: int = option(3, "Layers of the encoder.")
    heads: int = option(2, "Attention heads of ACRead.")
    combine: str = option("hadamard", "ACRead's weights: one per node and channel (hadamard) or per node (linear).")
    softmax: bool = option(True, "Normalise ACRead's weights over each graph's nodes.")
    measures: tuple[str, ...] = option(DEFAULT_MEASURES, "The centralities to use, separated by commas.")
    samples: int | None = option(None, SAMPLES_HELP)
    extras: tuple[str, ...] = option(EXTRAS, f"Any of {', '.join(EXTRAS)}, separated by commas; or none.")
    dropout: float = option(0.0, "Dropout after each layer.")
    ensemble: bool = option(False, "Average the network with ACGL and the tree model.")
    with_trees: bool = option(False, "Also score the tree model on the same folds, as a baseline.")

    epochs: int | None = option(None, "Passes over the training graphs. By default 30, down to 12 on large sets.")
    batch_size: int | None = option(None, "Graphs per step. By default it follows the number of training graphs.")
    learning_rate: float = option(5e-3, "The learning rate, or its peak under one-cycle.")
    weight_decay: float | None = option(None, "Weight decay. By default small sets get more.")
    optimizer: str = option("muon", "muon, adamw or adam.")
    schedule: str = option("one-cycle", "one-cycle or constant.")
    validation: float = option(0.0, "Share of the training graphs held out to choose the epoch, if the split has none.")
    patience: int | None = option(None, "Stop after this many epochs without a better validation score.")
    class_weights: bool = option(False, "Weight each class by the inverse of its share of the training graphs.")
    seed: int = option(0, "Seeds the folds, the weights and the batches.")
    threads: int = option(1, "Threads per fold. More can help a wide model, and changes the rounding.")

    folds: int | None = option(None, "Cross-validate over this many folds (10, unless the data has its own split).")
    split: str | None = option(None, "official, scaffold, or a JSON file of train and test positions.")
    task: str | None = option(None, "classification, binary, multiclass or regression. Else inferred per target.")
    metric: str | None = option(None, "accuracy, balanced_accuracy, roc_auc, ap, rmse, mae or r2.")
    positive: str | None = option(None, "Which of two classes counts as a hit. By default the run picks it.")

    method: str | None = option(None, "The unsupervised objective: infograph (the default) or graphcl.")
    clusters: int | None = option(None, "How many clusters. By default, as many as the labels have classes.")

    def __post_init__(self) -> None:
        if isinstance(self.split, PathLike):
            object.__setattr__(self, "split", str(self.split))
        if isinstance(self.positive, Real) or hasattr(self.positive, "dtype"):  # a class may be a number or a bool
            object.__setattr__(self, "positive", str(self.positive))
        check_types(self)
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) is not None:
                check_choice(name, value, choices)
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                allowed = f"at least {low}" if high == math.inf else f"between {low} and {high}"
                raise AcglError(f"{name} must be {allowed}, not {value}.")
        object.__setattr__(self, "measures", check_measures(split_names(self.measures)))
        extras = [name for name in split_names(self.extras) if name != "none"]
        for name in extras:
            check_choice("extra", name, EXTRAS)
        object.__setattr__(self, "extras", tuple(name for name in EXTRAS if name in extras))
        if self.encoder == TREES:
            if self.ensemble or self.method:
                raise AcglError(f"{'An ensemble' if self.ensemble else 'Clustering'} needs a network's --encoder.")
            object.__setattr__(self, "readout", "none")  # so that a grid has one such cell, not one per readout
        if self.readout == "centrality" and len(self.measures) != 1:
            raise AcglError("The centrality readout weights nodes by one measure. Name it, as in --measures pagerank.")
        if self.folds is not None and self.split not in (None, "scaffold"):
            raise AcglError(f"The split {self.split} fixes the folds, so give --folds or --split, not both.")

    @property
    def name(self) -> str:
        return "ensemble" if self.ensemble else TREES if self.encoder == TREES else f"{self.encoder}-{self.readout}"

    def describe(self) -> str:
        if self.encoder == TREES:
            return "trees on the centrality profile"
        network = f"{self.encoder} + {self.readout}, extras: {', '.join(self.extras) or 'none'}"
        return f"an ensemble of trees, ACGL and {network}" if self.ensemble else network


SUPERVISED_ONLY = (
    *("validation", "patience", "class_weights", "folds", "split", "task", "metric", "positive"),
    *("ensemble", "with_trees"),
)
UNSUPERVISED_ONLY = ("method", "clusters")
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
    """Accept names one by one or separated by commas."""
    return tuple(part.strip() for name in names for part in name.split(",") if part.strip())


def read_toml(path: str | PathLike[str]) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise AcglError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise AcglError(f"{path} is not valid TOML: {error}.") from error


def resolve(
    options: Mapping[str, Any], config: str | PathLike[str] | None = None, defaults: Mapping[str, Any] | None = None
) -> tuple[Settings, ReadOptions]:
    """Sort options into settings and reading options.

    Options win over the config file, that over the preset, and that over `defaults`. None means not given.
    """
    given = {key.replace("-", "_"): value for key, value in (read_toml(config) if config else {}).items()}
    if options.get("folds") is not None or options.get("split") is not None:
        given.pop("folds", None), given.pop("split", None)
    reading = option_names(ReadOptions)
    check_keys([*given, *options], ["preset", *option_names(Settings), *reading])
    given |= {key: value for key, value in options.items() if value is not None}
    preset = given.pop("preset", "default")
    check_choice("preset", preset, PRESETS)
    read_options = ReadOptions(**{key: given.pop(key) for key in reading if key in given})
    settings = Settings(**{**(defaults or {}), **PRESETS[preset], **given})
    if settings.method is not None:  # labels choose nothing, so a preset's early stopping does not apply
        settings = replace(settings, validation=0.0, patience=None)
        if preset == "best":
            raise AcglError("The preset best needs labels, so it applies only to training.")
    for key in UNSUPERVISED_ONLY if settings.method is None else SUPERVISED_ONLY:
        if key in given:
            raise AcglError(f"{key} applies only to {'clustering' if settings.method is None else 'training'}.")
    return settings, read_options
