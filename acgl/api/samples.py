"""The samples of a scikit-learn estimator, as graphs."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from acgl.config.read_options import ReadOptions
from acgl.data.graphset import GraphSet
from acgl.data.read import Purpose, read_graphs
from acgl.data.schema import Schema
from acgl.errors import AcglError
from acgl.runtime.paths import PathLike
from acgl.runtime.processes import refusing_forks


class TakesGraphs(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


@refusing_forks
def read_samples(
    X: Any, options: ReadOptions, known: Schema | None, jobs: int | None, cache: PathLike | None
) -> GraphSet:
    graphs = read_graphs(
        X.ravel().tolist() if isinstance(X, np.ndarray) else X,
        options,
        Purpose.FEATURES,
        known=known,
        jobs=jobs,
        cache=cache,
    )
    if graphs.rejected.height:  # an array has no room for an error
        row, _, error = graphs.rejected.row(0)
        raise AcglError(f"Item {row} cannot be read: {error}. Remove it and the {graphs.rejected.height - 1} like it.")
    return graphs
