"""Folds trained on a cluster. Their files come back through the scheduler."""

import sys
import threading
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from acgl.data.graphset import Fold
from acgl.runs.layout import fold_folder
from acgl.runs.publish import scratch_folder
from acgl.runtime.dask import Scheduler
from acgl.trainer.device import choose_device
from acgl.trainer.inputs.problem import Problem
from acgl.trainer.nn.plugins import Plugin
from acgl.trainer.training.run_folds import Experiment, FoldDone, import_paths, run_fold

# Torch has one random generator and one thread count for a whole process.
_ONE_FOLD_AT_A_TIME = threading.Lock()


def run_folds_remotely(work: Iterable[tuple[Experiment, int]], device: str, scheduler: Scheduler) -> Iterator[FoldDone]:
    """As `run_folds`. Each worker resolves `device` for itself."""
    common = device, import_paths()
    calls = (
        partial(_train, each.problem, each.folds[number], number, str(each.folder), each.plugins, *common)
        for each, number in work
    )
    for folder, number, error, files in scheduler.run(calls):
        if error is None:
            with scratch_folder(fold_folder(Path(folder), number)) as scratch:
                for name, content in files.items():
                    (scratch / name).parent.mkdir(exist_ok=True)
                    (scratch / name).write_bytes(content)
                scratch.rename(fold_folder(Path(folder), number))
        yield FoldDone(Path(folder), number, error)


def _train(
    problem: Problem, fold: Fold, number: int, folder: str, plugins: list[Plugin], device: str, paths: list[str]
) -> tuple[str, int, str | None, dict[str, bytes]]:
    with _ONE_FOLD_AT_A_TIME, TemporaryDirectory() as scratch:
        done = run_fold(problem, fold, number, Path(scratch), [choose_device(device)], plugins, sys.path + paths)
        written = fold_folder(Path(scratch), number)
        files = {path.relative_to(written).as_posix(): path.read_bytes() for path in written.rglob("*.*")}
    return folder, number, done.error, files
