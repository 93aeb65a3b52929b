"""What is predicted: the targets as numbers, and numbers back as the user's labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.config.settings import METRICS, SKILL
from acgl.data.graphset import GraphSet
from acgl.data.parsing.raw_table import listing
from acgl.data.structure import Floats, Indices
from acgl.errors import AcglError
from acgl.runtime.console import note, quiet
from acgl.trainer.evaluation.positive import class_named, likely_positive

# Whole numbers with more distinct values than this are taken for a quantity.
MAX_INFERRED_CLASSES = 10
MAX_CLASSES = 10_000
_RARE_SHARE = 0.2


@dataclass(frozen=True)
class Task:
    """One or more targets, each of which holds classes or a quantity.

    Labels are [graphs, targets]: class numbers or values, NaN where blank. Outputs are [graphs, targets, width]:
    probabilities or one value, padded with zeros to the largest number of classes.
    """

    targets: list[str]
    classes: list[list[Any] | None] | None
    """Each target's classes, or None for a quantity. Of two classes, the last is the positive one.

    The whole list is None if all targets are quantities, so `target_classes` is easier to read from.
    """

    @classmethod
    def infer(cls, graphs: GraphSet, asked: str | None = None, positive: str | None = None) -> Self:
        """Decide each target's kind from its labels, unless `asked` or the format states one kind for all."""
        columns = [_known(column) for column in graphs.targets]
        if not columns or not any(map(len, columns)):
            raise AcglError(f"{graphs.name} has no labels to learn from. Without labels, use acgl cluster.")
        stated = asked or graphs.task
        bounded = [column.name for column in columns if graphs.bounds([column.name]) is not None]
        if bounded and stated not in (None, "regression"):
            raise AcglError(f"{bounded[0]!r} has bounds such as >10, which only a quantity can have. Drop --task.")
        beside_quantity = any(map(_is_quantity, columns))
        found: dict[str, list[Any] | None] = {}
        for column in columns:
            # Beside a quantity, one or two fractions are a sparsely measured quantity.
            is_sparse = not stated and beside_quantity and _may_be_quantity(column)
            if stated == "regression" or column.name in bounded or is_sparse:
                _check_quantity(column)
                found[column.name] = None
            elif column.n_unique() > 1:
                if not asked:
                    _check_words(column)
                found[column.name] = _classes(column, stated)
        constant = ", ".join(repr(column.name) for column in columns if column.name not in found)
        if not found:
            raise AcglError(f"All labels of {constant} are the same, so there is nothing to learn.")
        if constant:
            note(f"Left out as targets, since they have only one class or none: {constant}.")
        if positive is not None:
            found |= _with_positive(found, positive)
        return cls(list(found), list(found.values()) if any(found.values()) else None)

    @classmethod
    def classes_of(cls, graphs: GraphSet) -> Self | None:
        """Return the task if the graphs have exactly one target and it holds classes, which can score clusters."""
        try:
            with quiet():
                task = cls.infer(graphs)
        except AcglError:
            return None
        return task if task.classes is not None and len(task.targets) == 1 else None

    @cached_property
    def target_classes(self) -> list[list[Any] | None]:
        """Each target's classes, or None for a quantity."""
        return self.classes or [None] * len(self.targets)

    @cached_property
    def classifies(self) -> NDArray[np.bool_]:
        """[targets]: whether each holds classes."""
        return np.array([classes is not None for classes in self.target_classes])

    @cached_property
    def kinds(self) -> list[str]:
        return ["classification" if classes else "regression" for classes in self.target_classes]

    @cached_property
    def kind(self) -> str:
        """The kind of the whole task: classification, regression, or mixed if the targets differ."""
        return self.kinds[0] if len(set(self.kinds)) == 1 else "mixed"

    @cached_property
    def widths(self) -> list[int]:
        """The number of outputs for each target: one per class, or one for a quantity."""
        return [len(classes) if classes else 1 for classes in self.target_classes]

    @cached_property
    def width(self) -> int:
        return max(self.widths)

    @cached_property
    def positives(self) -> dict[str, Any]:
        """The positive class of each target that has two."""
        pairs = zip(self.targets, self.target_classes, strict=True)
        return {target: classes[1] for target, classes in pairs if classes and len(classes) == 2}

    @cached_property
    def stratified_by(self) -> int | None:
        """The place of the target whose classes the folds keep in proportion: the only one that has classes."""
        return int(self.classifies.argmax()) if self.classifies.sum() == 1 else None

    def describe(self) -> str:
        """Describe the task in a few words for the user."""
        kinds = {target: _describe(classes) for target, classes in zip(self.targets, self.target_classes, strict=True)}
        if len(set(kinds.values())) > 1:
            return listing((f"{target} ({kind})" for target, kind in kinds.items()), 8)
        kind = kinds[self.targets[0]]
        return kind if len(kinds) == 1 else f"{len(kinds)} targets, {kind}"

    def labels(self, table: pl.DataFrame) -> Floats:
        """Return the targets as [graphs, targets] class numbers or values, with NaN for a blank or an unknown class."""
        numbered = []
        for name, classes in zip(self.targets, self.target_classes, strict=True):
            column = table[name]
            if classes is not None:
                column = column.replace_strict(classes, range(len(classes)), default=None, return_dtype=pl.Float64)
            numbered.append(column.cast(pl.Float64))
        return pl.DataFrame(numbered).to_numpy()

    def strata(self, labels: Floats) -> NDArray[np.int64]:
        """Return the number by which folds stratify each graph.

        That is its class in the target `stratified_by`, where blanks are one more class. Without such a target it is 0.
        """
        if self.stratified_by is None:
            return np.zeros(len(labels), np.int64)
        return np.nan_to_num(labels[:, self.stratified_by], nan=self.width).astype(np.int64)

    def choose_metric(self, graphs: GraphSet, asked: str | None) -> str:
        """Return the run's metric."""
        return self.settled_metric(graphs, asked) or metric_by_balance(self.labels(graphs.targets))

    def settled_metric(self, graphs: GraphSet, asked: str | None) -> str | None:
        """Return the run's metric, or None if the balance of two classes decides it. Screens get ROC-AUC."""
        if self.kind == "mixed":
            return SKILL
        suited = METRICS[self.kind]
        if asked is not None and asked not in suited:
            raise AcglError(f"The metric {asked} does not suit {self.kind}. Choose from: {', '.join(suited)}.")
        if chosen := asked or (graphs.metric in suited and graphs.metric):
            return chosen
        if self.width != 2:
            return suited[0]
        return "roc_auc" if len(self.targets) > 1 or "smiles" in graphs.annotations.columns else None

    def target_metrics(self, metric: str, asked: str | None) -> list[str]:
        """Return the metric that each target is reported in. In a mixed task, `asked` serves those of its kind."""
        if metric != SKILL:
            return [metric] * len(self.targets)
        metrics = []
        for kind, width in zip(self.kinds, self.widths, strict=True):
            usual = "roc_auc" if width == 2 else METRICS[kind][0]
            metrics.append(asked if asked in METRICS[kind] else usual)
        return metrics

    def column(self, prefix: str, target: str) -> str:
        """Name an output column. The target is part of the name only where there are several."""
        return prefix if len(self.targets) == 1 else f"{target}_{prefix}"

    def columns(self, outputs: Floats, tilted: Floats, spread: Floats | None = None) -> list[pl.Series]:
        """Return predictions in the user's labels.

        The largest of `tilted` is the predicted class, and `spread` is reported there. Both are shaped like `outputs`.
        """
        columns = []
        for place, (target, classes) in enumerate(zip(self.targets, self.target_classes, strict=True)):
            best = tilted[:, place, : self.widths[place]].argmax(1)
            if classes is None:
                columns.append(pl.Series(self.column("prediction", target), outputs[:, place, 0]))
            else:
                predicted = [classes[number] for number in best.tolist()]
                columns.append(pl.Series(self.column("prediction", target), predicted, pl.Series(classes).dtype))
                for number, label in enumerate(classes):
                    columns.append(pl.Series(self.column(f"probability_{label}", target), outputs[:, place, number]))
            if spread is not None:
                columns.append(pl.Series(self.column("spread", target), spread[np.arange(len(best)), place, best]))
        return columns


