"""Calibrating probabilities, so that of the graphs that get 0.8, four in five belong to that class."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from acgl.data.structure import Floats, Indices

# Shared among the classes before logarithms are taken, since trees answer with exact zeros.
_FLOOR = 2e-4
# A model that knows nothing gets flat probabilities, but its ranking of the graphs stays.
_LEAST_SLOPE = 0.01
# How firmly a few labels leave the probabilities as they are.
_PRIOR = 1.0
_MAX_STEPS = 30
_MAX_CELLS = 1_000_000


@dataclass(frozen=True)
class Calibration:
    """A straight line through the logarithms of one target's probabilities (Platt, 1999; Guo et al., 2017)."""

    classes: int
    slope: float
    offset: float
    """Added to the last class alone. Without it, the most probable class stays the most probable."""

    @classmethod
    def fit(cls, probabilities: Floats, labels: Indices, with_offset: bool) -> Self:
        """Find the line that makes held-out labels most likely, given their [graphs, classes] probabilities."""
        stride = probabilities.size // _MAX_CELLS + 1
        logarithms = _logarithms(probabilities[::stride])
        labels = labels[::stride]
        classes = probabilities.shape[1]
        is_last = np.arange(classes) == classes - 1
        terms = np.stack([logarithms, np.broadcast_to(is_last * with_offset, logarithms.shape)])
        # As if one of the labels were drawn by lot, so that a few graphs without an error do not give certainty.
        doubt = 1 / (len(labels) + 1)
        observed = ((1 - doubt) * terms[:, np.arange(len(labels)), labels] + doubt * terms.mean(2)).sum(1)
        # Newton's method. From flat probabilities, where the curvature is greatest, its steps do not overshoot.
        line = np.zeros(2)
        for _ in range(_MAX_STEPS):
            shares = _softmax(line[0] * terms[0] + line[1] * terms[1])
            expected = (terms * shares).sum(2)
            centred = (terms - expected[..., None]).reshape(2, -1)
            curvature = (centred * shares.ravel()) @ centred.T + _PRIOR * np.eye(2)
            step = np.linalg.solve(curvature, observed - expected.sum(1) - _PRIOR * (line - (1, 0)))
            line += step / max(1, np.abs(step).max())
            if np.abs(step).max() < 1e-6:
                break
        if line[0] < _LEAST_SLOPE:
            odds = ((labels == 1).sum() + 1) / ((labels == 0).sum() + 1)
            return cls(classes, _LEAST_SLOPE, float(np.log(odds)) if with_offset else 0.0)
        return cls(classes, *line.tolist())

    def __call__(self, probabilities: Floats) -> Floats:
        """Return [graphs, classes] probabilities, calibrated."""
        scores = self.slope * _logarithms(probabilities)
        scores[:, -1] += self.offset
        return _softmax(scores)


def geometric_mean(probabilities: Floats) -> Floats:
    """Average [models, graphs, classes] probabilities by their logarithms.

    That is as sure of itself as one model is, which calibration was fitted to. A plain mean is flatter.
    """
    floor = _FLOOR / probabilities.shape[2]
    means = np.maximum(np.exp(np.log(probabilities + floor).mean(0)) - floor, 0)
    return means / means.sum(1, keepdims=True)


def _logarithms(probabilities: Floats) -> Floats:
    return np.log(probabilities + _FLOOR / probabilities.shape[1])


def _softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)
