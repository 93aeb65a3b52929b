"""Splitting a dataset into folds: which graphs train, which validate and which test."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acgl.config.settings import Settings
from acgl.data.graphset import PART_NAMES, Fold, GraphSet
from acgl.data.parsing.raw_table import counted
from acgl.data.structure import Floats, Indices
from acgl.errors import AcglError
from acgl.runtime.console import note
from acgl.trainer.evaluation.groups import copies_of, groups_of, named_groups, note_copies
from acgl.trainer.evaluation.holdout import hold_out
from acgl.trainer.evaluation.metrics import can_score
from acgl.trainer.evaluation.scaffolds import scaffold_split
from acgl.trainer.evaluation.tasks import Task, labelled_positions
from acgl.trainer.evaluation.times import folds_in_time

DEFAULT_FOLDS = 10
_PARTS = ("train", "valid", "test")


def make_folds(graphs: GraphSet, task: Task, settings: Settings) -> tuple[list[Fold], str]:
    """Return the folds, as positions in `graphs`, and a few words on how they were made.

    For a scaffold split, `graphs` carries the scaffolds as its groups. Graphs without any label are in no fold.
    """
    labels = task.labels(graphs.targets)
    labelled = labelled_positions(labels)
    if len(labelled) < len(graphs):
        note(f"Left out {len(graphs) - len(labelled):,} graphs without a label.")
    note_copies(graphs, task)
    strata = task.strata(labels)
    named = named_groups(graphs)
    groups = groups_of(graphs)

    if "time" in graphs.annotations.columns:
        if settings.split or "split" in graphs.annotations.columns:
            raise AcglError("--time-column makes the folds, so give neither --split nor --split-column with it.")
        folds = folds_in_time(graphs, labelled, groups, settings.folds)
        description = f"{counted(len(folds), 'fold')} in order of time"
    elif given := _given_folds(graphs, settings):
        folds, description = given
        folds = [_labelled_part(fold, graphs, labelled) for fold in folds]
        if named is not None and any(np.isin(named[fold.test], named[fold.train]).any() for fold in folds):
            raise AcglError(
                f"The {description} puts graphs of one group on both sides. Mend it, or drop --group-column."
            )
    elif settings.split == "scaffold" and settings.folds is None:
        assert named is not None and groups is not None
        folds = [_labelled_part(scaffold_split(graphs, named, groups), graphs, labelled)]
        description = "scaffold split"
    else:
        count = settings.folds or DEFAULT_FOLDS
        if named is None:
            folds = _folds_with_copies(labelled, strata, copies_of(graphs), count, settings.seed)
            description = f"{count} {'random' if task.stratified_by is None else 'stratified'} folds"
        else:
            assert groups is not None
            present = np.unique(groups[labelled])
            if 1 < len(present) <= count:
                count = len(present)
                folds = [Fold(labelled[groups[labelled] != one], labelled[groups[labelled] == one]) for one in present]
            else:
                folds = cross_validation(labelled, strata, groups, count, settings.seed)
            description = f"{count} {'scaffold' if settings.split else 'group'} folds"

    for number, fold in enumerate(folds):
        if not len(fold.train) or not len(fold.test):
            part = "test" if len(fold.train) else "training"
            raise AcglError(f"Fold {number} of the {description} has no {part} graph with a label.")
    folds = [with_validation(fold, strata, groups, settings) for fold in folds]
    if settings.patience is not None and any(fold.valid is None for fold in folds):
        raise AcglError("patience needs validation graphs. Hold some out, as with --validation 0.1.")
    _check_parts(folds, description, task, labels, task.choose_metric(graphs, settings.metric))
    _note_missing_class(folds, task, labels)
    return folds, description


def seen_in(fold: Fold) -> Indices:
    """Return the graphs that a fold's model learns from or is chosen on."""
    return fold.train if fold.valid is None else np.concatenate([fold.train, fold.valid])


def final_fold(graphs: GraphSet, task: Task, settings: Settings) -> Fold:
    """Return what `--refit` trains on: every graph with a label, less any that `--validation` holds out."""
    labels = task.labels(graphs.targets)
    labelled = labelled_positions(labels)
    return with_validation(Fold(labelled, labelled[:0]), task.strata(labels), groups_of(graphs), settings)


def _check_parts(folds: list[Fold], description: str, task: Task, labels: Floats, metric: str) -> None:
    """Refuse a split that gives no score in any fold, and say what else it cannot show."""
    other_split = "Choose another split, such as --folds 5"
    for part, name in (("test", "test"), ("valid", "validation")):
        parts = [labels[positions] for fold in folds if (positions := getattr(fold, part)) is not None]
        scored = [bool(can_score(metric, part_labels).any()) for part_labels in parts]
        if parts and not any(scored):
            plainer = {"classification": "accuracy", "regression": "rmse"}.get(task.kind)
            raise AcglError(
                f"The {name} graphs of the {description} cannot be scored: {_all_alike(task, parts)}, and {metric} "
                f"needs labels that differ. {other_split}{f', or --metric {plainer}' if plainer else ''}."
            )
        if part == "valid" and not all(scored):
            note(f"{metric} is undefined on the validation graphs of {scored.count(False)} folds, so the loss decides.")
    trained = [labels[fold.train] for fold in folds]
    if task.kind == "classification" and not any(can_score("roc_auc", part).any() for part in trained):
        note(f"The training graphs of the {description} teach nothing: {_all_alike(task, trained)}. {other_split}.")


