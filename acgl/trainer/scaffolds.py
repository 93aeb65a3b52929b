"""Splitting molecules by their Bemis-Murcko scaffolds."""

import numpy as np

from acgl.data.graphs import Fold, GraphSet
from acgl.data.structure import Indices

_TRAIN_SHARE, _TRAIN_AND_VALID_SHARE = 0.8, 0.9


def scaffold_split(graphs: GraphSet, scaffolds: Indices) -> Fold:
    """Return the split of DeepChem and OGB, in positions of the input. `scaffolds` count up in order of appearance.

    Scaffolds are dealt from the largest down, and among those of one size the last seen comes first. Each goes to
    training if that stays within 80%, else to validation if both together stay within 90%, else to the test.
    """
    sizes = np.bincount(scaffolds)
    part_of = np.full(len(sizes), 2)
    training = validating = 0
    for scaffold in np.argsort(sizes, kind="stable")[::-1]:
        size = sizes[scaffold]
        if training + size <= _TRAIN_SHARE * len(graphs):
            part_of[scaffold] = 0
            training += size
        elif training + validating + size <= _TRAIN_AND_VALID_SHARE * len(graphs):
            part_of[scaffold] = 1
            validating += size
    train, valid, test = (graphs.rows[part_of[scaffolds] == part] for part in range(3))
    return Fold(train, test, valid)
