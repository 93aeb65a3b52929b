"""The tree model's features, for models of your own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from acgl.api.samples import TakesGraphs, read_samples
from acgl.config.read_options import ReadOptions
from acgl.data.read import read_graphs
from acgl.data.schema import Schema
from acgl.measures import DEFAULT_MEASURES, check_measures
from acgl.pipeline.centralities import centralities
from acgl.runtime.console import note
from acgl.runtime.paths import PathLike
from acgl.trainer.trees.profile import Profile


def profile(
    data: Any,
    *,
    measures: Sequence[str] = DEFAULT_MEASURES,
    samples: int | None = None,
    jobs: int | None = None,
    cache: PathLike | None = None,
    **read_options: Any,
) -> pl.DataFrame:
    """Return a row per readable graph: its `graph_id` and its centrality profile.

    The counted patterns are those common in `data`. To keep test graphs out of that choice, use `ProfileTransformer`.
    """
    measures = check_measures(measures)
    graphs = read_graphs(data, ReadOptions.of(read_options), jobs=jobs, cache=cache)
    for text in graphs.notes:
        note(text)
    centrality = centralities(graphs.structure, measures, samples, cache=cache, jobs=jobs)
    fitted, census = Profile.fit(graphs, centrality, measures)
    table = pl.DataFrame(fitted.matrix(census).toarray("F"), fitted.names(census), orient="row")
    return table.insert_column(0, graphs.graph_ids)


@dataclass(kw_only=True, repr=False, eq=False)
class ProfileTransformer(TransformerMixin, TakesGraphs):
    """Turn graphs or SMILES into their centrality profiles, with the columns chosen by `fit`."""

    measures: Sequence[str] = DEFAULT_MEASURES
    samples: int | None = None
    feature: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    n_jobs: int | None = 1
    cache: PathLike | None = None

    def _read(self, X: Any, measures: tuple[str, ...], schema: Schema | None = None) -> tuple[Any, Any]:
        options = ReadOptions.of({name: getattr(self, name) for name in ("feature", "ignore", "categorical")})
        graphs = read_samples(X, options, schema, self.n_jobs, self.cache)
        return graphs, centralities(graphs.structure, measures, self.samples, cache=self.cache, jobs=self.n_jobs)

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        measures = check_measures(self.measures)
        graphs, centrality = self._read(X, measures)
        self.schema_ = graphs.schema
        self.profile_, census = Profile.fit(graphs, centrality, measures)
        self.names_ = np.array(self.profile_.names(census), object)
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        check_is_fitted(self, "profile_")
        fitted = self.profile_
        return fitted.matrix(fitted.statistics(*self._read(X, fitted.measures, self.schema_))).toarray()

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        check_is_fitted(self, "profile_")
        return self.names_
