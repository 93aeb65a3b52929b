"""The one training loop."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from acgl.config.settings import LOWER_IS_BETTER
from acgl.data.graphset import Fold
from acgl.data.structure import Indices
from acgl.errors import AcglError
from acgl.trainer.device import current, random_states, seeded, set_random_states, torch_threads
from acgl.trainer.evaluation.metrics import score
from acgl.trainer.inputs.featurizer import Featurizer
from acgl.trainer.inputs.loader import Batches, Loader, SpillLoader
from acgl.trainer.inputs.problem import Problem, sample_within
from acgl.trainer.models.network_model import Model
from acgl.trainer.nn.normalisation import graphs_to_measure, measure_statistics
from acgl.trainer.training.checkpoint import Checkpoint, plain_state
from acgl.trainer.training.objectives import UNSUPERVISED, Supervised
from acgl.trainer.training.optimizers import Adam, Muon
from acgl.trainer.training.recipe import Recipe

Floats = NDArray[np.float64]

_GRAPHS_TO_AVERAGE = 256
# Measuring all training graphs before every validation would add half to the time of a run.
_SHARE_MEASURED_TO_VALIDATE = 0.2
_BYTES_FOR_SCALES = 200_000_000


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


@dataclass
class Progress:
    """How far a fold has come."""

    steps: int = 0
    curve: list[Epoch] = field(default_factory=list)
    chosen_epoch: int = 0
    best: tuple[float, float] = (-math.inf, -math.inf)
    seconds: float = 0.0
    """In the current epoch."""


def fit(
    problem: Problem, fold: Fold, device: torch.device, number: int = 0, checkpoint: Checkpoint | None = None
) -> Fitted:
    """Train on one fold. With validation graphs the best epoch on them is kept, and otherwise the last."""
    settings = problem.settings
    random = np.random.default_rng([settings.seed, number])
    with current(device), torch_threads(settings.threads), seeded(int(random.integers(2**63)), device):
        training = Training(problem, fold.train, device, random, checkpoint)
        model, progress = training.model, training.progress
        for epoch in range(len(progress.curve) + 1, training.recipe.epochs + 1):
            loss = float(training.one_pass())
            seconds, progress.seconds = time.perf_counter() - training.epoch_started, 0.0
            if not math.isfinite(loss):
                raise AcglError(f"Training diverged in epoch {epoch}. Try a lower --learning-rate.")
            if fold.valid is None:
                progress.curve.append(Epoch(epoch, seconds, loss))
                continue
            valid_loss, valid_score = training.validate(fold.valid)
            progress.curve.append(Epoch(epoch, seconds, loss, valid_loss, valid_score))
            # The loss decides ties, and everything where the score is undefined.
            merit = ((valid_score or 0) * (-1 if problem.metric in LOWER_IS_BETTER else 1), -valid_loss)
            if merit > progress.best:
                progress.best, progress.chosen_epoch = merit, epoch
                training.best_weights = {name: tensor.clone() for name, tensor in model.state_dict().items()}
            elif settings.patience is not None and epoch - progress.chosen_epoch >= settings.patience:
                break
        if training.best_weights:
            model.load_state_dict(training.best_weights)
        training.measure_statistics()
        sample = random.permutation(fold.train)[:_GRAPHS_TO_AVERAGE]
        model.average_state = model.evaluate(model.network.encoder, training.loader, sample).mean(0)
        outputs = model.outputs(training.loader, fold.test) if len(fold.test) else np.empty(0)
    return Fitted(model.cpu().eval(), progress.curve, progress.chosen_epoch or len(progress.curve), outputs)


def _load(problem: Problem, train: Indices, device: torch.device) -> tuple[Featurizer, Batches]:
    settings = problem.settings
    if isinstance(problem.centrality, np.ndarray):
        featurizer, inputs = Featurizer.fit(problem.graphs, problem.centrality, train, settings.extras)
        return featurizer, Loader(inputs, device)
    sample = sample_within(problem.graphs, train, _BYTES_FOR_SCALES, np.random.default_rng(settings.seed))
    featurizer, _ = Featurizer.fit(*problem.take(sample), np.arange(len(sample)), settings.extras)
    return featurizer, SpillLoader(problem, featurizer, device)


class Training:
    """A model, its data and its optimiser: new, or as the checkpoint has them."""

    def __init__(
        self,
        problem: Problem,
        train: Indices,
        device: torch.device,
        random: np.random.Generator,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self.problem, self.train, self.device, self.random, self.checkpoint = problem, train, device, random, checkpoint
        graphs, settings, task = problem.graphs, problem.settings, problem.task
        featurizer, self.loader = _load(problem, train, device)
        self.model = Model(settings, featurizer, task, int(self.loader.sizes[train].max()))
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
            # ACRead multiplies its weights together, so a strong decay would flatten it into a mean for good.
            Muon(parameters, decay, spared=self.model.network.readout.parameters())
            if settings.optimizer == "muon"
            else Adam(parameters, decay, decoupled=settings.optimizer == "adamw")
        )
        self.progress, self.epoch_started = Progress(), 0.0
        self.losses: list[Tensor] = []
        self.best_weights: dict[str, Tensor] = {}
        if checkpoint and (saved := checkpoint.load()):
            self._restore(*saved)

    def one_pass(self) -> Tensor:
        """Train on every training graph once, in batches of equal size. The mean loss stays on the device."""
        self.modules.train()
        self.epoch_started, shuffling = time.perf_counter() - self.progress.seconds, self.random.bit_generator.state
        parts = np.array_split(self.random.permutation(self.train), self.recipe.steps)[len(self.losses) :]
        for positions, batch in zip(parts, self.loader.batches(parts), strict=True):
            if self.checkpoint and self.checkpoint.is_due:
                self.checkpoint.save(*self._state(shuffling))
            loss = self.objective(self.model.network, batch, positions)
            loss.backward()
            self.optimizer.step(self.recipe.learning_rate(self.progress.steps))
            self.progress.steps += 1
            self.losses.append(loss.detach())
        losses, self.losses = self.losses, []
        return torch.stack(losses).mean()

    def _state(self, shuffling: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """`shuffling` is the generator's state before it shuffled this epoch."""
        progress = asdict(self.progress) | {"seconds": time.perf_counter() - self.epoch_started}
        groups: dict[str, Mapping[Any, Tensor]] = {
            "now": self.modules.state_dict(),
            "best": self.best_weights,
            "optimizer": dict(enumerate(self.optimizer.tensors)),
            "random": random_states(self.device),
            "epoch": {"losses": torch.stack(self.losses)} if self.losses else {},
        }
        facts = {"progress": progress, "shuffling": shuffling, "plain": [plain_state(each) for each in self._parts]}
        return facts, {f"{group}/{name}": each for group, own in groups.items() for name, each in own.items()}

    def _restore(self, facts: dict[str, Any], tensors: dict[str, Tensor]) -> None:
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            groups[group][name] = tensor
        saved = facts["progress"]
        self.progress = Progress(
            **saved | {"curve": [Epoch(**each) for each in saved["curve"]], "best": (*saved["best"],)}
        )
        self.random.bit_generator.state, self.best_weights = facts["shuffling"], groups["best"]
        self.modules.load_state_dict(groups["now"])
        for place, tensor in enumerate(self.optimizer.tensors):
            tensor.copy_(groups["optimizer"][str(place)])
        for module, values in zip(self._parts, facts["plain"], strict=True):
            vars(module).update(values)
        self.losses = [loss for each in groups["epoch"].values() for loss in each.to(self.device)]
        set_random_states(groups["random"], self.device)

    @property
    def _parts(self) -> list[nn.Module]:
        return list(self.modules.modules())

    def measure_statistics(self, share: float = 1.0) -> None:
        """Bring batch normalisation up to date with the weights, on a `share` of the training graphs."""
        settings, tables = self.problem.settings, self.model.featurizer.encoders
        channels = max(settings.width, tables["node"].width, tables["edge"].width)
        batch_size = math.ceil(len(self.train) / self.recipe.steps)
        parts = graphs_to_measure(self.problem.graphs.structure, self.train, channels, batch_size, settings.seed, share)
        measure_statistics(self.model.network, self.loader.batches(parts))

    def validate(self, positions: Indices) -> tuple[float, float | None]:
        """Return the loss and the score."""
        task, metric = self.problem.task, self.problem.metric
        assert isinstance(self.objective, Supervised) and task and metric
        self.measure_statistics(_SHARE_MEASURED_TO_VALIDATE)
        raw = self.model.evaluate(self.model.network, self.loader, positions)
        loss = self.objective.of_outputs(raw, torch.from_numpy(positions).to(raw.device))
        return float(loss), score(metric, task, self.labels[positions], self.model.decoder(raw).cpu().numpy())
