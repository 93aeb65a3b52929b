"""k-means on embeddings, and how well clusters match classes."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from acgl.data.structure import Indices

CLUSTER_METRICS = ("accuracy", "nmi", "ari")


def assign_clusters(embeddings: NDArray[np.floating], count: int, seed: int) -> Indices:
    """Run k-means on the embeddings scaled to unit length. With too few distinct ones, some clusters stay empty."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return KMeans(count, n_init=10, random_state=seed).fit_predict(normalize(embeddings)).astype(np.int64)


def score_clusters(labels: NDArray[np.float64], clusters: Indices) -> dict[str, float]:
    """Score on the graphs that have a label. Accuracy is that of the best one-to-one match of clusters and classes."""
    known = ~np.isnan(labels)
    classes = labels[known].astype(np.int64)
    clusters = clusters[known]
    counts = contingency_matrix(classes, clusters)
    return {
        "accuracy": float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(classes)),
        "nmi": float(normalized_mutual_info_score(classes, clusters)),
        "ari": float(adjusted_rand_score(classes, clusters)),
    }
