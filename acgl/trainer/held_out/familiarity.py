"""Telling whether a graph is as near to the training graphs as the run's held-out graphs were.

A graph can be strange in three ways. No training graph may be like it. It may have kinds of node or edge that none of
them has, such as a metal. Or it may have more of a kind than any of them, as a long chain does.
"""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from acgl.data.graphset import Fold, GraphSet
from acgl.data.structure import Floats, Indices, owners, runs_within
from acgl.runs import layout
from acgl.runs.record import Run, loading_model
from acgl.trainer.evaluation.splits import seen_in
from acgl.trainer.held_out.intervals import conformal_quantile
from acgl.trainer.held_out.sketches import PLANES, Sketcher, Sketches, SketchIndex, Tokens
from acgl.trainer.inputs.problem import Problem, bytes_of, sample_within, windows
from acgl.trainer.inputs.wl_hashes import Hashes

# For each of the three ways, so that about nine in ten held-out graphs pass them all.
_SHARE_PASSED = 0.965
_MAX_SKETCH_BYTES = 50_000_000
_MAX_HELD_OUT = 2000
_BYTES_FOR_BANDS = 50_000_000
_BYTES_AT_A_TIME = 10_000_000


@dataclass(frozen=True)
class Familiarity:
    """The training graphs as sketches, and how strange a graph may be beside them."""

    sketcher: Sketcher
    ids: pl.Series
    index: SketchIndex
    kinds: Hashes
    """Sorted."""
    most: Indices
    """How often each kind occurs in one training graph at most."""
    limits: list[float] | None
    """For each way of being strange, or None if the run held out no graphs."""

    @classmethod
    def fit(cls, problem: Problem, folds: list[Fold], learned: Indices) -> "Familiarity":
        """Describe the graphs at `learned`, and set the limits by how strange each fold's test graphs were."""
        random = np.random.default_rng(problem.settings.seed)
        sketcher = Sketcher.fit(problem.take(sample_within(problem.graphs, learned, _BYTES_FOR_BANDS, random))[0])
        learned = np.sort(random.permutation(learned)[: _MAX_SKETCH_BYTES // sketcher.bins])
        tested = [random.permutation(fold.test)[: max(1, _MAX_HELD_OUT // len(folds))] for fold in folds]
        positions = np.unique(np.concatenate([learned, *tested]))
        sketches, kinds, counts = _describe(problem, sketcher, positions)

        def among(chosen: Indices, limits: list[float] | None = None) -> "Familiarity":
            rows = np.flatnonzero(np.isin(positions, chosen))
            most = np.zeros(len(kinds), np.int64)
            np.maximum.at(most, counts[rows].indices, counts[rows].data)
            ids = problem.graphs.graph_ids.gather(positions[rows])
            return cls(sketcher, ids, SketchIndex(sketches[rows]), kinds[most > 0], most[most > 0], limits)

        held_out = []
        for fold, test in zip(folds, tested, strict=True):
            if len(test) and np.isin(seen_in(fold), positions).any():
                of_fold = among(seen_in(fold))
                held_out += [of_fold.judge(problem.take(part)[0])[1] for part in windows(problem.graphs, test)]
        return among(learned, list(map(_limit, np.concatenate(held_out).T)) if held_out else None)

    def judge(self, graphs: GraphSet) -> tuple[Indices, Floats]:
        """Return each graph's nearest training graph, and [graphs, 3]: how strange it is in each way, from 0 to 1."""
        if len(graphs) == 1:
            return self._judge_at_once(graphs)
        nearest = np.zeros(len(graphs), np.int64)
        strangeness = np.zeros((len(graphs), 3))
        for first, last in runs_within(bytes_of(graphs, np.arange(len(graphs))), _BYTES_AT_A_TIME):
            nearest[first:last], strangeness[first:last] = self._judge_at_once(graphs.take(np.arange(first, last)))
        return nearest, strangeness

    def _judge_at_once(self, graphs: GraphSet) -> tuple[Indices, Floats]:
        sketches, kinds = self.sketcher.sketch(graphs)
        nearest, similarities = self.index.nearest(sketches)
        return nearest, np.array([1 - similarities, *self._beyond_training(kinds)]).T

    def _beyond_training(self, kinds: list[Tokens]) -> list[Floats]:
        """Return the share of each graph's kinds that are new, and that are more than training had."""
        tokens = Tokens(*map(np.concatenate, zip(*kinds, strict=True)))
        places = self.kinds.searchsorted(tokens.hashes) % len(self.kinds)
        most = self.most[places] * (self.kinds[places] == tokens.hashes)
        ends = tokens.counts.cumsum()
        totals = tokens.counts.reshape(len(kinds), -1).sum(0)
        found = (ends.searchsorted(beyond.nonzero()[0], "right") for beyond in (most == 0, tokens.occurrences() > most))
        return [np.bincount(runs % len(totals), minlength=len(totals)) / totals for runs in found]

    @cached_property
    def _listed_ids(self) -> list[Any]:
        """The ids in a form that is quick to pick a few from."""
        return self.ids.to_list()

    def columns(self, graphs: GraphSet) -> list[pl.Series]:
        """Return `familiar`, `nearest` and `similarity`."""
        nearest, strangeness = self.judge(graphs)
        columns = [
            pl.Series("nearest", [self._listed_ids[at] for at in nearest.tolist()], self.ids.dtype),
            pl.Series("similarity", (1 - strangeness[:, 0]).tolist(), pl.Float64),
        ]
        if self.limits is not None:
            columns.insert(0, pl.Series("familiar", np.all(strangeness <= self.limits, axis=1)))
        return columns

    def files(self) -> dict[str, Any]:
        """Return the content of the run's files that `load` reads."""
        known = self.index.known
        description = {"sketcher": asdict(self.sketcher), "limits": self.limits}
        return {
            layout.FAMILIARITY: description | {"kinds": self.kinds.tolist(), "most": self.most.tolist()},
            layout.SKETCHES: pl.DataFrame({"graph_id": self.ids, "sketch": known.reshape(len(known), -1)}),
        }

    @classmethod
    def load(cls, run: Run) -> Self:
        run.verify(layout.FAMILIARITY)
        table = run.table("sketches")
        with loading_model(run.path):
            saved = json.loads((run.path / layout.FAMILIARITY).read_bytes())
            sketcher = Sketcher(**saved["sketcher"])
            known = np.array(table["sketch"].to_numpy(), np.uint64, order="C")
            index = SketchIndex(known.reshape(table.height, PLANES, sketcher.bins // 64))
            kinds = np.array(saved["kinds"], np.uint64)
            return cls(sketcher, table["graph_id"], index, kinds, np.array(saved["most"]), saved["limits"])


def _limit(strangeness: Floats) -> float:
    quantile = conformal_quantile(np.sort(strangeness), _SHARE_PASSED)
    return float(strangeness.max()) if quantile is None else quantile


def _describe(problem: Problem, sketcher: Sketcher, positions: Indices) -> tuple[Sketches, Hashes, sparse.csr_array]:
    """Return the sketches of the graphs at `positions`, all their kinds, and [graphs, kinds]: how often each occurs."""
    sketches = []
    entries = []
    for first, last in runs_within(bytes_of(problem.graphs, positions), _BYTES_AT_A_TIME):
        sketched, kinds = sketcher.sketch(problem.take(positions[first:last])[0])
        sketches.append(sketched)
        for tokens in kinds:
            table = pl.DataFrame({"graph": first + owners(tokens.counts), "kind": tokens.hashes})
            entries.append(table.group_by("graph", "kind").len())
    counted = pl.concat(entries)
    distinct, columns = np.unique(counted["kind"].to_numpy(), return_inverse=True)
    places = counted["graph"].to_numpy(), columns
    counts = sparse.csr_array((counted["len"].to_numpy().astype(np.int64), places), (len(positions), len(distinct)))
    return np.concatenate(sketches), distinct, counts
