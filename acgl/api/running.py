"""Training the folds of a run."""

from pathlib import Path
from typing import Any

from acgl.api.prepare import Dataset
from acgl.config.read_options import ReadOptions
from acgl.config.settings import Settings
from acgl.data.guard import OutputGuard
from acgl.errors import AcglError
from acgl.runs.layout import fold_folder, run_parts
from acgl.runs.publish import check_destination, new_run
from acgl.runs.record import Run
from acgl.runtime.console import note, progress
from acgl.runtime.paths import PathLike
from acgl.runtime.processes import usable_cores
from acgl.trainer.device import choose_device, worker_devices
from acgl.trainer.nn.network import check_names
from acgl.trainer.training.finish import finish
from acgl.trainer.training.run_folds import run_folds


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

    name = "-".join(filter(None, (plan.dataset.graphs.name, settings.method, settings.name)))
    with new_run(out, overwrite, name, plan.provenance.identity) as (scratch, publish):
        experiment = plan.experiment(scratch)
        work = [(experiment, number) for number in range(len(plan.folds)) if not fold_folder(scratch, number).exists()]
        if len(work) < len(plan.folds) or any(scratch.glob(".checkpoints-*")):
            note(f"Resuming an unfinished run, with {len(plan.folds) - len(work)} of {len(plan.folds)} folds done.")
        with progress("Training", len(work)) as advance:
            for done in run_folds(work, devices[: 1 if experiment.is_brief else max(1, len(work))]):
                if done.error is not None:
                    raise AcglError(f"Fold {done.number} failed. {done.error}")
                advance(1)
        finish(experiment)
        run = publish()
    _note_caveats(run)
    return run


def _note_caveats(run: Run) -> None:
    record = run.record
    for target, scores in record.get("target_scores", {}).items():
        if folds := [str(number) for number, each in enumerate(scores) if each is None]:
            note(
                f"{record['targets'][target]['metric']} is undefined for {target!r} in fold {', '.join(folds)}, where "
                "its test labels are all alike or blank. It is left out of the mean there."
            )
    if record["kind"] == "train":
        note(f"{record['twins']:,} of {sum(record['test_sizes']):,} test graphs have an identical one in training.")
    if record["rejected"]:
        note(f"The {record['rejected']:,} rows left out are listed in {run.path / 'rejected.parquet'}.")
