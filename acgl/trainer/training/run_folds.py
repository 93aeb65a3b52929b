"""One run, fold by fold. A fold's folder appears only when complete, so a run can go on where it stopped."""

import shutil
import sys
import time
import traceback
from collections.abc import Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from joblib import delayed

from acgl.data.graphset import Fold
from acgl.errors import AcglError
from acgl.runs.layout import fold_folder
from acgl.runs.publish import scratch_folder
from acgl.runs.record import write_json
from acgl.runtime.processes import worker_pool
from acgl.trainer.device import own_device
from acgl.trainer.inputs.problem import Problem
from acgl.trainer.nn.plugins import Plugin, activated
from acgl.trainer.training.fit_fold import fit_blend, member_names
from acgl.trainer.training.recipe import Recipe

# Rough costs on one core, in units of one channel of one node in a training pass.
_STEP_COST = 60_000
_WORKER_START_COST = 80_000_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Experiment:
    """A problem, its folds and the folder for the results."""

    problem: Problem
    folds: list[Fold]
    folder: Path
    about: dict[str, Any]
    """What the run's record says of its data and split."""
    plugins: list[Plugin] = field(default_factory=list)

    @property
    def is_brief(self) -> bool:
        """Whether one process would finish all folds in about the time that workers take to import torch."""
        settings, sizes = self.problem.settings, self.problem.graphs.structure.node_counts
        cost = 0
        for fold in self.folds:
            recipe = Recipe.of(self.problem, fold.train)
            cost += recipe.epochs * (int(sizes[fold.train].sum()) * settings.width + recipe.steps * _STEP_COST)
        return cost * len(member_names(settings)) < _WORKER_START_COST


class WorkerLostError(AcglError):
    """It takes down the whole pool, so whose fold it was is unknown."""


@dataclass(frozen=True)
class FoldDone:
    folder: Path
    number: int
    error: str | None


def import_paths() -> list[str]:
    """Return where this process looks for modules, in a form that holds in a worker with another current folder."""
    return [str(Path(path).absolute()) for path in sys.path]


def run_folds(work: Iterable[tuple[Experiment, int]], devices: list[torch.device]) -> Iterator[FoldDone]:
    """Train a fold on each of `devices`, and yield each as it ends. `work` is consumed only as workers come free."""
    paths = import_paths()
    calls = (
        delayed(run_fold)(
            experiment.problem,
            experiment.folds[number],
            number,
            experiment.folder.absolute(),
            devices,
            experiment.plugins,
            paths,
        )
        for experiment, number in work
    )
    parallel = worker_pool(len(devices), return_as="generator_unordered", pre_dispatch="n_jobs+1", max_nbytes=None)
    try:
        yield from parallel(calls)
    except BrokenProcessPool as error:
        raise WorkerLostError(
            "A worker was killed or crashed. If memory ran out, lower --jobs or --batch-size."
        ) from error


def run_fold(
    problem: Problem,
    fold: Fold,
    number: int,
    folder: Path,
    devices: list[torch.device],
    plugins: list[Plugin],
    paths: list[str],
) -> FoldDone:
    device, checkpoints = own_device(devices), folder / f".checkpoints-{number}"
    try:
        with activated(plugins, paths):
            started, cpu_started = time.perf_counter(), time.process_time()
            fitted = fit_blend(problem, fold, device, number, checkpoints)
        record = {
            "seconds": time.perf_counter() - started,
            "cpu_seconds": time.process_time() - cpu_started,
            "device": str(device),
            "chosen_epoch": fitted.chosen_epoch,
            "weights": fitted.blend.weights,
            "curve": [asdict(epoch) for epoch in fitted.curve],
        }
        outputs = {"outputs": fitted.blend.mean(fitted.outputs)} | (fitted.outputs if len(fitted.outputs) > 1 else {})
        with scratch_folder(fold_folder(folder, number)) as partial:
            fitted.blend.save(partial)
            write_json(partial / "fold.json", record)
            (partial / "outputs.safetensors").write_bytes(
                safetensors.numpy.save({name: np.ascontiguousarray(each) for name, each in outputs.items()})
            )
            partial.rename(fold_folder(folder, number))
        shutil.rmtree(checkpoints, ignore_errors=True)
    except AcglError as error:
        return FoldDone(folder, number, str(error))
    except MemoryError:
        return FoldDone(folder, number, "Out of memory. Lower --jobs or --batch-size.")
    except Exception as error:  # the user's own class may raise anything, and the caller decides whether to go on
        if not fold_folder(folder, number).exists():  # a killed run's worker may have finished it meanwhile
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(place.filename).name}, line {place.lineno}"
            return FoldDone(folder, number, f"{type(error).__name__}: {error} ({where})")
    return FoldDone(folder, number, None)
