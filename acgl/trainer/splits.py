"""Which graphs train, which validate and which test."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.config import Settings
from acgl.console import note
from acgl.data.graphs import Fold, GraphSet
from acgl.data.structure import Indices
from acgl.errors import AcglError
from acgl.trainer.tasks import Task

DEFAULT_FOLDS = 10
_PARTS = ("train", "valid", "test")
_PART_NAMES = {"training": "train", "val": "valid", "validation": "valid", "dev": "valid", "testing": "test"}


def make_folds(graphs: GraphSet, task: Task, settings: Settings) -> tuple[list[Fold], str]:
    """Return the folds, as positions in `graphs`, and a few words on how they were made.

    For a scaffold split, `graphs` carries the scaffolds as its groups. Graphs without any label are in no fold.
    """
    labels = task.labels(graphs.targets)
    labelled = np.flatnonzero(~np.isnan(labels).all(1))
    if len(labelled) < len(graphs):
        note(f"Left out {len(graphs) - len(labelled):,} graphs without a label.")
    stratified = task.classes is not None and len(task.targets) == 1
    strata, groups = task.strata(labels), groups_of(graphs)

    if given := _given_folds(graphs, settings):
        folds, description = [_among(fold, graphs, labelled) for fold in given[0]], given[1]
    elif settings.split == "scaffold" and settings.folds is None and groups is not None:
        folds, description = [_largest_groups_train(labelled, groups)], "scaffold split"
    else:
        count = settings.folds or DEFAULT_FOLDS
        folds = _cross_validation(labelled, strata, groups, count, settings.seed)
        kind = (
            "scaffold"
            if settings.split
            else "group"
            if groups is not None
            else "stratified"
            if stratified
            else "random"
        )
        description = f"{count} {kind} folds"
        if task.classes is not None and stratified and (sizes := np.bincount(strata[labelled])).min() < count:
            rarest = task.classes[0][sizes.argmin()]
            note(f"The class {rarest!r} has only {sizes.min()} graphs, so some of the {count} test folds lack it.")

    for number, fold in enumerate(folds):
        if not len(fold.train) or not len(fold.test):
            part = "test" if len(fold.train) else "training"
            raise AcglError(f"Fold {number} of the {description} has no {part} graph with a label.")
    if groups is not None and any(np.isin(groups[fold.test], groups[fold.train]).any() for fold in folds):
        raise AcglError(f"The {description} puts graphs of one group on both sides. Mend it, or drop --group-column.")
    folds = [with_validation(fold, strata, groups, settings) for fold in folds]
    if settings.patience is not None and any(fold.valid is None for fold in folds):
        raise AcglError("patience needs validation graphs. Hold some out, as with --validation 0.1.")
    return folds, description


def folds_as_json(folds: list[Fold], graphs: GraphSet) -> Iterator[bytes]:
    """Yield the text that `--split FILE` reads, a fold at a time: as Python lists, millions of positions are bulky."""
    for number, fold in enumerate(folds):
        parts = {part: graphs.rows[own].tolist() for part in _PARTS if (own := getattr(fold, part)) is not None}
        yield (", " if number else "[").encode() + json.dumps(parts).encode()
    yield b"]"


def read_split_file(path: str, size: int) -> list[Fold]:
    try:
        entries = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise AcglError(
            f"Cannot read the split file {path}: {error.strerror}. --split takes official, scaffold or a JSON file."
        ) from error
    except (ValueError, RecursionError) as error:
        raise AcglError(f"The split file {path} is not valid JSON: {error}.") from error
    entries = [entries] if isinstance(entries, dict) else entries
    if not isinstance(entries, list) or not entries:
        raise AcglError(f'{path} must hold a list of folds, each like {{"train": [0, 1], "test": [2]}}.')
    return [_checked_fold(entry, size, f"{path}, fold {number}") for number, entry in enumerate(entries)]


def _checked_fold(entry: Any, size: int, where: str) -> Fold:
    if not isinstance(entry, dict) or not {"train", "test"} <= entry.keys() <= set(_PARTS):
        found = f"keys {', '.join(entry)}" if isinstance(entry, dict) else f"a {type(entry).__name__}"
        raise AcglError(f"{where}: expected the keys train, test and optionally valid, but found {found}.")
    entry = {part: positions for part, positions in entry.items() if positions is not None or part != "valid"}
    seen: dict[int, str] = {}
    for part, positions in entry.items():
        if not isinstance(positions, list):
            raise AcglError(f"{where}: {part} must be a list of positions.")
        for position in positions:
            if type(position) not in (int, float) or not 0 <= position < size or position % 1:
                raise AcglError(f"{where}: {part} holds {position!r}, not a whole number from 0 to {size - 1}.")
            if position in seen:
                raise AcglError(f"{where}: graph {position} is in {seen[position]} and again in {part}.")
            seen[position] = part
    return Fold(**{part: np.array(positions, np.int64) for part, positions in entry.items()})


def _given_folds(graphs: GraphSet, settings: Settings) -> tuple[list[Fold], str] | None:
    """Return the folds that the user or the dataset fixed, if any, as positions in the input."""
    if "split" in graphs.annotations.columns:
        if settings.split or settings.folds:
            raise AcglError("--split-column fixes the folds, so give neither --split nor --folds with it.")
        return _folds_of_column(graphs), "split column"
    if settings.split not in (None, "official", "scaffold"):
        return read_split_file(str(settings.split), graphs.input_size), f"split in {Path(str(settings.split)).name}"
    if settings.split == "official" and graphs.official_split is None:
        raise AcglError(f"{graphs.name} has no official split. Use --folds, or --split with a JSON file.")
    nothing_asked = settings.split is None and settings.folds is None and groups_of(graphs) is None
    if graphs.official_split is not None and (settings.split == "official" or nothing_asked):
        return [graphs.official_split], "official split"
    return None


def _folds_of_column(graphs: GraphSet) -> list[Fold]:
    """Words such as train and test make one split; any other values each name a test fold."""
    names = graphs.annotations["split"].str.strip_chars().str.to_lowercase().replace(_PART_NAMES)
    if names.null_count():
        raise AcglError(f"The split column is blank for graph {graphs.graph_ids.filter(names.is_null())[0]!r}.")
    rows = {name: graphs.rows[(names == name).to_numpy()] for name in sorted(names.unique(), key=lambda n: (len(n), n))}
    if not rows.keys() & set(_PARTS):
        return [Fold(np.setdiff1d(graphs.rows, test), test) for test in rows.values()]
    if not {"train", "test"} <= rows.keys() <= set(_PARTS):
        raise AcglError(f"The split column must hold train, test and optionally valid (found: {', '.join(rows)}).")
    return [Fold(**rows)]


def _among(fold: Fold, graphs: GraphSet, labelled: Indices) -> Fold:
    """Turn positions in the input into positions in `graphs`, dropping graphs that were rejected or have no label."""

    def positions(rows: Indices) -> Indices:
        return labelled[np.isin(graphs.rows[labelled], rows)]

    valid = None if fold.valid is None else positions(fold.valid)
    return Fold(positions(fold.train), positions(fold.test), valid if valid is not None and len(valid) else None)


def groups_of(graphs: GraphSet) -> Indices | None:
    """Number the groups in order of appearance. A graph with a blank group is a group of its own."""
    if "group" not in graphs.annotations.columns:
        return None
    table = graphs.annotations.select("group").with_row_index("row")
    first = pl.when(pl.col("group").is_null()).then("row").otherwise(pl.col("row").min().over("group"))
    return table.select(first.rank("dense") - 1).to_series().to_numpy().astype(np.int64)


def _largest_groups_train(positions: Indices, groups: Indices) -> Fold:
    """Fill 80% for training with the largest groups, then 10% for validation. The rarest groups test."""
    sizes = np.bincount(groups[positions])
    room = np.array([0.8, 0.1, np.inf]) * len(positions)
    part_of = np.zeros(len(sizes), np.int64)
    for group in np.argsort(-sizes, kind="stable"):
        part_of[group] = np.argmax(room >= sizes[group])
        room[part_of[group]] -= sizes[group]
    train, valid, test = (positions[part_of[groups[positions]] == part] for part in range(3))
    return Fold(train, test, valid if len(valid) else None)


def _cross_validation(
    positions: Indices, strata: NDArray[np.int64], groups: Indices | None, count: int, seed: int
) -> list[Fold]:
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    own_strata, own_groups = strata[positions], None if groups is None else groups[positions]
    units = len(positions) if own_groups is None else len(np.unique(own_groups))
    if units < count:
        what = "labelled graphs" if groups is None else "groups"
        raise AcglError(f"{count} folds need at least {count} {what}, but there are {units}. Lower --folds.")
    if np.bincount(own_strata).max() < count:  # scikit-learn refuses to stratify when every class is this small
        own_strata = np.zeros_like(own_strata)
    splitter = (StratifiedKFold if groups is None else StratifiedGroupKFold)(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a rare class has its own note
        return [
            Fold(positions[train], positions[test]) for train, test in splitter.split(positions, own_strata, own_groups)
        ]


def with_validation(fold: Fold, strata: NDArray[np.int64], groups: Indices | None, settings: Settings) -> Fold:
    """Hold out one of round(1 / validation) inner folds."""
    if fold.valid is not None or not settings.validation:
        return fold
    units = len(fold.train) if groups is None else len(np.unique(groups[fold.train]))
    if units < 2:
        raise AcglError("There are too few training graphs or groups to hold any out. Pass --validation 0.")
    inner = _cross_validation(fold.train, strata, groups, min(units, round(1 / settings.validation)), settings.seed)
    held = next(each for each in inner if len(each.test) and len(each.train))
    return replace(fold, train=held.train, valid=held.test)
