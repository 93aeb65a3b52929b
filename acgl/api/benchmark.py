"""The `benchmark` workflow: every cell of a grid as a run folder of its own."""

import itertools
import json
import shutil
from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import filelock
import polars as pl

from acgl.api.prepare import Dataset, Plan
from acgl.api.running import Workers, complete_runs
from acgl.config.grid import Cell, Grid, blaming, read_grid
from acgl.data.guard import OutputGuard
from acgl.data.parsing.raw_table import counted
from acgl.errors import AcglError
from acgl.measures import is_own
from acgl.runs import layout
from acgl.runs.provenance import Provenance
from acgl.runs.publish import safe_name
from acgl.runs.record import FORMAT_VERSION, Run, write_json
from acgl.runtime.console import Step, note, progress, quiet
from acgl.runtime.dask import Scheduler, connected
from acgl.runtime.paths import PathLike
from acgl.runtime.plugins import search_in
from acgl.runtime.processes import usable_cores
from acgl.trainer.device import choose_device, worker_devices
from acgl.trainer.nn.network import check_names
from acgl.trainer.training.remote import run_folds_remotely
from acgl.trainer.training.run_folds import Experiment, FoldDone, WorkerLostError, run_folds


@dataclass(eq=False)
class _Job:
    """A cell of the grid, with its plan, its run folder and the message if it failed."""

    cell: Cell
    plan: Plan
    folder: Path
    error: str | None = None

    @property
    def finished(self) -> bool:
        return (self.folder / layout.RECORD).exists()

    def fail(self, error: str) -> None:
        self.error = error
        note(f"{self.folder.name} failed: {error}")


def benchmark(
    grid: PathLike,
    *,
    out: PathLike,
    device: str = "auto",
    jobs: int | None = None,
    cache: PathLike | None = None,
    scheduler: str | None = None,
) -> pl.DataFrame:
    r"""Train every combination of datasets, models and seeds in a grid, each as a run folder of its own.

    Only the folds that `out` does not hold yet are trained, so the same call resumes a benchmark that was stopped.

    Args:
        grid: A TOML file that lists the datasets, encoders, readouts, seeds and settings.
        out: The folder for the results, which `report` reads.
        device: Where to train, such as `cpu` or `cuda`. `auto` takes a GPU if there is one.
        jobs: The most cores to use. By default, all.
        cache: Where centralities are kept. By default $ACGL_CACHE, or else the user's cache folder.
        scheduler: The address of a Dask scheduler whose workers do the work.

    Returns:
        A row per cell, with its `mean`, `std` and `baseline`. A cell that failed has its message in `error`, and is
        tried again by the next call.

    Example:
        >>> import pathlib, acgl
        >>> lines = ['datasets = ["demo"]', 'readouts = ["acread", "sum"]', "settings = {folds = 2, epochs = 1}"]
        >>> _ = pathlib.Path("grid.toml").write_text("\n".join(lines))
        >>> acgl.benchmark("grid.toml", out="results", jobs=1)["readout"].to_list()
        ['acread', 'sum']
    """
    checked = read_grid(grid)
    out = Path(out).expanduser().absolute()
    if out.exists() and not (out / layout.CELLS).exists() and not (out.is_dir() and not any(out.iterdir())):
        raise AcglError(f"{out} already exists and is not a benchmark's folder. Name another with --out.")
    with connected(scheduler) as cluster:
        if cluster:
            workers: Workers = partial(run_folds_remotely, device=device, scheduler=cluster)
        else:
            threads = max(cell.settings.threads for cell in checked.cells)
            workers = partial(run_folds, devices=worker_devices(choose_device(device), usable_cores(jobs), threads))
        all_jobs = _plan(checked, out, jobs, cache)
        read = [checked.path, *{cell.settings.split for cell in checked.cells}]
        guard = OutputGuard.of({cell.data for cell in checked.cells}, files=read, cache=cache)
        guard.check_folder(out, [out / layout.MANIFEST, out / layout.CELLS, out / layout.STALE])
        with _locked(out):
            for abandoned in list(out.glob(layout.ABANDONED_FOLDS)):
                shutil.rmtree(abandoned, ignore_errors=True)
            _set_stale_cells_aside(out, all_jobs)
            _write_manifest(checked, out, all_jobs)
            _run_cells(all_jobs, workers, cluster)
            _write_manifest(checked, out, all_jobs)
    return pl.DataFrame([_row(job) for job in all_jobs], infer_schema_length=None)


def _locked(out: Path) -> AbstractContextManager[object]:
    """Create the benchmark's folder, and keep other benchmarks out of it."""
    (out / layout.CELLS).mkdir(parents=True, exist_ok=True)
    try:
        return filelock.FileLock(out / layout.LOCK, blocking=False).acquire()
    except filelock.Timeout as error:
        raise AcglError(f"Another benchmark is writing to {out}. Wait for it, or name another --out.") from error


def _stored_provenance(folder: Path) -> Provenance:
    with suppress(OSError, ValueError):
        return Provenance.from_json(json.loads((folder / layout.CELL_PROVENANCE).read_bytes()))
    return Provenance()


