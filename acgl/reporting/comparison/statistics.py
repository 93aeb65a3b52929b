"""Whether differences between scores are more than noise."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from acgl.runs.display import FEWEST_SCORES

CONFIDENCE = 0.95


def paired_interval(differences: ArrayLike, test_per_train: float) -> tuple[float, float] | None:
    """Return the interval of the mean difference, or None if there are too few pairs.

    Folds share training graphs, so their scores vary less than independent ones would. Nadeau and Bengio (2003)
    correct for that by multiplying the variance by 1/k + test/train instead of 1/k.
    """
    values = np.asarray(differences, float)
    if len(values) < FEWEST_SCORES:
        return None
    error = np.sqrt(values.var(ddof=1) * (1 / len(values) + test_per_train))
    reach = stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1) * error
    return float(values.mean() - reach), float(values.mean() + reach)


def average_ranks(merits: NDArray[np.float64]) -> NDArray[np.float64]:
    """Rank the models of each row of [blocks, models], 1 for the highest, and average over the blocks."""
    return stats.rankdata(-merits.round(12), axis=1).mean(0)


def critical_difference(blocks: int, models: int) -> float:
    """Return the smallest gap between two average ranks that Nemenyi's test calls real (Demšar, 2006)."""
    return float(
        stats.studentized_range.ppf(CONFIDENCE, models, np.inf) * np.sqrt(models * (models + 1) / (12 * blocks))
    )
