"""Training on one fold: building each member of the model, training it, and weighting the members."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from acgl.config.settings import TREES, Settings
from acgl.data.graphset import Fold
from acgl.data.structure import Floats, Indices
from acgl.trainer.device import current, seeded, torch_threads
from acgl.trainer.evaluation.groups import groups_of
from acgl.trainer.evaluation.metrics import output_errors
from acgl.trainer.evaluation.splits import with_validation
from acgl.trainer.inputs.featurizer import Featurizer
from acgl.trainer.inputs.loader import Batches, Loader, SpillLoader
from acgl.trainer.inputs.merging import merge_alike
from acgl.trainer.inputs.problem import Problem, sample_within, windows
from acgl.trainer.models.fold_model import FoldModel
from acgl.trainer.models.network_model import NetworkModel
from acgl.trainer.models.prepared import Member
from acgl.trainer.models.tree_model import TreeModel
from acgl.trainer.training.checkpoint import Checkpoint, Checkpoints
from acgl.trainer.training.loop import Epoch, LoopState, TrainingLoop
from acgl.trainer.training.objectives import UNSUPERVISED, Supervised
from acgl.trainer.training.optimizers import Adam, Muon
from acgl.trainer.training.recipe import Recipe
from acgl.trainer.training.tuning import choose_settings, inner_folds

# A member that knows nothing gives flat probabilities, which sway no vote. So classes need no fitted weights, and
# small sets are spared their noise.
CLASS_WEIGHTS = {"network": 0.25, "acgl": 0.15, "trees": 0.6}
_BYTES_FOR_SCALES = 200_000_000
_BYTES_FOR_TREES = 1_500_000_000
_HELD_OUT_FOR_WEIGHTS = 0.2
_MIN_GRAPHS_TO_HOLD_OUT = 20


class FittedNetwork(NamedTuple):
    """A trained network, its outputs for the test graphs, and how its training went."""

    model: NetworkModel
    outputs: Floats
    state: LoopState


@dataclass(frozen=True)
class FittedBlend:
    """A fold's trained model, with its outputs for the test graphs and its main network's training curve."""

    blend: FoldModel
    outputs: dict[str, Floats]
    """Each member's, for the fold's test graphs."""
    curve: list[Epoch]
    chosen_epoch: int | None


def member_names(settings: Settings) -> list[str]:
    """Name the members that these settings train on each fold, the main one first."""
    if settings.ensemble:
        return list(CLASS_WEIGHTS)
    if settings.encoder == TREES:
        return ["trees"]
    return ["network", "trees"] if settings.with_trees else ["network"]


def count_fits(problem: Problem, fold: Fold) -> int:
    """Count the models that `fit_blend` trains."""
    settings = problem.settings
    for_tuning = len(settings.candidates()) * len(inner_folds(problem, fold)) if settings.tune else 0
    return for_tuning + len(member_names(settings)) * (1 + _fits_weights(problem))


def _fits_weights(problem: Problem) -> bool:
    return problem.settings.ensemble and problem.task is not None and problem.task.kind != "classification"


def fit_blend(
    problem: Problem, fold: Fold, device: torch.device, number: int = 0, checkpoints: Checkpoints | None = None
) -> FittedBlend:
    """Choose any tuned settings, then train and weight all members on the fold with this `number`."""
    fit_members = partial(_fit_members, device=device, number=number, checkpoints=checkpoints)

    def outputs_of(tried: Problem, inner: Fold) -> Floats:
        (outputs,) = fit_members(tried, inner).outputs.values()
        return outputs

    if problem.settings.tune:
        problem = replace(problem, settings=choose_settings(problem, fold, outputs_of))
    fitted = fit_members(problem, fold)
    blend = replace(fitted.blend, thresholds=problem.thresholds(fold.train) if problem.task else {})
    if problem.settings.ensemble:
        weights = _least_squares_weights(problem, fold, fit_members) if _fits_weights(problem) else CLASS_WEIGHTS
        blend = replace(blend, weights=weights)
    return replace(fitted, blend=blend)


def _fit_members(
    problem: Problem, fold: Fold, device: torch.device, number: int, checkpoints: Checkpoints | None
) -> FittedBlend:
    """Train each member on this fold. Until they are weighted, the blend answers as its first member does."""
    names = member_names(problem.settings)
    members: dict[str, Member] = {}
    outputs = {}
    curve = []
    chosen_epoch = None
    for name in names:
        checkpoint = checkpoints.begin(name) if checkpoints else None
        if name == "trees":
            members[name], outputs[name] = _fit_trees(problem, fold, number)
            continue
        settings = replace(problem.settings, encoder="mlp") if name == "acgl" else problem.settings
        members[name], outputs[name], state = fit_network(
            replace(problem, settings=settings), fold, device, number, checkpoint
        )
        if name == "network":
            curve = state.curve
            chosen_epoch = state.chosen_epoch or len(curve)
    return FittedBlend(FoldModel(members, dict.fromkeys(names, 0.0) | {names[0]: 1.0}), outputs, curve, chosen_epoch)


def _no_outputs(problem: Problem) -> Floats:
    """Return the outputs for a fold without test graphs."""
    return np.empty((0, len(problem.task.targets), problem.task.width) if problem.task else 0)


def fit_network(
    problem: Problem, fold: Fold, device: torch.device, number: int = 0, checkpoint: Checkpoint | None = None
) -> FittedNetwork:
    """Train one network on the fold with this `number`. The seed and that number decide all random draws."""
    random = np.random.default_rng([problem.settings.seed, number])
    with current(device), torch_threads(problem.settings.threads), seeded(int(random.integers(2**63)), device):
        loop = build_loop(problem, fold.train, device, random)
        loop.run(fold.valid, checkpoint)
        outputs = loop.model.outputs(loop.loader, fold.test) if len(fold.test) else _no_outputs(problem)
    return FittedNetwork(loop.model.cpu().eval(), outputs, loop.state)


def build_loop(problem: Problem, train: Indices, device: torch.device, random: np.random.Generator) -> TrainingLoop:
    """Build a new network, with the loader, objective and optimiser that will train it on the graphs at `train`."""
    settings = problem.settings
    featurizer, loader = _build_loader(problem, train, device)
    model = NetworkModel(settings, featurizer, problem.task, int(loader.sizes[train].max()))
    objective: nn.Module
    if problem.task is None:
        objective = UNSUPERVISED[str(settings.method)](model.network, settings.width)
    else:
        objective = Supervised(
            problem.task, problem.labels, train, problem.weights(train), problem.bounds, problem.loss
        )
        model.decoder = objective.decoder
    parameters = nn.ModuleList([model, objective]).to(device).parameters()
    recipe = Recipe.of(problem, train)
    optimizer: Adam | Muon
    if settings.optimizer == "muon":
        # ACRead multiplies its weights together, so a strong decay would flatten it into a mean for good.
        optimizer = Muon(parameters, recipe.weight_decay, spared=model.network.readout.parameters())
    else:
        optimizer = Adam(parameters, recipe.weight_decay, decoupled=settings.optimizer == "adamw")
    return TrainingLoop(problem, train, loader, model, objective, optimizer, recipe, device, random)


def _build_loader(problem: Problem, train: Indices, device: torch.device) -> tuple[Featurizer, Batches]:
    """Fit the featurizer on the training graphs, or on a sample of them if they stay on disk, and make the loader."""
    settings = problem.settings
    if isinstance(problem.centrality, np.ndarray):
        featurizer, encoded = Featurizer.fit(problem.graphs, problem.centrality, train, settings.extras)
        return featurizer, Loader(merge_alike(encoded, settings), device)
    sample = sample_within(problem.graphs, train, _BYTES_FOR_SCALES, np.random.default_rng(settings.seed))
    featurizer, _ = Featurizer.fit(*problem.take(sample), np.arange(len(sample)), settings.extras)
    return featurizer, SpillLoader(problem, featurizer, device)


def _fit_trees(problem: Problem, fold: Fold, number: int) -> tuple[TreeModel, Floats]:
    """Train the tree model on as many training graphs as fit in memory. Return it and its test outputs."""
    assert problem.task is not None
    random = np.random.default_rng([problem.settings.seed, number])
    counting = fold.train[problem.weights(fold.train)[fold.train].any(1)]
    graphs, centrality = problem.take(sample_within(problem.graphs, counting, _BYTES_FOR_TREES, random))
    sample = replace(problem, graphs=graphs, centrality=centrality, spill=None)
    model = TreeModel.fit(sample, int(random.integers(2**32)))
    parts = [
        model.outputs(model.profile.statistics(*problem.take(part))) for part in windows(problem.graphs, fold.test)
    ]
    return model, np.concatenate(parts) if parts else _no_outputs(problem)


def _least_squares_weights(
    problem: Problem, fold: Fold, fit_members: Callable[[Problem, Fold], FittedBlend]
) -> dict[str, float]:
    """Train the members once more without a fifth of the training graphs, and fit the weights on that fifth."""
    from scipy.optimize import nnls

    assert problem.task is not None
    groups = groups_of(problem.graphs)
    units = len(fold.train) if groups is None else len(np.unique(groups[fold.train]))
    if units < _MIN_GRAPHS_TO_HOLD_OUT:
        return dict.fromkeys(CLASS_WEIGHTS, 1 / len(CLASS_WEIGHTS))
    holding_out = replace(problem.settings, validation=_HELD_OUT_FOR_WEIGHTS)
    inner = with_validation(replace(fold, valid=None), problem.task.strata(problem.labels), groups, holding_out)
    assert inner.valid is not None
    outputs = fit_members(problem, Fold(inner.train, inner.valid, fold.valid)).outputs
    by_member = [output_errors(problem.task, problem.answers(inner.valid, answers)) for answers in outputs.values()]
    errors = np.stack(by_member, axis=3) * np.sqrt(problem.weights(fold.train)[inner.valid])[..., None, None]
    # Every target counts alike, whatever its unit.
    sizes = np.sqrt((errors**2).mean((0, 2, 3), keepdims=True))
    errors = (errors / np.maximum(sizes, 1e-300)).reshape(-1, len(outputs))
    # Asking the weights to sum to 1 only scales the best ones, so dividing by their sum is exact.
    rows = np.vstack([errors / np.sqrt(len(errors)), np.ones(len(outputs))])
    weights, _ = nnls(rows, np.r_[np.zeros(len(errors)), 1])
    return dict(zip(outputs, (weights / weights.sum()).tolist(), strict=True))
