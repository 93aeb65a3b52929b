"""The training loop that every network goes through. `fit_fold.build_loop` hands it all that it works with."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from acgl.data.structure import Indices
from acgl.errors import AcglError
from acgl.trainer.device import random_states, set_random_states
from acgl.trainer.evaluation.metrics import merit, score
from acgl.trainer.inputs.loader import Batches
from acgl.trainer.inputs.problem import Problem
from acgl.trainer.models.network_model import NetworkModel
from acgl.trainer.nn.normalisation import graphs_to_measure, measure_statistics
from acgl.trainer.training.checkpoint import Checkpoint, plain_state
from acgl.trainer.training.objectives import Supervised
from acgl.trainer.training.optimizers import Adam, Muon
from acgl.trainer.training.recipe import Recipe

_GRAPHS_TO_AVERAGE = 256
# Measuring all training graphs before every validation would add half to the time of a run.
_SHARE_MEASURED_TO_VALIDATE = 0.2


@dataclass(frozen=True)
class Epoch:
    """One point of a training curve."""

    epoch: int
    seconds: float
    train_loss: float
    valid_loss: float | None = None
    valid_score: float | None = None


@dataclass
class LoopState:
    """How far training has come. A checkpoint saves this beside the weights."""

    steps: int = 0
    curve: list[Epoch] = field(default_factory=list)
    chosen_epoch: int = 0
    best: tuple[float, float] = (-math.inf, -math.inf)
    """The chosen epoch's validation score and loss, signed so that more is better."""
    seconds: float = 0.0
    """The time that the current epoch had taken when the checkpoint was saved."""


