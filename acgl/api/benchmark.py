"""The `benchmark` workflow: every cell of a grid as a run folder of its own."""

import itertools
import json
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import filelock
import polars as pl

from acgl.api.prepare import Dataset, Plan
from acgl.config.grid import Cell, Grid, blaming, read_grid
from acgl.data.guard import OutputGuard
from acgl.data.parsing.raw_table import counted
from acgl.errors import AcglError
from acgl.runs.layout import CELLS, MANIFEST, RECORD, fold_folder
from acgl.runs.provenance import Provenance
from acgl.runs.record import FORMAT_VERSION, Run, write_json
from acgl.runtime.console import note, progress, quiet
from acgl.runtime.dask import Scheduler, connected
from acgl.runtime.paths import PathLike
from acgl.runtime.processes import usable_cores
from acgl.trainer.device import choose_device, worker_devices
from acgl.trainer.nn.network import check_names
from acgl.trainer.training.finish import finish
from acgl.trainer.training.remote import run_folds_remotely
from acgl.trainer.training.run_folds import Experiment, FoldDone, WorkerLostError, run_folds

_STALE = "stale"
# An unfinished cell has no record yet to say what it is.
_PROVENANCE = ".provenance.json"

Training = Callable[[Iterable[tuple[Experiment, int]]], Iterator[FoldDone]]


@dataclass(eq=False)
class _Job:
    cell: Cell
    plan: Plan
    folder: Path
    error: str | None = None

    @property
    def finished(self) -> bool:
        return (self.folder / RECORD).exists()

    @property
    def folds_left(self) -> list[int]:
        return [number for number in range(len(self.plan.folds)) if not fold_folder(self.folder, number).exists()]


def benchmark(
    grid: PathLike,
    *,
    out: PathLike,
    device: str = "auto",
    jobs: int | None = None,
    cache: PathLike | None = None,
    scheduler: str | None = None,
) -> pl.DataFrame:
    """Run the folds of a grid that `out` does not hold yet, and return a row per cell.

    A cell that fails has its message in the column `error`, and is tried again by the next call.
    """
    checked, out = read_grid(grid), Path(out).expanduser().absolute()
    if out.exists() and not (out / CELLS).exists() and not (out.is_dir() and not any(out.iterdir())):
        raise AcglError(f"{out} already exists and is not a benchmark's folder. Name another with --out.")
    with connected(scheduler) as cluster:
        run: Training
        if cluster:
            run = partial(run_folds_remotely, device=device, scheduler=cluster)
        else:
            threads = max(cell.settings.threads for cell in checked.cells)
            run = partial(run_folds, devices=worker_devices(choose_device(device), usable_cores(jobs), threads))
        all_jobs = _plan(checked, out, jobs, cache)
        read = [checked.path, *{cell.settings.split for cell in checked.cells}]
        inputs = OutputGuard.of({cell.data for cell in checked.cells}, files=read, cache=cache)
        inputs.check_folder(out, [out / MANIFEST, out / CELLS, out / _STALE])
        _run_locked(_Runner(all_jobs, run, cluster), checked, out)
    return pl.DataFrame([_row(job) for job in all_jobs], infer_schema_length=None)


def _run_locked(runner: "_Runner", grid: Grid, out: Path) -> None:
    (out / CELLS).mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(out / ".lock", blocking=False).acquire()
    except filelock.Timeout as error:
        raise AcglError(f"Another benchmark is writing to {out}. Wait for it, or name another --out.") from error
    with lock:
        for abandoned in out.glob(f"{CELLS}/*/.fold-*.tmp"):
            shutil.rmtree(abandoned, ignore_errors=True)
        _set_stale_cells_aside(out, runner.jobs)
        _write_manifest(grid, out, runner.jobs)
        runner.run()
        _write_manifest(grid, out, runner.jobs)


def _stored_provenance(folder: Path) -> Provenance:
    with suppress(OSError, ValueError):
        return Provenance.from_json(json.loads((folder / _PROVENANCE).read_bytes()))
    return Provenance()


def _set_stale_cells_aside(out: Path, jobs: list[_Job]) -> None:
    """Say why cells run again, and move their earlier results where no report looks. Undoing an edit recalls them."""
    unlisted = set((out / CELLS).glob("[!.]*")) - {job.folder for job in jobs}
    namesakes: dict[str, dict[Path, Provenance]] = {}
    for folder in sorted(unlisted):
        namesakes.setdefault(folder.name.rpartition("-")[0], {})[folder] = _stored_provenance(folder)
    reasons: Counter[str] = Counter()
    stale = set()
    for job in jobs:
        current = job.plan.provenance
        earlier = namesakes.get(job.folder.name.rpartition("-")[0], {})
        replaced = {folder: stored for folder, stored in earlier.items() if stored.settings in (None, current.settings)}
        stale.update(replaced)
        if job.folder.exists():
            continue
        if (out / _STALE / job.folder.name).exists():
            (out / _STALE / job.folder.name).rename(job.folder)
        elif earlier:
            reasons[", ".join(min(map(current.changes_since, (replaced or earlier).values()), key=len))] += 1
    for reason, count in reasons.items():
        note(f"Computing {counted(count, 'cell')} anew. Changed since the earlier results: {reason}.")
    for folder in stale:
        (out / _STALE).mkdir(exist_ok=True)
        shutil.rmtree(out / _STALE / folder.name, ignore_errors=True)
        folder.rename(out / _STALE / folder.name)
    if stale:
        note(f"Moved {counted(len(stale), 'outdated cell')} to {out / _STALE}.")


