"""What a run answered for one target on its test graphs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from acgl.data.structure import Floats, Indices
from acgl.runs.record import Run


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The held-out predictions of those graphs that have a label for a target, over all folds."""

    target: str
    classes: list[Any] | None
    """None for a quantity. Of two classes, the last is the positive one."""
    unit: str
    table: pl.DataFrame
    """`graph_id`, `label`, `prediction` and `bound`. A class is given by its place in `classes`."""
    probabilities: list[pl.Series]
    """A column for each class."""

    @classmethod
    def of(cls, run: Run, predictions: pl.DataFrame, place: int) -> Self:
        """Take one of a run's targets from its table of predictions."""
        task = run.record["task"]
        target = task["targets"][place]
        classes = task["classes"] and task["classes"][place]
        prefix = f"{target}_" if len(task["targets"]) > 1 else ""

        def numbered(name: str) -> pl.Series:
            column = predictions[prefix + name].alias(name)
            if classes:
                return column.replace_strict(classes, range(len(classes)), default=None, return_dtype=pl.Int64)
            return column.cast(pl.Float64).fill_nan(None)

        bound = predictions.get_column(f"{prefix}bound", default=None)
        table = predictions.select(
            "graph_id", numbered("label"), numbered("prediction"), bound=pl.lit(bound).cast(pl.String)
        )
        is_labelled = table["label"].is_not_null()
        probabilities = [predictions[f"{prefix}probability_{label}"].filter(is_labelled) for label in classes or ()]
        unit = (run.record.get("schema") or {}).get("target_units", {}).get(target, "")
        return cls(target, classes, unit, table.filter(is_labelled), probabilities)

    @property
    def labels(self) -> Floats | Indices:
        return self.table["label"].to_numpy()

    @property
    def predictions(self) -> Floats | Indices:
        return self.table["prediction"].to_numpy()

    @property
    def names(self) -> list[str]:
        """The classes as text."""
        return [str(label) for label in self.classes or ()]

    @cached_property
    def class_sizes(self) -> Indices:
        return np.bincount(self.labels, minlength=len(self.names))

    def commonest(self, count: int) -> Indices:
        """Return the places of up to `count` classes with the most graphs, in their usual order."""
        return np.sort(np.argsort(-self.class_sizes, kind="stable")[:count])

    def confusion(self, places: Indices) -> Indices:
        """Count the graphs of these classes by true class (rows) and predicted class (columns)."""
        from scipy.sparse import coo_array

        shape = (len(self.names), len(self.names))
        counts = coo_array((np.ones(self.table.height, np.int64), (self.labels, self.predictions)), shape)
        return counts.tocsr()[places][:, places].toarray()
