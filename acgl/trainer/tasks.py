"""What is predicted: the targets as numbers, and numbers back as the user's labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.config import METRICS
from acgl.console import note, quiet
from acgl.data.graphs import GraphSet
from acgl.errors import AcglError

Floats = NDArray[np.float64]

# Whole numbers with more distinct values than this are taken for a quantity.
MAX_INFERRED_CLASSES = 10
MAX_CLASSES = 10_000


@dataclass(frozen=True)
class Task:
    """One or more targets, all classes or all quantities.

    Labels are [graphs, targets]: class numbers or values, NaN where blank. Outputs are [graphs, targets, width]:
    probabilities, padded with zeros to the largest number of classes, or one value.
    """

    targets: list[str]
    classes: list[list[Any]] | None

    @classmethod
    def infer(cls, graphs: GraphSet, asked: str | None = None, positive: str | None = None) -> Self:
        columns = [_known(column) for column in graphs.targets]
        if not columns or not any(map(len, columns)):
            raise AcglError(f"{graphs.name} has no labels to learn from. Without labels, use acgl cluster.")
        kind = asked or graphs.task or ("regression" if any(map(_is_quantity, columns)) else "classification")
        if kind == "regression":
            for column in columns:
                if not len(column):
                    raise AcglError(f"The target {column.name!r} is always blank. Choose others with --target.")
                if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
                    raise AcglError(
                        f"The target {column.name!r} holds text such as {_some_text(column)!r}, which regression "
                        "cannot predict. Choose targets of one kind with --target, or set --task."
                    )
                if column.cast(pl.Float64).is_infinite().any():
                    raise AcglError(f"The target {column.name!r} holds an infinite value. Leave that cell blank.")
            return cls(graphs.targets.columns, None)
        varied = [column for column in columns if column.n_unique() > 1]
        constant = ", ".join(repr(column.name) for column in columns if column.n_unique() <= 1)
        if not varied:
            raise AcglError(f"All labels of {constant} are the same, so there is nothing to learn.")
        if constant:
            note(f"Left out as targets, since they have only one class or none: {constant}.")
        stated = bool(asked or graphs.task)
        return cls([column.name for column in varied], [_classes(column, kind, stated) for column in varied])

    @classmethod
    def classes_of(cls, graphs: GraphSet) -> Self | None:
        """Return the task if the graphs have exactly one target and it holds classes, which can score clusters."""
        try:
            with quiet():
                task = cls.infer(graphs)
        except AcglError:
            return None
        return task if task.classes is not None and len(task.targets) == 1 else None

    @property
    def kind(self) -> str:
        return "regression" if self.classes is None else "classification"

    @property
    def width(self) -> int:
        return 1 if self.classes is None else max(map(len, self.classes))

    def describe(self) -> str:
        kind = "regression" if self.classes is None else "binary" if self.width == 2 else f"{self.width} classes"
        return kind if len(self.targets) == 1 else f"{len(self.targets)} targets, {kind}"

    def labels(self, table: pl.DataFrame) -> Floats:
        if self.classes is None:
            return table.cast(pl.Float64).to_numpy()
        numbered = [
            table[name].replace_strict(classes, range(len(classes)), default=None, return_dtype=pl.Float64)
            for name, classes in zip(self.targets, self.classes, strict=True)
        ]
        return pl.DataFrame(numbered).to_numpy()

    def strata(self, labels: Floats) -> NDArray[np.int64]:
        """Return what folds are stratified by: the class of a single target, and otherwise nothing."""
        one_class_each = self.classes is not None and len(self.targets) == 1
        return np.nan_to_num(labels[:, 0]).astype(np.int64) if one_class_each else np.zeros(len(labels), np.int64)

    def choose_metric(self, graphs: GraphSet, asked: str | None) -> str:
        """Accuracy says little about screens and other lopsided binary tasks, so those get ROC-AUC."""
        suited = METRICS[self.kind]
        if asked is not None and asked not in suited:
            raise AcglError(f"The metric {asked} does not suit {self.kind}. Choose from: {', '.join(suited)}.")
        if chosen := asked or (graphs.metric in suited and graphs.metric):
            return chosen
        if self.width == 2:
            lopsided = not 0.2 <= np.nanmean(self.labels(graphs.targets)) <= 0.8
            if lopsided or len(self.targets) > 1 or "smiles" in graphs.annotations.columns:
                return "roc_auc"
        return suited[0]

    def column(self, prefix: str, target: str) -> str:
        """Name an output column. The target is part of the name only where there are several."""
        return prefix if len(self.targets) == 1 else f"{target}_{prefix}"

    def table(self, outputs: Floats, spread: Floats | None = None) -> pl.DataFrame:
        """Return predictions in the user's labels. `spread`, shaped like `outputs`, is reported at the prediction."""
        columns = []
        for place, target in enumerate(self.targets):
            own = outputs[:, place]
            best = own.argmax(1)
            if self.classes is None:
                columns.append(pl.Series(self.column("prediction", target), own[:, 0]))
            else:
                classes = self.classes[place]
                columns.append(pl.Series(self.column("prediction", target), classes).gather(best))
                for number, label in enumerate(classes):
                    columns.append(pl.Series(self.column(f"probability_{label}", target), own[:, number]))
            if spread is not None:
                columns.append(pl.Series(self.column("spread", target), spread[np.arange(len(own)), place, best]))
        return pl.DataFrame(columns)


def _known(column: pl.Series) -> pl.Series:
    return (column.drop_nans() if column.dtype.is_float() else column).drop_nulls()


def _some_text(column: pl.Series) -> str:
    text = column.cast(pl.String)
    words = text.filter(text.cast(pl.Float64, strict=False).is_null())
    return (words if len(words) else text)[0]


def _is_quantity(column: pl.Series) -> bool:
    if not column.dtype.is_numeric() or column.n_unique() <= 2:
        return False
    return column.n_unique() > MAX_INFERRED_CLASSES or bool((column.cast(pl.Float64) % 1 != 0).any())


def _classes(column: pl.Series, kind: str, stated: bool) -> list[Any]:
    """Return the classes sorted. The last of two is the positive one, so a word's negation comes before the word."""
    name, distinct = column.name, column.unique().sort()
    if (kind == "binary" and len(distinct) > 2) or len(distinct) > MAX_CLASSES:
        raise AcglError(f"The target {name!r} has {len(distinct):,} distinct labels, too many for {kind} training.")
    if column.dtype == pl.String:
        numbers = distinct.cast(pl.Float64, strict=False).count()
        if not stated and numbers > max(MAX_INFERRED_CLASSES, len(distinct) / 2):
            raise AcglError(
                f"The target {name!r} holds numbers but also text such as {_some_text(column)!r}. Leave such cells "
                "blank for regression, or pass --task classification."
            )
        if len(distinct) == 2 and distinct[1].lower().endswith(distinct[0].lower()):  # active and inactive
            distinct = distinct.reverse()
    return distinct.to_list()
