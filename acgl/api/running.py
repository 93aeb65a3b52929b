"""Training runs to completion, for `train`, `cluster` and `benchmark`."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from acgl.api.prepare import Dataset
from acgl.config.read_options import ReadOptions
from acgl.config.settings import Settings
from acgl.data.guard import OutputGuard
from acgl.data.parsing.raw_table import counted
from acgl.errors import AcglError
from acgl.runs.layout import REJECTED, fold_name, folds_left, has_saved_work, run_parts
from acgl.runs.publish import check_destination, new_run
from acgl.runs.record import Run
from acgl.runtime.console import Step, note, progress
from acgl.runtime.paths import PathLike
from acgl.runtime.processes import usable_cores
from acgl.trainer.device import choose_device, worker_devices
from acgl.trainer.nn.network import check_names
from acgl.trainer.training.finish import finish
from acgl.trainer.training.run_folds import Experiment, FoldDone, run_folds
from acgl.trainer.training.watcher import FoldWatcher

Workers = Callable[[Iterable[tuple[Experiment, int]]], Iterator[FoldDone]]
"""Trains the given folds of experiments, in local processes or on a cluster, and yields each as it ends."""


def complete_runs(experiments: list[Experiment], workers: Workers, step: Step) -> Iterator[Run | FoldDone]:
    """Train the folds that the experiments lack, and finish each run as its last fold ends.

    Both `train` and `benchmark` train through this function. For each experiment it yields the finished run, or else
    the first fold that failed, after which no more of its folds are started. `step` counts the folds.
    """
    pending = {}
    left = {}
    for experiment in experiments:
        folder = str(experiment.folder.absolute())
        if numbers := folds_left(experiment.folder, experiment.numbers):
            pending[folder] = experiment
            left[folder] = set(numbers)
        else:  # it was killed after its last fold
            yield finish(experiment)
    watcher = FoldWatcher(step)
    work = (
        watcher.begin(experiment, number)
        for folder, experiment in list(pending.items())
        for number in sorted(left[folder])
        if folder in pending
    )
    with watcher.watching():
        for done in workers(work) if pending else ():
            watcher.end(done)
            left[done.folder].remove(done.number)
            if done.folder not in pending:
                continue
            if done.error is not None:
                del pending[done.folder]
                yield done
            elif not left[done.folder]:
                yield finish(pending.pop(done.folder))


def run_training(
    data: Any,
    settings: Settings,
    read_options: ReadOptions,
    config: PathLike | None,
    out: PathLike | None,
    overwrite: bool,
    device_name: str,
    jobs: int | None,
    cache: PathLike | None,
) -> Run:
    """Read the data, train every fold that an earlier attempt has not finished, and publish the run."""
    plugins = check_names(settings, Path.cwd())
    device = choose_device(device_name)
    devices = worker_devices(device, usable_cores(jobs), settings.threads)
    if out is not None:
        check_destination(out, overwrite)
        folder = Path(out).expanduser()
        OutputGuard.of([data], files=[config, settings.split], cache=cache).check_folder(folder, run_parts(folder))
    plan = Dataset.read(data, read_options, settings.method is None, jobs, cache).plan(settings, plugins)
    task = f"{plan.task.describe()}, scored by {plan.metric}; {plan.split}" if plan.task else settings.method
    note(f"Task: {task}")
    note(f"Model: {settings.describe()}; on {device}")
    if settings.permutations:
        note(f"Then all folds are trained {counted(settings.permutations, 'more time')}, on shuffled labels.")

    name = "-".join(filter(None, (plan.dataset.graphs.name, settings.method, settings.name)))
    with new_run(out, overwrite, name, plan.provenance.identity) as (scratch, publish):
        experiment = plan.experiment(scratch)
        left = len(folds_left(scratch, plan.numbers))
        if has_saved_work(scratch):
            note(f"Resuming an unfinished run, with {len(plan.numbers) - left} of {len(plan.numbers)} folds done.")
        workers = partial(run_folds, devices=devices[: 1 if experiment.is_brief else left])
        with progress("Training", left, "%") as step:
            for outcome in complete_runs([experiment], workers, step):
                if isinstance(outcome, FoldDone):
                    raise AcglError(f"Fold {fold_name(outcome.number)} failed. {outcome.error}")
        run = publish()
    _note_caveats(run)
    return run


def _note_caveats(run: Run) -> None:
    """Tell the user what could make the scores misleading."""
    record = run.record
    for target, scores in record.get("target_scores", {}).items():
        if folds := [str(number) for number, score in enumerate(scores) if score is None]:
            note(
                f"{record['targets'][target]['metric']} is undefined for {target!r} in fold {', '.join(folds)}, where "
                "its test labels are all alike or blank. It is left out of the mean there."
            )
    if record["kind"] == "train":
        note(f"{record['twins']:,} of {sum(record['test_sizes']):,} test graphs have an identical one in training.")
    if record["rejected"]:
        note(f"{run.path / REJECTED} lists the {counted(record['rejected'], 'row')} left out.")