def has_rare_class(labels: Floats) -> bool:
    """Tell whether one of two classes has few of these labels."""
    return bool(min((labels == 0).sum(), (labels == 1).sum()) < _RARE_SHARE * np.isfinite(labels).sum())


def metric_by_balance(labels: Floats) -> str:
    """Return the metric for two classes. Accuracy says little where one is rare."""
    return "roc_auc" if has_rare_class(labels) else "accuracy"


def labelled_positions(labels: Floats) -> Indices:
    """Return the positions of the graphs that have a label for any target."""
    return np.flatnonzero(~np.isnan(labels).all(1))


def _known(column: pl.Series) -> pl.Series:
    return (column.drop_nans() if column.dtype.is_float() else column).drop_nulls()


def _some_text(column: pl.Series) -> str:
    """Return a value to show in a message: if possible, one that is not a number."""
    text = column.cast(pl.String)
    words = text.filter(text.cast(pl.Float64, strict=False).is_null())
    return (words if len(words) else text)[0]


def _describe(classes: list[Any] | None) -> str:
    if classes is None:
        return "regression"
    return f"binary, positive class {classes[1]!r}" if len(classes) == 2 else f"{len(classes)} classes"


def _has_fractions(column: pl.Series) -> bool:
    return bool((column.cast(pl.Float64) % 1 != 0).any())


