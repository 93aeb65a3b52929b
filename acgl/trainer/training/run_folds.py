"""Training folds in local processes. A fold's folder appears only when complete, so a run can be resumed."""

import json
import shutil
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import safetensors.numpy
import torch
from joblib import delayed

from acgl.data.graphset import Fold, GraphSet
from acgl.data.structure import Floats
from acgl.errors import AcglError
from acgl.runs import layout
from acgl.runs.publish import new_fold
from acgl.runs.record import write_json
from acgl.runtime.plugins import Plugin, activated
from acgl.runtime.processes import worker_pool
from acgl.trainer.device import own_device
from acgl.trainer.evaluation.metrics import Answers, mean_of_defined, score
from acgl.trainer.evaluation.thresholds import tilted
from acgl.trainer.inputs.problem import Problem
from acgl.trainer.inputs.wl_hashes import Hashes
from acgl.trainer.models.fold_model import FoldModel
from acgl.trainer.training.checkpoint import Checkpoints
from acgl.trainer.training.fit_fold import count_fits, fit_blend
from acgl.trainer.training.recipe import Recipe

# Rough costs on one core, in units of one channel of one node in a training pass.
_STEP_COST = 60_000
_WORKER_START_COST = 80_000_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Experiment:
    """A problem, its folds and the folder for the results."""

    problem: Problem
    to_train: dict[int, Fold]
    """The folds by number, and with --refit all graphs under `layout.FINAL`."""
    numbers: list[int]
    """The numbers of all pieces of work: those of `to_train`, then one for each permutation."""
    shuffle: Callable[[int], tuple[GraphSet, list[Fold]]]
    """Returns the graphs and folds of the permutation with a number."""
    hashes: Hashes
    """Each graph's, by which `evaluate` knows it again."""
    smiles: pl.Series | None
    folder: Path
    about: dict[str, Any]
    """What the run's record says of its data and split."""
    plugins: list[Plugin]

    @property
    def folds(self) -> list[Fold]:
        """The folds that are scored."""
        return [fold for number, fold in self.to_train.items() if number != layout.FINAL]

    @property
    def is_brief(self) -> bool:
        """Whether one process would finish all folds in about the time that workers take to import torch."""
        settings = self.problem.settings
        sizes = self.problem.graphs.structure.node_counts
        cost = 0
        for fold in self.to_train.values():
            recipe = Recipe.of(self.problem, fold.train)
            epoch = int(sizes[fold.train].sum()) * settings.width + recipe.steps * _STEP_COST
            cost += count_fits(self.problem, fold) * recipe.epochs * epoch
        return cost * (1 + settings.permutations) < _WORKER_START_COST


@dataclass(frozen=True)
class FoldResult:
    """What a run's scores and tables need of one trained fold."""

    record: dict[str, Any]
    outputs: dict[str, Floats]
    """The model's test outputs under `outputs`, and each member's under its name if there are several."""

    @classmethod
    def train(
        cls, problem: Problem, fold: Fold, device: torch.device, number: int, checkpoints: Checkpoints | None = None
    ) -> tuple[Self, FoldModel]:
        """Train on a fold, and return the result and the model."""
        started = time.perf_counter()
        cpu_started = time.process_time()
        fitted = fit_blend(problem, fold, device, number, checkpoints)
        blend = fitted.blend
        record = {
            "seconds": time.perf_counter() - started,
            "cpu_seconds": time.process_time() - cpu_started,
            "device": str(device),
            "chosen_epoch": fitted.chosen_epoch,
            "weights": blend.weights,
            "thresholds": blend.thresholds,
            "tuned": {name: getattr(blend.first.settings, name) for name in problem.settings.tune or ()},
            "curve": [asdict(epoch) for epoch in fitted.curve],
        }
        outputs = {"outputs": blend.mean(fitted.outputs)} | (fitted.outputs if len(fitted.outputs) > 1 else {})
        return cls(record, outputs), blend

    def decided(self, problem: Problem, fold: Fold, member: str = "outputs") -> Answers:
        """Return the test graphs' answers ready to be scored, with the fold's thresholds."""
        assert problem.task is not None
        return problem.answers(fold.test, tilted(problem.task, self.outputs[member], self.record["thresholds"]))

    def save(self, folder: Path) -> None:
        write_json(folder / layout.FOLD_RECORD, self.record)
        arrays = {name: np.ascontiguousarray(values) for name, values in self.outputs.items()}
        (folder / layout.FOLD_OUTPUTS).write_bytes(safetensors.numpy.save(arrays))

    @classmethod
    def load(cls, folder: Path) -> Self:
        record = json.loads((folder / layout.FOLD_RECORD).read_bytes())
        return cls(record, safetensors.numpy.load_file(folder / layout.FOLD_OUTPUTS))


