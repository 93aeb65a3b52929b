"""Splitting molecules by their Bemis-Murcko scaffolds."""

from dataclasses import replace

import numpy as np

from acgl.data.graphset import Fold, GraphSet
from acgl.data.structure import Indices
from acgl.errors import AcglError
from acgl.runtime.paths import PathLike

_TRAIN_SHARE = 0.8
_TRAIN_AND_VALID_SHARE = 0.9
_TRAIN, _VALID, _TEST = _PARTS = range(3)


def grouped_by_scaffold(graphs: GraphSet, folds: int | None, jobs: int | None, cache: PathLike | None) -> GraphSet:
    """Return the graphs with their scaffolds as their groups.

    The single split takes the scaffolds of the SMILES as written, as DeepChem and OGB do. Cross-validation takes those
    of the parent molecules, without their salts.
    """
    from acgl.data.molecules.parsed import scaffolds

    annotations = graphs.annotations
    if "smiles" not in annotations.columns:
        hint = " Its own split is --split official." if graphs.official_split else ""
        raise AcglError(f"A scaffold split needs SMILES, and {graphs.name} has none.{hint}")
    if "group" in annotations.columns:
        raise AcglError("Give either --split scaffold or --group-column, not both.")
    column = "written_smiles" if folds is None and "written_smiles" in annotations.columns else "smiles"
    return replace(graphs, annotations=annotations.with_columns(group=scaffolds(annotations[column], jobs, cache)))


def scaffold_split(graphs: GraphSet, scaffolds: Indices, groups: Indices) -> Fold:
    """Return the split of DeepChem and OGB, in positions of the input.

    `scaffolds` are numbered in order of appearance. `groups` join those that share a molecule, as a salt's scaffold
    and its parent's may. Such a group goes whole to the part that has most of it, and in a tie to the later part.
    """
    votes = np.zeros((groups.max() + 1, len(_PARTS)), np.int64)
    np.add.at(votes, (groups, _deal(np.bincount(scaffolds))[scaffolds]), 1)
    parts = _TEST - votes[:, ::-1].argmax(1)[groups]
    train, valid, test = (graphs.rows[parts == part] for part in _PARTS)
    return Fold(train, test, valid)


def _deal(sizes: Indices) -> Indices:
    """Return each scaffold's part. The largest are dealt first, and among those of one size the last seen."""
    parts = np.full(len(sizes), _TEST)
    total = int(sizes.sum())
    training = validating = 0
    for scaffold in np.argsort(sizes, kind="stable")[::-1]:
        size = sizes[scaffold]
        if training + size <= _TRAIN_SHARE * total:
            parts[scaffold] = _TRAIN
            training += size
        elif training + validating + size <= _TRAIN_AND_VALID_SHARE * total:
            parts[scaffold] = _VALID
            validating += size
    return parts
