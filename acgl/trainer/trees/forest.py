"""scikit-learn's extremely randomised trees, kept as plain arrays so that nothing is pickled."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from acgl.data.structure import Floats, offsets_of
from acgl.runtime.jit import kernel
from acgl.trainer.evaluation.metrics import trivial_outputs
from acgl.trainer.evaluation.tasks import Task

MAX_TREES = 400
MIN_TREES = 50
# Trees times training graphs, so that a large set does not wait far longer for its forest than for its network.
_EFFORT = 4_000_000
_MIN_GRAPHS_TO_SPLIT = 5
_MAX_SPLIT_OUTPUTS = 32
_ROWS_AT_A_TIME = 1024


@dataclass(frozen=True)
class Forest:
    """One forest that predicts all targets, with the nodes of all its trees in flat arrays.

    A node sends a graph on to the node `right` if the graph's value in its column is above its threshold, and otherwise
    to the next node.
    """

    roots: NDArray[np.int64]
    columns: NDArray[np.int32]
    """-1 at a leaf."""
    thresholds: NDArray[np.float32]
    right: NDArray[np.int32]
    votes: sparse.csr_array
    """[nodes, targets · (width + 1)]: a leaf's mean over its graphs of each label, and of whether that is known."""

    @classmethod
    def fit(
        cls,
        matrix: sparse.csr_array,
        task: Task,
        labels: Floats,
        weights: Floats,
        sample_weights: Floats | None,
        threads: int,
        seed: int,
    ) -> Self:
        """Grow the trees on a [graphs, columns] matrix.

        `weights`, as [graphs, targets] with 0 for a blank, weigh the leaves' votes, and `sample_weights` the splits.
        """
        from sklearn.ensemble import ExtraTreesRegressor

        contributions = _leaf_contributions(task, labels, weights)
        split_targets = _split_targets(task, labels, seed)
        # Quantities gain from a choice among more columns, and pay for it with fewer trees.
        choice = 1 if task.kind == "classification" else 3
        trees_wanted = min(MAX_TREES, _EFFORT / len(labels)) / (choice * (split_targets.size / len(labels)) ** 0.3)
        fitted = ExtraTreesRegressor(
            max(MIN_TREES, int(trees_wanted)),
            min_samples_split=_MIN_GRAPHS_TO_SPLIT,
            max_features=min(matrix.shape[1], int(np.sqrt(matrix.shape[1]) * choice)),
            n_jobs=threads,
            random_state=seed,
        ).fit(matrix.toarray("F"), split_targets, sample_weights)
        trees = [estimator.tree_ for estimator in fitted.estimators_]
        starts = offsets_of([tree.node_count for tree in trees])
        bare = cls(
            starts[:-1],
            np.concatenate([tree.feature for tree in trees]).clip(-1).astype(np.int32),
            np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
            np.concatenate([tree.children_right + at for tree, at in zip(trees, starts, strict=False)], dtype=np.int32),
            sparse.csr_array((starts[-1], contributions.shape[1])),
        )
        members = bare._reached(matrix).T.tocsr()
        votes = (members @ contributions / np.maximum(members.sum(1), 1)[:, None]).tocsr()
        return replace(bare, votes=votes.astype(np.float32))

    def outputs(self, matrix: sparse.csr_array, task: Task, fallback: Floats) -> Floats:
        """Return [graphs, targets, width]. `fallback` serves where no leaf knows a target."""
        totals = (self._reached(matrix) @ self.votes).toarray().reshape(-1, len(task.targets), task.width + 1)
        known = np.where(task.classifies[:, None], totals[..., :-1].sum(2, keepdims=True), totals[..., -1:])
        return np.where(known > 0, totals[..., :-1] / np.where(known > 0, known, 1), fallback)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return the arrays to save."""
        votes = {name: getattr(self.votes, name) for name in ("data", "indices", "indptr")}
        return {name: getattr(self, name) for name in ("roots", "columns", "thresholds", "right")} | votes

    @classmethod
    def of_arrays(cls, arrays: dict[str, NDArray[Any]], task: Task, width: int) -> Self:
        """Rebuild a saved forest, or raise ValueError. All indices are checked, since the kernel trusts them."""
        roots, columns, right = (arrays[name].astype(np.int64) for name in ("roots", "columns", "right"))
        size = len(columns)
        inner = np.flatnonzero(columns >= 0)
        votes = sparse.csr_array(
            (arrays["data"], arrays["indices"], arrays["indptr"]), (size, len(task.targets) * (task.width + 1))
        )
        votes.check_format()
        if not (
            columns.shape == right.shape == arrays["thresholds"].shape == (size,)
            and roots.ndim == 1
            and ((roots >= 0) & (roots < size)).all()
            and (columns < width).all()
            and ((right[inner] > inner) & (right[inner] < size)).all()
        ):
            raise ValueError("its trees do not hold together")
        thresholds = arrays["thresholds"].astype(np.float32)
        return cls(roots, columns.clip(-1).astype(np.int32), thresholds, right.astype(np.int32), votes)

    def _reached(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """Return [graphs, nodes], with a 1 at each tree's leaf."""
        blocks = (matrix[top : top + _ROWS_AT_A_TIME].toarray() for top in range(0, matrix.shape[0], _ROWS_AT_A_TIME))
        leaves = np.vstack([_descend(rows, self.roots, self.columns, self.thresholds, self.right) for rows in blocks])
        pointers = np.arange(len(leaves) + 1) * len(self.roots)
        return sparse.csr_array((np.ones(leaves.size), leaves.ravel(), pointers), (len(leaves), len(self.columns)))