def _may_be_quantity(column: pl.Series) -> bool:
    """Tell whether labels could be measurements: numbers with fractions or with many values, or none at all."""
    if column.is_empty():
        return True
    return column.dtype.is_numeric() and (column.n_unique() > MAX_INFERRED_CLASSES or _has_fractions(column))


def _is_quantity(column: pl.Series) -> bool:
    return column.n_unique() > 2 and _may_be_quantity(column)


def _check_quantity(column: pl.Series) -> None:
    """Refuse a target that regression cannot learn."""
    if not len(column):
        raise AcglError(f"The target {column.name!r} is always blank. Choose others with --target.")
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        raise AcglError(
            f"The target {column.name!r} holds text such as {_some_text(column)!r}, which regression cannot predict. "
            "Choose another with --target, or drop --task."
        )
    if column.cast(pl.Float64).is_infinite().any():
        raise AcglError(f"The target {column.name!r} holds an infinite value. Leave that cell blank.")


def _check_words(column: pl.Series) -> None:
    """Refuse text that is unlikely to mean classes: mostly numbers, or names that hardly repeat."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return
    distinct = column.cast(pl.String).unique().sort()
    if distinct.cast(pl.Float64, strict=False).count() > max(MAX_INFERRED_CLASSES, len(distinct) / 2):
        raise AcglError(
            f"The target {column.name!r} holds numbers but also text such as {_some_text(column)!r}. Leave such cells "
            "blank for regression, or pass --task classification."
        )
    # A handful of graphs may well have a class for every two.
    share_of_names = 0.5 if len(distinct) > MAX_INFERRED_CLASSES else 0.8
    if len(distinct) > 2 and len(distinct) >= share_of_names * len(column):
        raise AcglError(
            f"No labels found: {column.name!r} has {len(distinct):,} different values for {len(column):,} graphs, such "
            f"as {distinct[0]!r}, so it holds names and not classes. Name the labels with --target, use acgl cluster "
            "if there are none, or pass --task classification if these are classes."
        )


def _classes(column: pl.Series, stated: str | None) -> list[Any]:
    """Return the classes sorted, except that the positive one of two comes last."""
    classes = column.unique().sort().to_list()
    if len(classes) > (2 if stated == "binary" else MAX_CLASSES):
        raise AcglError(
            f"The target {column.name!r} has {len(classes):,} distinct labels, too many for "
            f"{stated or 'classification'} training."
        )
    return _ending_in(likely_positive(column), classes) if len(classes) == 2 else classes


def _ending_in(positive: Any, classes: list[Any]) -> list[Any]:
    return sorted(classes, key=lambda label: label == positive)


def _with_positive(found: dict[str, list[Any] | None], name: str) -> dict[str, list[Any]]:
    """Return the classes of those two-class targets that have the class `name`, with it as the positive one."""
    binary = {target: classes for target, classes in found.items() if classes and len(classes) == 2}
    if not binary:
        kinds = listing(f"{target!r} is {_describe(classes)}" for target, classes in found.items())
        raise AcglError(f"--positive needs a target with two classes, but {kinds}. Drop --positive.")
    reordered = {
        target: _ending_in(positive, classes)
        for target, classes in binary.items()
        if (positive := class_named(name, classes)) is not None
    }
    if not reordered:
        choices = listing(dict.fromkeys(str(label) for classes in binary.values() for label in classes))
        raise AcglError(f"--positive {name!r} is no class of {listing(map(repr, binary), 4)}. Choose from: {choices}.")
    return reordered
