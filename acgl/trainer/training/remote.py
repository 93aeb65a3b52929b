"""Folds trained on a cluster. Their files come back through the scheduler."""

import sys
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from acgl.runs.layout import files_in, fold_folder
from acgl.runs.publish import new_fold
from acgl.runtime.dask import Scheduler
from acgl.trainer.device import choose_device
from acgl.trainer.training.run_folds import Experiment, FoldDone, FoldJob

# Torch has one random generator and one thread count for a whole process.
_ONE_FOLD_AT_A_TIME = threading.Lock()


def run_folds_remotely(work: Iterable[tuple[Experiment, int]], device: str, scheduler: Scheduler) -> Iterator[FoldDone]:
    """Train folds on a cluster, save them here, and yield each as it ends. Each worker resolves `device` itself."""
    calls = (partial(_train, FoldJob.of(experiment, number), device) for experiment, number in work)
    for done, files in scheduler.run(calls):
        if done.error is None:
            with new_fold(Path(done.folder), done.number) as scratch:
                for name, content in files.items():
                    (scratch / name).parent.mkdir(exist_ok=True)
                    (scratch / name).write_bytes(content)
        yield done


def _train(job: FoldJob, device: str) -> tuple[FoldDone, dict[str, bytes]]:
    """Train a fold in a worker's temporary folder, and return the content of its files."""
    with _ONE_FOLD_AT_A_TIME, TemporaryDirectory() as scratch:
        done = replace(job, folder=scratch, import_paths=sys.path + job.import_paths).run([choose_device(device)])
        written = fold_folder(Path(scratch), job.number)
        files = {path.relative_to(written).as_posix(): path.read_bytes() for path in files_in([written])}
    return replace(done, folder=job.folder), files