def _plan(grid: Grid, out: Path, jobs: int | None, cache: PathLike | None) -> list[_Job]:
    """Find every mistake that can be found without training."""
    plugins = {}
    for cell in grid.cells:
        if (names := (cell.settings.encoder, cell.settings.readout)) in plugins:
            continue
        for axis, settings in (("encoders", replace(cell.settings, readout="sum")), ("readouts", cell.settings)):
            with blaming(grid.path, axis):
                plugins[names] = check_names(settings, grid.path.parent.absolute())
    datasets: dict[Any, Dataset] = {}
    planned: dict[Path, _Job] = {}
    for cell in grid.cells:
        key = cell.data, cell.read_options
        is_new = key not in datasets
        with blaming(grid.path, f"datasets ({cell.data})"), nullcontext() if is_new else quiet():
            if is_new:
                datasets[key] = Dataset.read(cell.data, cell.read_options, cell.settings.method is None, jobs, cache)
            plan = datasets[key].plan(cell.settings, plugins[cell.settings.encoder, cell.settings.readout])
        folder = out / CELLS / _folder_name(plan)
        planned.setdefault(folder, _Job(cell, plan, folder))
    return list(planned.values())


def _folder_name(plan: Plan) -> str:
    name = f"{plan.dataset.graphs.name}-{plan.settings.encoder}-{plan.settings.readout}"
    return re.sub(r"[^\w.-]+", "_", name)[:120] + f"-{plan.provenance.identity}"


class _Runner:
    """Feeds all cells' folds to one pool of workers, and finishes each cell as its last fold ends."""

    def __init__(self, jobs: list[_Job], run_folds: Training, scheduler: Scheduler | None) -> None:
        self.jobs, self.run_folds, self.scheduler = jobs, run_folds, scheduler

    def run(self) -> None:
        left = sum(len(job.folds_left) for job in self.jobs)
        total = sum(len(job.plan.folds) for job in self.jobs)
        note(f"{len(self.jobs):,} cells with {total:,} folds, of which {total - left:,} are already done.")
        with progress("Benchmark", left) as self.advance:
            for _, group in itertools.groupby(self.jobs, key=lambda job: job.plan.dataset):
                self._run_dataset([job for job in group if not job.finished])

    def _run_dataset(self, jobs: list[_Job]) -> None:
        experiments = {}
        for job in jobs:
            write_json(job.folder / _PROVENANCE, asdict(job.plan.provenance))
            try:
                experiments[job] = job.plan.experiment(job.folder, self.scheduler)
            except AcglError as error:
                self._fail(job, str(error))
        try:
            self._train(experiments)
        except WorkerLostError:  # cell by cell, it is plain whose fold it was
            for job, experiment in experiments.items():
                try:
                    self._train({job: experiment})
                except WorkerLostError as error:
                    self._fail(job, str(error))
        if jobs:
            jobs[0].plan.dataset.release()

    def _train(self, experiments: dict[_Job, Experiment]) -> None:
        by_folder = {job.folder: job for job in experiments}
        work = ((experiments[job], number) for job in experiments for number in job.folds_left if job.error is None)
        for job in experiments:  # killed after its last fold
            self._finish_if_complete(job, experiments[job])
        if not any(job.folds_left and job.error is None for job in experiments):
            return
        for done in self.run_folds(work):
            job = by_folder[done.folder]
            self.advance(1)
            if done.error is not None:
                self._fail(job, done.error)
            self._finish_if_complete(job, experiments[job])

    def _finish_if_complete(self, job: _Job, experiment: Experiment) -> None:
        if not job.finished and not job.folds_left:
            run = finish(experiment)
            note(f"{job.folder.name}: {run.metric} {'undefined' if run.mean is None else format(run.mean, '.4f')}")

    def _fail(self, job: _Job, error: str) -> None:
        if job.error is None:
            job.error = error
            note(f"{job.folder.name} failed: {job.error}")


def _described(job: _Job) -> dict[str, Any]:
    settings = job.plan.settings
    return {
        "dataset": job.plan.dataset.graphs.name,
        "encoder": settings.encoder,
        "readout": settings.readout,
        "seed": settings.seed,
    }


def _write_manifest(grid: Grid, out: Path, jobs: list[_Job]) -> None:
    cells = [
        {"folder": job.folder.name, **_described(job), "varied": job.cell.varied, "error": job.error} for job in jobs
    ]
    write_json(out / MANIFEST, {"format_version": FORMAT_VERSION, "title": grid.title, "cells": cells})


def _row(job: _Job) -> dict[str, Any]:
    record = Run.open(job.folder).record if job.finished else {}
    varied = {
        name: ",".join(value) if isinstance(value, list) else str(value) for name, value in job.cell.varied.items()
    }
    return (
        _described(job)
        | varied
        | {key: record.get(key) for key in ("metric", "mean", "std", "baseline")}
        | {"error": job.error}
    )