def _set_stale_cells_aside(out: Path, jobs: list[_Job]) -> None:
    """Move outdated cells to where no report looks, and tell the user why they run again.

    A cell that was set aside is moved back if it is current again, as after an edit is undone.
    """
    unlisted = set((out / layout.CELLS).glob("[!.]*")) - {job.folder for job in jobs}
    namesakes: dict[str, dict[Path, Provenance]] = {}
    for folder in sorted(unlisted):
        namesakes.setdefault(folder.name.rpartition("-")[0], {})[folder] = _stored_provenance(folder)
    reasons: Counter[str] = Counter()
    stale: set[Path] = set()
    for job in jobs:
        current = job.plan.provenance
        earlier = namesakes.get(job.folder.name.rpartition("-")[0], {})
        replaced = {folder: stored for folder, stored in earlier.items() if stored.settings in (None, current.settings)}
        stale.update(replaced)
        if job.folder.exists():
            continue
        if (out / layout.STALE / job.folder.name).exists():
            (out / layout.STALE / job.folder.name).rename(job.folder)
        elif earlier:
            fewest = min(map(current.changes_since, (replaced or earlier).values()), key=len)
            reasons[", ".join(fewest)] += 1
    for reason, count in reasons.items():
        note(f"Computing {counted(count, 'cell')} anew. Changed since the earlier results: {reason}.")
    for folder in stale:
        (out / layout.STALE).mkdir(exist_ok=True)
        shutil.rmtree(out / layout.STALE / folder.name, ignore_errors=True)
        folder.rename(out / layout.STALE / folder.name)
    if stale:
        note(f"Moved {counted(len(stale), 'outdated cell')} to {out / layout.STALE}.")


def _plan(grid: Grid, out: Path, jobs: int | None, cache: PathLike | None) -> list[_Job]:
    """Read the datasets and plan every cell. This finds every mistake that can be found without training."""
    if any(is_own(name) for cell in grid.cells for name in cell.settings.measures):
        search_in(grid.path.parent.absolute())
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
        name = safe_name(f"{plan.dataset.graphs.name}-{plan.settings.encoder}-{plan.settings.readout}")
        folder = out / layout.CELLS / f"{name[:120]}-{plan.provenance.identity}"
        planned.setdefault(folder, _Job(cell, plan, folder))
    return list(planned.values())


def _run_cells(jobs: list[_Job], workers: Workers, scheduler: Scheduler | None) -> None:
    """Train the unfinished cells one dataset at a time, so that only one dataset's centralities are in memory."""
    left = sum(len(layout.folds_left(job.folder, job.plan.numbers)) for job in jobs)
    total = sum(len(job.plan.numbers) for job in jobs)
    note(f"{len(jobs):,} cells with {total:,} folds, of which {total - left:,} are already done.")
    with progress("Benchmark", left, "folds") as step:
        for dataset, group in itertools.groupby(jobs, key=lambda job: job.plan.dataset):
            experiments = {}
            for job in (job for job in group if not job.finished):
                write_json(job.folder / layout.CELL_PROVENANCE, asdict(job.plan.provenance))
                try:
                    experiments[job] = job.plan.experiment(job.folder, scheduler)
                except AcglError as error:
                    job.fail(str(error))
            _train(experiments, workers, step)
            dataset.release()


def _train(experiments: dict[_Job, Experiment], workers: Workers, step: Step, retry: bool = True) -> None:
    """Train cells together. If a worker dies, train the rest one by one, to find the cell that killed it."""
    by_folder = {str(job.folder): job for job in experiments}
    try:
        for outcome in complete_runs(list(experiments.values()), workers, step):
            if isinstance(outcome, FoldDone):
                by_folder[outcome.folder].fail(str(outcome.error))
            else:
                score = "undefined" if outcome.mean is None else f"{outcome.mean:.4f}"
                note(f"{outcome.path.name}: {outcome.metric} {score}")
    except WorkerLostError as error:
        for job in (job for job in experiments if not job.finished and job.error is None):
            if retry:
                _train({job: experiments[job]}, workers, step, retry=False)
            else:
                job.fail(str(error))


def _described(job: _Job) -> dict[str, Any]:
    settings = {name: getattr(job.plan.settings, name) for name in ("encoder", "readout", "seed")}
    return {"dataset": job.plan.dataset.graphs.name, **settings}


def _write_manifest(grid: Grid, out: Path, jobs: list[_Job]) -> None:
    cells = [
        {"folder": job.folder.name, **_described(job), "varied": job.cell.varied, "error": job.error} for job in jobs
    ]
    write_json(out / layout.MANIFEST, {"format_version": FORMAT_VERSION, "title": grid.title, "cells": cells})


def _row(job: _Job) -> dict[str, Any]:
    record: Mapping[str, Any] = Run.open(job.folder).record if job.finished else {}
    varied = {
        name: ",".join(value) if isinstance(value, list) else str(value) for name, value in job.cell.varied.items()
    }
    scores = {key: record.get(key) for key in ("metric", "mean", "std", "baseline")}
    return _described(job) | varied | scores | {"error": job.error}
