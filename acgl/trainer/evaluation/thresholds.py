"""Decision thresholds for rare classes, which a threshold of one half would hardly ever predict.

They follow from the training labels alone. A threshold fitted to held-out errors does no better, since it rests on a
few dozen positives, and it costs a second training.
"""

import numpy as np

from acgl.data.structure import Floats
from acgl.trainer.evaluation.tasks import Task, has_rare_class

Thresholds = dict[str, float]
"""For some of the targets with two classes, the probability above which the positive class is predicted."""


def choose_thresholds(task: Task, metrics: list[str], labels: Floats, weights: Floats) -> Thresholds:
    """Return a threshold for each target that has a rare class, given the training labels and each target's metric.

    `weights` are those of the loss. Where they even out the classes, the threshold comes out as one half.
    """
    thresholds = {}
    for place in np.flatnonzero(np.array(task.widths) == 2):
        is_positive = labels[:, place] == 1
        positives = is_positive @ weights[:, place]
        negatives = ~is_positive @ weights[:, place]
        wants_hits = has_rare_class(labels[:, place]) and metrics[place] not in ("accuracy", "precision")
        if not (wants_hits and positives and negatives):
            continue
        # The class's own odds are best for balanced accuracy, and even odds for accuracy. F1 and MCC peak in between.
        odds = (positives / negatives) ** (1 if metrics[place] in ("balanced_accuracy", "recall") else 0.5)
        thresholds[task.targets[place]] = float(odds / (1 + odds))
    return thresholds


def tilted(task: Task, outputs: Floats, thresholds: Thresholds) -> Floats:
    """Rescale the probabilities so that each threshold lies at one half, and so the larger one is the decision.

    The order of the graphs stays, so all metrics can be taken from the result.
    """
    if not thresholds:
        return outputs
    places = [place for place, target in enumerate(task.targets) if target in thresholds]
    levels = np.array([thresholds[task.targets[place]] for place in places])
    scaled = outputs[:, places, :2] * np.stack([levels, 1 - levels], axis=1)
    result = outputs.copy()
    result[:, places, :2] = scaled / scaled.sum(2, keepdims=True)
    return result
