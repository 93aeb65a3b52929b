"""The one training loop."""

import math
import time
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from acgl.config import LOWER_IS_BETTER
from acgl.data.graphs import Fold
from acgl.data.structure import Indices
from acgl.errors import AcglError
from acgl.trainer.device import current, seeded, torch_threads
from acgl.trainer.features import Featurizer
from acgl.trainer.loader import Loader
from acgl.trainer.metrics import score
from acgl.trainer.model import Model
from acgl.trainer.objectives import UNSUPERVISED, Supervised
from acgl.trainer.optimizers import Adam, Muon
from acgl.trainer.problem import Problem
from acgl.trainer.recipe import Recipe

Floats = NDArray[np.float64]

_GRAPHS_TO_AVERAGE = 256


@dataclass(frozen=True)
class Epoch:
    epoch: int
    seconds: float
    train_loss: float
    valid_loss: float | None = None
    valid_score: float | None = None


@dataclass(frozen=True)
class Fitted:
    model: Model
    curve: list[Epoch]
    chosen_epoch: int
    outputs: Floats
    """Of the fold's test graphs."""


def fit(problem: Problem, fold: Fold, device: torch.device, number: int = 0) -> Fitted:
    """Train on one fold. With validation graphs the best epoch on them is kept, and otherwise the last."""
    settings = problem.settings
    random = np.random.default_rng([settings.seed, number])
    with current(device), torch_threads(settings.threads), seeded(int(random.integers(2**63)), device):
        training = Training(problem, fold.train, device, random)
        model, curve = training.model, []
        best, best_weights, chosen = (-math.inf, -math.inf), None, training.recipe.epochs
        for epoch in range(1, training.recipe.epochs + 1):
            started = time.perf_counter()
            loss = float(training.one_pass())
            seconds = time.perf_counter() - started
            if not math.isfinite(loss):
                raise AcglError(f"Training diverged in epoch {epoch}. Try a lower --learning-rate.")
            if fold.valid is None:
                curve.append(Epoch(epoch, seconds, loss))
                continue
            valid_loss, valid_score = training.validate(fold.valid)
            curve.append(Epoch(epoch, seconds, loss, valid_loss, valid_score))
            # The loss decides ties, and everything where the score is undefined.
            merit = ((valid_score or 0) * (-1 if problem.metric in LOWER_IS_BETTER else 1), -valid_loss)
            if merit > best:
                best, chosen = merit, epoch
                best_weights = {name: tensor.clone() for name, tensor in model.state_dict().items()}
            elif settings.patience is not None and epoch - chosen >= settings.patience:
                break
        if best_weights is not None:
            model.load_state_dict(best_weights)
        sample = random.permutation(fold.train)[:_GRAPHS_TO_AVERAGE]
        model.average_state = model.evaluate(model.network.encoder, training.loader, sample).mean(0)
        outputs = model.outputs(training.loader, fold.test) if len(fold.test) else np.empty(0)
    return Fitted(model.cpu().eval(), curve, chosen, outputs)


class Training:
    """A model, its data on the device and its optimiser."""

    def __init__(self, problem: Problem, train: Indices, device: torch.device, random: np.random.Generator) -> None:
        self.problem, self.train, self.random = problem, train, random
        graphs, settings, task = problem.graphs, problem.settings, problem.task
        featurizer, inputs = Featurizer.fit(graphs, problem.centrality, train, settings.extras)
        self.loader = Loader(inputs, device)
        self.model = Model(settings, featurizer, task, int(graphs.structure.node_counts[train].max()))
        self.objective: nn.Module
        if task is None:
            self.objective = UNSUPERVISED[str(settings.method)](self.model.network, settings.width)
        else:
            self.labels = task.labels(graphs.targets)
            self.objective = Supervised(task, self.labels, train, settings.class_weights)
            self.model.decoder = self.objective.decoder
        self.modules = nn.ModuleList([self.model, self.objective]).to(device)
        self.recipe = Recipe.of(problem, train)
        parameters, decay = self.modules.parameters(), self.recipe.weight_decay
        self.optimizer = (
            Muon(parameters, decay)
            if settings.optimizer == "muon"
            else Adam(parameters, decay, decoupled=settings.optimizer == "adamw")
        )
        self.taken = 0

    def one_pass(self) -> Tensor:
        """Train on every training graph once, in batches of equal size. The mean loss stays on the device."""
        self.modules.train()
        losses: list[Tensor] = []
        for positions in np.array_split(self.random.permutation(self.train), self.recipe.steps):
            loss = self.objective(self.model.network, self.loader.batch(positions), positions)
            loss.backward()
            self.optimizer.step(self.recipe.learning_rate(self.taken))
            self.taken += 1
            losses.append(loss.detach())
        return torch.stack(losses).mean()

    def validate(self, positions: Indices) -> tuple[float, float | None]:
        """Return the loss and the score."""
        task, metric = self.problem.task, self.problem.metric
        assert isinstance(self.objective, Supervised) and task and metric
        raw = self.model.evaluate(self.model.network, self.loader, positions)
        loss = self.objective.of_outputs(raw, torch.from_numpy(positions).to(raw.device))
        return float(loss), score(metric, task, self.labels[positions], self.model.decoder(raw).cpu().numpy())
