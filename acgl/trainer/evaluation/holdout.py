"""Choosing validation graphs so that the classes stay in proportion and every group stays whole."""

import numpy as np
from numpy.typing import NDArray

from acgl.data.structure import Indices

# A later sweep over the groups may put one back that an earlier sweep took.
_SWEEPS = 2


def hold_out(strata: Indices, groups: Indices, share: float, seed: int) -> NDArray[np.bool_]:
    """Return which graphs to hold out: `share` of each class, as nearly as whole groups allow; never none or all."""
    random = np.random.default_rng(seed)
    _, groups, group_sizes = np.unique(groups, return_inverse=True, return_counts=True)
    class_sizes = np.bincount(strata)
    wanted = _quotas(class_sizes, share)
    held = np.zeros(len(strata), bool)

    # Groups of several give their part of each quota. Single graphs then make up the rest exactly.
    is_single = group_sizes[groups] == 1
    grouped = np.flatnonzero(~is_single)
    grouped = grouped[np.argsort(groups[grouped], kind="stable")]
    members = np.split(grouped, np.cumsum(group_sizes[group_sizes > 1]))[:-1]
    weights = 1 / np.maximum(class_sizes, 1)
    aim = wanted * np.bincount(strata[grouped], minlength=len(wanted)) * weights
    taken = np.zeros_like(wanted)
    for number in np.tile(random.permutation(len(members)), _SWEEPS):
        group = members[number]
        change = np.bincount(strata[group], minlength=len(wanted)) * (-1 if held[group[0]] else 1)
        comes_nearer = (change * (2 * (taken - aim) + change)) @ weights < 0
        if comes_nearer and (taken + change < class_sizes)[change > 0].all():
            held[group] = ~held[group]
            taken += change
    singles = random.permutation(np.flatnonzero(is_single))
    for stratum in np.flatnonzero(wanted > taken):
        held[singles[strata[singles] == stratum][: wanted[stratum] - taken[stratum]]] = True

    # Groups may all be too large for a small quota, and a score needs two classes.
    for stratum in np.argsort(-class_sizes, kind="stable")[:2]:
        candidates = random.permutation(np.unique(groups[strata == stratum]))
        if len(candidates) > 1 and not held[strata == stratum].any():
            held |= groups == candidates[group_sizes[candidates].argmin()]
    return held if 0 < held.sum() < len(held) else groups == group_sizes.argmin()


def _quotas(class_sizes: Indices, share: float) -> Indices:
    """Return how many of each class to hold out. Rounding the running total keeps their sum right."""
    quotas = np.diff(np.rint(np.cumsum(class_sizes) * share), prepend=0).astype(np.int64)
    return quotas.clip(0, np.maximum(class_sizes - 1, 0))
