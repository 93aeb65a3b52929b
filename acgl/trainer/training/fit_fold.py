"""Training a fold's members, and weighting them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from acgl.config.settings import TREES, Settings
from acgl.data.graphset import Fold
from acgl.trainer.evaluation.groups import groups_of
from acgl.trainer.evaluation.metrics import perfect_outputs
from acgl.trainer.evaluation.splits import with_validation
from acgl.trainer.inputs.problem import Problem, sample_within, windows
from acgl.trainer.models.fold_model import FoldModel, Member
from acgl.trainer.models.tree_model import TreeModel
from acgl.trainer.training.checkpoint import Checkpoint
from acgl.trainer.training.loop import Epoch, fit

Floats = NDArray[np.float64]

# A member that knows nothing gives flat probabilities, which sway no vote. So classes need no fitted weights, and
# small sets are spared their noise.
CLASS_WEIGHTS = {"network": 0.25, "acgl": 0.15, "trees": 0.6}
_BYTES_FOR_TREES = 1_500_000_000
_HELD_OUT_FOR_WEIGHTS = 0.2
_MIN_GRAPHS_TO_HOLD_OUT = 20


@dataclass(frozen=True)
class FittedBlend:
    blend: FoldModel
    outputs: dict[str, Floats]
    """Each member's, for the fold's test graphs."""
    curve: list[Epoch]
    chosen_epoch: int | None


def member_names(settings: Settings) -> list[str]:
    if settings.ensemble:
        return list(CLASS_WEIGHTS)
    return ["trees"] if settings.encoder == TREES else ["network", "trees"] if settings.with_trees else ["network"]


def fit_blend(
    problem: Problem, fold: Fold, device: torch.device, number: int = 0, checkpoints: Path | None = None
) -> FittedBlend:
    """Train all members on one fold. The curve is the main network's."""
    settings = problem.settings
    fitted = _fit_members(problem, fold, device, number, checkpoints)
    if not settings.ensemble or problem.task is None:
        return fitted
    if problem.task.kind == "classification":
        weights = CLASS_WEIGHTS
    else:
        weights = _least_squares_weights(problem, fold, device, number, checkpoints and checkpoints / "weights")
    return replace(fitted, blend=FoldModel(fitted.blend.members, weights))


def _fit_members(
    problem: Problem, fold: Fold, device: torch.device, number: int, checkpoints: Path | None
) -> FittedBlend:
    """Train each member on this fold. Until they are weighted, the blend answers as its first member does."""
    names, members, outputs = member_names(problem.settings), dict[str, Member](), {}
    curve, chosen_epoch = [], None
    for name in names:
        if name == "trees":
            members[name], outputs[name] = _fit_trees(problem, fold, number)
            continue
        settings = replace(problem.settings, encoder="mlp") if name == "acgl" else problem.settings
        fitted = fit(
            replace(problem, settings=settings),
            fold,
            device,
            number,
            Checkpoint(checkpoints / name) if checkpoints else None,
        )
        members[name], outputs[name] = fitted.model, fitted.outputs
        if name == "network":
            curve, chosen_epoch = fitted.curve, fitted.chosen_epoch
    return FittedBlend(FoldModel(members, dict.fromkeys(names, 0.0) | {names[0]: 1.0}), outputs, curve, chosen_epoch)


def _fit_trees(problem: Problem, fold: Fold, number: int) -> tuple[TreeModel, Floats]:
    assert problem.task is not None
    random = np.random.default_rng([problem.settings.seed, number])
    train = sample_within(problem.graphs, fold.train, _BYTES_FOR_TREES, random)
    model = TreeModel.fit(*problem.take(train), problem.settings, problem.task, int(random.integers(2**32)))
    parts = [model.outputs(model.profile.census(*problem.take(part))) for part in windows(problem.graphs, fold.test)]
    return model, np.concatenate(parts) if parts else np.empty(0)


def _least_squares_weights(
    problem: Problem, fold: Fold, device: torch.device, number: int, checkpoints: Path | None
) -> dict[str, float]:
    """Train the members once more without a fifth of the training graphs, and fit the weights on that fifth."""
    from scipy.optimize import nnls

    assert problem.task is not None
    groups, labels = groups_of(problem.graphs), problem.task.labels(problem.graphs.targets)
    units = len(fold.train) if groups is None else len(np.unique(groups[fold.train]))
    if units < _MIN_GRAPHS_TO_HOLD_OUT:
        return dict.fromkeys(CLASS_WEIGHTS, 1 / len(CLASS_WEIGHTS))
    holding_out = replace(problem.settings, validation=_HELD_OUT_FOR_WEIGHTS)
    inner = with_validation(replace(fold, valid=None), problem.task.strata(labels), groups, holding_out)
    assert inner.valid is not None
    outputs = _fit_members(problem, Fold(inner.train, inner.valid, fold.valid), device, number, checkpoints).outputs
    perfect = perfect_outputs(problem.task, labels[inner.valid])
    errors = np.nan_to_num(np.stack([answers - perfect for answers in outputs.values()], axis=3))
    # Every target counts alike, whatever its unit.
    sizes = np.sqrt((errors**2).mean((0, 2, 3), keepdims=True))
    errors = (errors / np.maximum(sizes, 1e-300)).reshape(-1, len(outputs))
    # Asking the weights to sum to 1 only scales the best ones, so dividing by their sum is exact.
    rows = np.vstack([errors / np.sqrt(len(errors)), np.ones(len(outputs))])
    weights, _ = nnls(rows, np.r_[np.zeros(len(errors)), 1])
    return dict(zip(outputs, (weights / weights.sum()).tolist(), strict=True))