def _leaf_contributions(task: Task, labels: Floats, weights: Floats) -> sparse.csr_array:
    """Return what each graph adds to its leaf: its weight to its class, or its weighted value and its weight."""
    graphs, targets = np.nonzero(weights)
    known = labels[graphs, targets]
    first = targets * (task.width + 1)
    is_class = task.classifies[targets]
    values = np.r_[weights[graphs, targets] * np.where(is_class, 1, known), weights[graphs, targets][~is_class]]
    columns = np.r_[first + (known * is_class).astype(np.int64), first[~is_class] + task.width]
    places = np.r_[graphs, graphs[~is_class]], columns
    return sparse.csr_array((values, places), (len(labels), len(task.targets) * (task.width + 1)))


def _split_targets(task: Task, labels: Floats, seed: int) -> Floats:
    """Return numbers whose variance the splits should lower. On one-hot classes that is the Gini impurity.

    A blank is the target's mean, which favours no split. Many columns are projected at random onto a few, which
    keeps their distances (Joly, Geurts and Wehenkel, 2014).
    """
    typical = trivial_outputs(task, labels)
    random = np.random.default_rng(seed)
    parts = []
    columns = len(task.targets) * (task.width if task.width > 2 else 1)
    is_mixed = task.kind == "mixed"
    for column, mean, classifies in zip(labels.T, typical, task.classifies, strict=True):
        if classifies:
            projected = task.width > _MAX_SPLIT_OUTPUTS
            codes = random.normal(size=(task.width, _MAX_SPLIT_OUTPUTS)) if projected else np.eye(task.width)
            codes = np.vstack([codes, mean @ codes])[:, int(task.width == 2) :]
            part = codes[np.where(np.isnan(column), task.width, column).astype(np.int64)]
        else:
            part = np.nan_to_num(column - mean[0])[:, None]
        if is_mixed or not classifies:  # so that no target outweighs the others by its unit
            part = part / (np.sqrt(part.var(0).sum()) or 1)
        parts.append(part)
    joined = np.hstack(parts)
    if columns > _MAX_SPLIT_OUTPUTS:
        joined = joined @ random.normal(size=(joined.shape[1], _MAX_SPLIT_OUTPUTS))
    return joined[:, 0] if joined.shape[1] == 1 else joined


@kernel
def _descend(rows: Any, roots: Any, columns: Any, thresholds: Any, right: Any) -> NDArray[np.int32]:
    """Return [rows, trees]: the leaf that each row reaches in each tree."""
    leaves = np.empty((len(rows), len(roots)), np.int32)
    for tree in range(len(roots)):
        for row in range(len(rows)):
            node = roots[tree]
            while columns[node] >= 0:
                node = right[node] if rows[row, columns[node]] > thresholds[node] else node + 1
            leaves[row, tree] = node
    return leaves