def _all_alike(task: Task, parts: list[Floats]) -> str:
    """Say, for a message, that the labels within each of these parts are all the same."""
    if len(parts) > 1 or len(task.targets) > 1:
        return f"within each {'fold' if len(parts) > 1 else 'target'} all have the same label"
    label = parts[0][0, 0]
    classes = task.target_classes[0]
    return f"all {len(parts[0]):,} have the label {classes[int(label)] if classes else float(label)!r}"


def _note_missing_class(folds: list[Fold], task: Task, labels: Floats) -> None:
    """Name the class that most test folds lack, if any does."""
    if task.stratified_by is None:
        return
    classes = task.target_classes[task.stratified_by] or []
    strata = task.strata(labels)
    lacking = np.sum([np.bincount(strata[fold.test], minlength=len(classes))[: len(classes)] == 0 for fold in folds], 0)
    if lacking.any():
        worst = lacking.argmax()
        size = counted(int((strata == worst).sum()), "graph")
        where = f"{lacking[worst]} of the {len(folds)} test folds lack" if len(folds) > 1 else "the test graphs lack"
        note(f"The class {classes[worst]!r} has only {size}, and {where} it.")


def folds_as_json(folds: list[Fold], graphs: GraphSet) -> Iterator[bytes]:
    """Yield the text that `--split FILE` reads, a fold at a time: as Python lists, millions of positions are bulky."""
    for number, fold in enumerate(folds):
        parts = {part: graphs.rows[chosen].tolist() for part in _PARTS if (chosen := getattr(fold, part)) is not None}
        yield (", " if number else "[").encode() + json.dumps(parts).encode()
    yield b"]"


def read_split_file(path: str, size: int) -> list[Fold]:
    """Read the folds of `--split FILE`, as positions in an input of `size` graphs."""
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
    """Return one entry of a split file as a fold, or say what is wrong with it."""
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
    nothing_asked = settings.split is None and settings.folds is None and "group" not in graphs.annotations.columns
    if graphs.official_split is not None and (settings.split == "official" or nothing_asked):
        is_benchmark = graphs.task is not None  # a user's own table states no task
        return [graphs.official_split], "official split" if is_benchmark else "data's own split"
    return None


def _folds_of_column(graphs: GraphSet) -> list[Fold]:
    """Return the folds of `--split-column`.

    Words such as train and test make one split. Any other values each name a test fold.
    """
    names = graphs.annotations["split"].str.strip_chars().str.to_lowercase().replace(PART_NAMES)
    if names.null_count():
        raise AcglError(f"The split column is blank for graph {graphs.graph_ids.filter(names.is_null())[0]!r}.")
    rows = {name: graphs.rows[(names == name).to_numpy()] for name in sorted(names.unique(), key=lambda n: (len(n), n))}
    if not rows.keys() & set(_PARTS):
        return [Fold(np.setdiff1d(graphs.rows, test), test) for test in rows.values()]
    if not {"train", "test"} <= rows.keys() <= set(_PARTS):
        raise AcglError(f"The split column must hold train, test and optionally valid (found: {', '.join(rows)}).")
    return [Fold(**rows)]


def _labelled_part(fold: Fold, graphs: GraphSet, labelled: Indices) -> Fold:
    """Turn positions in the input into positions in `graphs`, dropping graphs that were rejected or have no label."""

    def positions(rows: Indices) -> Indices:
        return labelled[np.isin(graphs.rows[labelled], rows)]

    valid = None if fold.valid is None else positions(fold.valid)
    return Fold(positions(fold.train), positions(fold.test), valid if valid is not None and len(valid) else None)


def _folds_with_copies(
    positions: Indices, strata: NDArray[np.int64], copies: Indices | None, count: int, seed: int
) -> list[Fold]:
    """Make folds of the first copy of each molecule, and put its other copies on the same side."""
    if copies is None:
        return cross_validation(positions, strata, None, count, seed)
    molecules = copies[positions]
    firsts = positions[np.unique(molecules, return_index=True)[1]]
    if len(firsts) < count:
        raise AcglError(f"{count} folds need at least {count} different molecules, but there are {len(firsts)}.")
    tested = (np.isin(molecules, copies[fold.test]) for fold in cross_validation(firsts, strata, None, count, seed))
    return [Fold(positions[~is_test], positions[is_test]) for is_test in tested]


def cross_validation(
    positions: Indices, strata: NDArray[np.int64], groups: Indices | None, count: int, seed: int
) -> list[Fold]:
    """Split `positions` into `count` folds that keep the strata in proportion and each group whole."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    strata = strata[positions]
    groups = None if groups is None else groups[positions]
    units = len(positions) if groups is None else len(np.unique(groups))
    if groups is not None and units == 1:
        raise AcglError("All labelled graphs are in one group, so none can be held out. Choose another split.")
    if units < count:
        raise AcglError(f"{count} folds need at least {count} labelled graphs, but there are {units}. Lower --folds.")
    if np.bincount(strata).max() < count:  # scikit-learn refuses to stratify when every class is this small
        strata = np.zeros_like(strata)
    splitter = (StratifiedKFold if groups is None else StratifiedGroupKFold)(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a rare class has its own note
        return [Fold(positions[train], positions[test]) for train, test in splitter.split(positions, strata, groups)]


def with_validation(fold: Fold, strata: NDArray[np.int64], groups: Indices | None, settings: Settings) -> Fold:
    """Hold out the share `settings.validation` of the training graphs, unless the fold has validation graphs."""
    if fold.valid is not None or not settings.validation:
        return fold
    units = fold.train if groups is None else groups[fold.train]
    if units.min() == units.max():
        raise AcglError("There are too few training graphs or groups to hold any out. Pass --validation 0.")
    held = hold_out(strata[fold.train], units, settings.validation, settings.seed)
    return replace(fold, train=fold.train[~held], valid=fold.train[held])