@dataclass(eq=False)
class TrainingLoop:
    """Trains `model` on the graphs at the positions `train`. Start reading at `run`."""

    problem: Problem
    train: Indices
    loader: Batches
    model: NetworkModel
    objective: nn.Module
    optimizer: Adam | Muon
    recipe: Recipe
    device: torch.device
    random: np.random.Generator

    def __post_init__(self) -> None:
        self.modules = nn.ModuleList([self.model, self.objective])
        self.state = LoopState()
        self.epoch_started = 0.0
        self.losses: list[Tensor] = []
        self.best_weights: dict[str, Tensor] = {}

    def run(self, valid: Indices | None, checkpoint: Checkpoint | None = None) -> None:
        """Train for all epochs, going on from the checkpoint if it holds one, and make the model ready to predict.

        With validation graphs, the model keeps the weights of its best epoch on them. Otherwise it keeps the last.
        """
        if checkpoint and (saved := checkpoint.load()):
            self._restore(*saved)
        state = self.state
        patience = self.problem.settings.patience
        for epoch in range(len(state.curve) + 1, self.recipe.epochs + 1):
            loss = float(self.one_pass(checkpoint))
            seconds = time.perf_counter() - self.epoch_started
            state.seconds = 0.0
            if not math.isfinite(loss):
                raise AcglError(f"Training diverged in epoch {epoch}. Try a lower --learning-rate.")
            if valid is None:
                state.curve.append(Epoch(epoch, seconds, loss))
                continue
            valid_loss, valid_score = self.validate(valid)
            state.curve.append(Epoch(epoch, seconds, loss, valid_loss, valid_score))
            # The loss decides ties, and everything where the score is undefined.
            standing = merit(self.problem.metric_for(self.train), valid_score), -valid_loss
            if standing > state.best:
                state.best = standing
                state.chosen_epoch = epoch
                self.best_weights = {name: tensor.clone() for name, tensor in self.model.state_dict().items()}
            elif patience is not None and epoch - state.chosen_epoch >= patience:
                break
        if self.best_weights:
            self.model.load_state_dict(self.best_weights)
        self.measure_statistics()
        sample = self.random.permutation(self.train)[:_GRAPHS_TO_AVERAGE]
        encoder = self.model.network.encoder
        totals = self.model.evaluate(lambda batch: batch.segments.sum(encoder(batch)), self.loader, sample)
        self.model.average_state = totals.sum(0) / int(self.loader.sizes[sample].sum())

    def one_pass(self, checkpoint: Checkpoint | None = None) -> Tensor:
        """Train on every training graph once, in batches of equal size. The mean loss stays on the device."""
        self.modules.train()
        self.epoch_started = time.perf_counter() - self.state.seconds
        before_shuffling = self.random.bit_generator.state
        # A resumed epoch skips the batches whose losses it already has.
        parts = np.array_split(self.random.permutation(self.train), self.recipe.steps)[len(self.losses) :]
        for positions, batch in zip(parts, self.loader.batches(parts), strict=True):
            if checkpoint:
                checkpoint.report(self.state.steps / self.recipe.steps, self.recipe.epochs)
                if checkpoint.is_due:
                    checkpoint.save(*self._snapshot(before_shuffling))
            loss = self.objective(self.model.network, batch, positions)
            loss.backward()
            self.optimizer.step(self.recipe.learning_rate(self.state.steps))
            self.state.steps += 1
            self.losses.append(loss.detach())
        mean_loss = torch.stack(self.losses).mean()
        self.losses.clear()
        return mean_loss

    def validate(self, positions: Indices) -> tuple[float, float | None]:
        """Return the model's loss and score on the graphs at `positions`."""
        problem = self.problem
        assert isinstance(self.objective, Supervised) and problem.task
        self.measure_statistics(_SHARE_MEASURED_TO_VALIDATE)
        raw = self.model.evaluate(self.model.network, self.loader, positions)
        loss = self.objective.of_outputs(raw, torch.from_numpy(positions).to(raw.device))
        outputs = self.model.decoder(raw).cpu().numpy()
        answers = problem.decided(positions, outputs, self.train)
        return float(loss), score(problem.metric_for(self.train), problem.task, answers)

    def measure_statistics(self, share: float = 1.0) -> None:
        """Bring batch normalisation up to date with the weights, on a `share` of the training graphs."""
        settings = self.problem.settings
        encoders = self.model.featurizer.encoders
        channels = max(settings.width, encoders["node"].width, encoders["edge"].width)
        batch_size = math.ceil(len(self.train) / self.recipe.steps)
        parts = graphs_to_measure(self.problem.graphs.structure, self.train, channels, batch_size, settings.seed, share)
        measure_statistics(self.model.network, self.loader.batches(parts))

    def _snapshot(self, before_shuffling: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Return what a checkpoint saves. With the generator's earlier state, a resumed epoch shuffles the same way."""
        facts = {
            "progress": asdict(self.state) | {"seconds": time.perf_counter() - self.epoch_started},
            "shuffling": before_shuffling,
            "plain": [plain_state(module) for module in self.modules.modules()],
        }
        groups: dict[str, Mapping[Any, Tensor]] = {
            "now": self.modules.state_dict(),
            "best": self.best_weights,
            "optimizer": dict(enumerate(self.optimizer.tensors)),
            "random": random_states(self.device),
            "epoch": {"losses": torch.stack(self.losses)} if self.losses else {},
        }
        return facts, {f"{group}/{name}": tensor for group in groups for name, tensor in groups[group].items()}

    def _restore(self, facts: dict[str, Any], tensors: dict[str, Tensor]) -> None:
        """Put everything back as `_snapshot` found it."""
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            groups[group][name] = tensor
        saved = facts["progress"]
        curve = [Epoch(**epoch) for epoch in saved["curve"]]
        self.state = LoopState(**saved | {"curve": curve, "best": tuple(saved["best"])})
        self.random.bit_generator.state = facts["shuffling"]
        self.best_weights = groups["best"]
        self.modules.load_state_dict(groups["now"])
        for place, tensor in enumerate(self.optimizer.tensors):
            tensor.copy_(groups["optimizer"][str(place)])
        for module, values in zip(self.modules.modules(), facts["plain"], strict=True):
            vars(module).update(values)
        self.losses = [loss for losses in groups["epoch"].values() for loss in losses.to(self.device)]
        set_random_states(groups["random"], self.device)
