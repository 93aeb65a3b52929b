"""The last check before training: a feature that nobody asked for must not give the label away."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from acgl.config.read_options import ReadOptions
from acgl.data.columns.numerals import FEW_VALUES
from acgl.data.graphset import GraphSet
from acgl.data.parsing.context import named_outright
from acgl.data.structure import Floats, Indices, Structure, owners
from acgl.errors import AcglError

_FEWEST_GRAPHS, _MOST_GRAPHS, _MOST_ROWS = 12, 2000, 200_000
_MOST_CLASSES = 100
_WEIGHTS = "edge weight"
# Shares of a label's variance.
_ALL_BUT_DETERMINED, _TOLD_BY_ONE_CELL, _EXACT_COPY = 0.9, 0.6, 0.98


def graphs_to_check(structure: Structure) -> Indices:
    """Return the positions of as many graphs, evenly spread, as are quick to check."""
    rows_each = (structure.num_nodes + structure.edge_offsets[-1]) / len(structure)
    count = min(len(structure), _MOST_GRAPHS, max(4 * _FEWEST_GRAPHS, int(_MOST_ROWS / rows_each)))
    return np.sort(np.random.default_rng(0).choice(len(structure), count, replace=False))


def check_leaks(graphs: GraphSet, options: ReadOptions) -> None:
    """Stop if one guessed feature all but determines a label, and looks like a copy of it or like a counter."""
    for level, feature, graph_of_row in _guessed_features(graphs, options):
        if not (suspect := _Suspect(feature, graph_of_row, len(graphs))).is_possible:
            continue
        for target in graphs.targets:
            if looks := suspect.resemblance(target):
                keep = "--weight" if level == _WEIGHTS else "--feature"
                raise AcglError(
                    f"The {level} {feature.name!r} alone all but determines {target.name!r}, and looks like "
                    f"{looks}. A score with it would say nothing about the graphs. Leave it out with --ignore "
                    f"{feature.name!r}, or keep it with {keep} {feature.name!r} if it is known before the label is."
                )


def _guessed_features(graphs: GraphSet, options: ReadOptions) -> Iterator[tuple[str, pl.Series, Indices]]:
    levels = [("graph feature", graphs.graph_features, np.ones(len(graphs), np.int64))]
    if "smiles" not in graphs.annotations.columns:  # atoms and bonds have only the features that RDKit gives them
        levels.append(("node feature", graphs.node_features, graphs.structure.node_counts))
        levels.append(("edge feature", graphs.edge_features, graphs.structure.edge_counts))
    if (weights := graphs.schema.edges.weights) and not (options.weight or options.length):
        levels.append(
            (_WEIGHTS, pl.DataFrame({weights.column: graphs.structure.weights}), graphs.structure.edge_counts)
        )
    for level, table, counts in levels:
        named = named_outright(options.feature, table.columns)
        graph_of_row = owners(counts)
        # The features that acgl derives from the structure have spaces in their names.
        yield from (
            (level, feature, graph_of_row) for feature in table if feature.name not in named and " " not in feature.name
        )


def _explained(labels: Floats, guesses: Floats, weights: Floats | None = None) -> float:
    """Return the share of the variance of [rows, columns] labels that the guesses account for."""
    spread = np.average((labels - np.average(labels, 0, weights)) ** 2, 0, weights).sum()
    return float(1 - np.average((labels - guesses) ** 2, 0, weights).sum() / spread) if spread else 0.0


def _group_means(values: Floats, groups: Indices, weights: Floats) -> Floats:
    totals = np.maximum(np.bincount(groups, weights), 1e-300)
    return np.stack([np.bincount(groups, column * weights) / totals for column in values.T], axis=1)


def _ranks(values: np.ndarray) -> Floats:
    return pl.Series(values).rank().to_numpy()


def _correlation(one: Floats, other: Floats) -> float:
    return float(np.corrcoef(one, other)[0, 1]) if np.ptp(one) and np.ptp(other) else 0.0


class _Suspect:
    """One feature, over the graphs that have it. Every graph counts alike, however many rows it has."""

    def __init__(self, feature: pl.Series, graph_of_row: Indices, count: int) -> None:
        self.graphs, self.graph_of_row = np.unique(graph_of_row[feature.is_not_null().to_numpy()], return_inverse=True)
        self.values = feature.drop_nulls()
        self.is_numeric = feature.dtype.is_float()
        self.is_possible = len(self.graphs) >= max(_FEWEST_GRAPHS, count // 2) and self.values.n_unique() > 1
        if not self.is_possible:
            return
        self.weights = 1 / np.bincount(self.graph_of_row)[self.graph_of_row]
        self.has_few_values = self.values.n_unique() <= len(self.graphs) / 3
        if self.is_numeric:
            self.numbers = self.values.cast(pl.Float64).to_numpy()[:, None]
            self.numbers = self.numbers.clip(-1e150, 1e150)
            self.means = _group_means(self.numbers, self.graph_of_row, self.weights)
            self.between_graphs = _explained(self.numbers, self.means[self.graph_of_row], self.weights)
            # Numbers that mostly vary within graphs are measurements, however much they tell.
            self.is_possible = self.between_graphs >= _TOLD_BY_ONE_CELL

    def resemblance(self, target: pl.Series) -> str | None:
        """Return what the feature looks like, if it gives this target away."""
        known = target.gather(self.graphs)
        if known.count() < _FEWEST_GRAPHS:
            return None
        if known.has_nulls():
            kept = known.is_not_null().to_numpy()[self.graph_of_row]
            labelled = _Suspect(self.values.filter(kept), self.graphs[self.graph_of_row[kept]], 0)
            return labelled.resemblance(target) if labelled.is_possible else None
        is_quantity = known.dtype.is_numeric() and known.n_unique() > FEW_VALUES
        if not is_quantity and known.n_unique() > _MOST_CLASSES:
            return None
        labels = (known.to_frame() if is_quantity else known.to_dummies()).cast(pl.Float64).to_numpy()
        if self._is_recoded(labels) or (self.is_numeric and self._is_blurred(known, labels, is_quantity)):
            return "a copy of it"
        return "a counter" if self.is_numeric and self._is_counter(labels) else None

    def _is_recoded(self, labels: Floats) -> bool:
        """Say whether the feature is the label under other names, in most of its cells."""
        if not self.has_few_values:
            return False
        codes = self.values.rank("dense").to_numpy().astype(np.int64) - 1
        if self.is_numeric:
            cells = pl.DataFrame({"graph": self.graph_of_row, "code": codes, "weight": self.weights})
            shares = cells.group_by("graph", "code").sum().group_by("graph").max()["weight"]
            if shares.to_numpy().mean() < 0.8:
                return False
        row_labels = labels[self.graph_of_row]
        guesses = _group_means(row_labels, codes, self.weights)[codes]
        if _explained(row_labels, guesses, self.weights) < _TOLD_BY_ONE_CELL:
            return False
        votes = _group_means(guesses, self.graph_of_row, self.weights)
        if labels.shape[1] > 1:
            votes = np.eye(labels.shape[1])[votes.argmax(1)]
        return _explained(labels, votes) >= _ALL_BUT_DETERMINED

    def _is_blurred(self, known: pl.Series, labels: Floats, is_quantity: bool) -> bool:
        """Say whether the feature is the label with a little noise: in any unit for a quantity, or a class's number."""
        if is_quantity:
            return _correlation(self.numbers[:, 0], labels[self.graph_of_row, 0]) ** 2 >= _EXACT_COPY
        classes = labels.argmax(1)
        centres = _group_means(self.means, classes, np.ones(len(classes)))[:, 0]
        codings = [(_ranks(centres) - 1)[classes]]
        if known.dtype.is_numeric():
            codings.append(known.cast(pl.Float64).to_numpy())
        return any(
            _explained(coding[self.graph_of_row, None], self.numbers, self.weights) >= _ALL_BUT_DETERMINED
            for coding in codings
        )

    def _is_counter(self, labels: Floats) -> bool:
        """Say whether the feature follows the order of the input, and the labels come sorted."""
        follows_order = _correlation(_ranks(self.means[:, 0]), _ranks(self.graphs)) ** 2 >= _ALL_BUT_DETERMINED
        if not follows_order or self.between_graphs < _ALL_BUT_DETERMINED:
            return False
        ordered = labels[np.argsort(self.means[:, 0])]
        return _explained(ordered[1:], ordered[:-1]) >= _TOLD_BY_ONE_CELL