class WorkerLostError(AcglError):
    """A training process died. The pool dies with it, so we cannot tell which fold caused it."""


@dataclass(frozen=True)
class FoldDone:
    """A worker's answer: which fold of which run it trained, and the message if that failed."""

    folder: str
    number: int
    error: str | None


@dataclass(frozen=True, eq=False)
class FoldJob:
    """All that a worker needs to train one fold, whether it is on this machine or on a cluster."""

    problem: Problem
    folds: list[Fold]
    """The one fold, or all those of a permutation."""
    number: int
    folder: str
    """The run's folder, as text because a cluster's worker may have another operating system."""
    plugins: list[Plugin]
    import_paths: list[str]

    @classmethod
    def of(cls, experiment: Experiment, number: int) -> Self:
        """Describe one of an experiment's folds. Paths are absolute, as a worker may be in another folder."""
        folder = str(experiment.folder.absolute())
        paths = [str(Path(path).absolute()) for path in sys.path]
        if number in experiment.to_train:
            return cls(experiment.problem, [experiment.to_train[number]], number, folder, experiment.plugins, paths)
        graphs, folds = experiment.shuffle(number)
        return cls(replace(experiment.problem, graphs=graphs), folds, number, folder, experiment.plugins, paths)

    def run(self, devices: list[torch.device]) -> FoldDone:
        """Train and save the fold on this worker's one of `devices`. A failure is returned, not raised."""
        message = None
        try:
            self._train(own_device(devices))
        except AcglError as error:
            message = str(error)
        except MemoryError:
            message = "Out of memory. Lower --jobs or --batch-size."
        except Exception as error:  # the user's own class may raise anything, and the caller decides whether to go on
            # A killed run's worker may have finished the fold meanwhile.
            if not layout.fold_folder(Path(self.folder), self.number).exists():
                place = traceback.extract_tb(error.__traceback__)[-1]
                message = f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"
        return FoldDone(self.folder, self.number, message)

    def _train(self, device: torch.device) -> None:
        run = Path(self.folder)
        fits = sum(count_fits(self.problem, fold) for fold in self.folds)
        checkpoints = Checkpoints(layout.checkpoint_folder(run, self.number), fits)
        with activated(self.plugins, self.import_paths):
            if self.number > layout.FINAL:
                saved: tuple[FoldResult | FoldModel, ...] = (self._score_shuffled(device, checkpoints),)
            else:
                saved = FoldResult.train(self.problem, self.folds[0], device, self.number, checkpoints)
        with new_fold(run, self.number) as partial:
            for part in saved:
                part.save(partial)
        shutil.rmtree(checkpoints.folder, ignore_errors=True)

    def _score_shuffled(self, device: torch.device, checkpoints: Checkpoints) -> FoldResult:
        """Train all folds of a permutation, and keep only their mean score."""
        problem = self.problem
        assert problem.task and problem.metric
        scores = []
        for number, fold in enumerate(self.folds):
            result, _ = FoldResult.train(problem, fold, device, number, checkpoints)
            scores.append(score(problem.metric, problem.task, result.decided(problem, fold)))
        return FoldResult({"mean": mean_of_defined(scores)}, {})


def run_folds(work: Iterable[tuple[Experiment, int]], devices: list[torch.device]) -> Iterator[FoldDone]:
    """Train folds in a process for each of `devices`, and yield each as it ends. `work` is read as needed."""
    parallel = worker_pool(len(devices), return_as="generator_unordered", pre_dispatch="n_jobs+1", max_nbytes=None)
    try:
        yield from parallel(delayed(FoldJob.of(experiment, number).run)(devices) for experiment, number in work)
    except BrokenProcessPool as error:
        raise WorkerLostError(
            "A worker was killed or crashed. If memory ran out, lower --jobs or --batch-size."
        ) from error
