"""Training folds in local processes. A fold's folder appears only when complete, so a run can be resumed."""

import shutil
import sys
import time
import traceback
from collections.abc import Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
import torch
from joblib import delayed

from acgl.data.graphset import Fold
from acgl.errors import AcglError
from acgl.runs import layout
from acgl.runs.publish import new_fold
from acgl.runs.record import write_json
from acgl.runtime.plugins import Plugin, activated
from acgl.runtime.processes import worker_pool
from acgl.trainer.device import own_device
from acgl.trainer.inputs.problem import Problem
from acgl.trainer.inputs.wl_hashes import Hashes
from acgl.trainer.training.fit_fold import fit_blend, member_names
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
    hashes: Hashes
    """Each graph's, by which `evaluate` knows it again."""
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
            cost += recipe.epochs * (int(sizes[fold.train].sum()) * settings.width + recipe.steps * _STEP_COST)
        return cost * len(member_names(settings)) < _WORKER_START_COST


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
    fold: Fold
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
        return cls(experiment.problem, experiment.to_train[number], number, folder, experiment.plugins, paths)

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
        checkpoints = layout.checkpoint_folder(Path(self.folder), self.number)
        with activated(self.plugins, self.import_paths):
            started = time.perf_counter()
            cpu_started = time.process_time()
            fitted = fit_blend(self.problem, self.fold, device, self.number, checkpoints)
        record = {
            "seconds": time.perf_counter() - started,
            "cpu_seconds": time.process_time() - cpu_started,
            "device": str(device),
            "chosen_epoch": fitted.chosen_epoch,
            "weights": fitted.blend.weights,
            "curve": [asdict(epoch) for epoch in fitted.curve],
        }
        outputs = {"outputs": fitted.blend.mean(fitted.outputs)} | (fitted.outputs if len(fitted.outputs) > 1 else {})
        arrays = {name: np.ascontiguousarray(values) for name, values in outputs.items()}
        with new_fold(Path(self.folder), self.number) as partial:
            fitted.blend.save(partial)
            write_json(partial / layout.FOLD_RECORD, record)
            (partial / layout.FOLD_OUTPUTS).write_bytes(safetensors.numpy.save(arrays))
        shutil.rmtree(checkpoints, ignore_errors=True)


def run_folds(work: Iterable[tuple[Experiment, int]], devices: list[torch.device]) -> Iterator[FoldDone]:
    """Train folds in a process for each of `devices`, and yield each as it ends. `work` is read as needed."""
    parallel = worker_pool(len(devices), return_as="generator_unordered", pre_dispatch="n_jobs+1", max_nbytes=None)
    try:
        yield from parallel(delayed(FoldJob.of(experiment, number).run)(devices) for experiment, number in work)
    except BrokenProcessPool as error:
        raise WorkerLostError(
            "A worker was killed or crashed. If memory ran out, lower --jobs or --batch-size."
        ) from error
