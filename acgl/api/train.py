"""The `train` and `cluster` workflows."""

from pathlib import Path
from typing import Any

from acgl.api.prepare import Dataset
from acgl.config import CLUSTER_DEFAULTS, Settings, resolve
from acgl.console import note, progress
from acgl.data.files import PathLike
from acgl.data.guard import Inputs
from acgl.data.options import ReadOptions
from acgl.data.publishing import check_destination, new_run
from acgl.data.runs import Run, fold_folder, run_parts
from acgl.errors import AcglError
from acgl.parallel import usable_cores
from acgl.trainer.device import choose_device, worker_devices
from acgl.trainer.experiment import run_folds
from acgl.trainer.network import check_names
from acgl.trainer.results import finish


def train(
    data: Any,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    config: PathLike | None = None,
    device: str = "auto",
    jobs: int | None = None,
    cache: PathLike | None = None,
    **options: Any,
) -> Run:
    """Train and score a model on each fold, and save the run in `out`, by default a new folder under `runs/`.

    `options` are `preset` and the fields of `Settings` and `ReadOptions`.
    """
    settings, read_options = resolve(options, config)
    if settings.method is not None:
        raise AcglError("method applies only to clustering: use acgl cluster.")
    return _run(data, settings, read_options, config, out, overwrite, device, jobs, cache)


def cluster(
    data: Any,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    config: PathLike | None = None,
    device: str = "auto",
    jobs: int | None = None,
    cache: PathLike | None = None,
    **options: Any,
) -> Run:
    """Learn embeddings without labels, cluster them with k-means, and save the run as `train` does.

    Labels, where there are any, give the default number of clusters and the scores, and nothing else.
    """
    return _run(data, *resolve(options, config, CLUSTER_DEFAULTS), config, out, overwrite, device, jobs, cache)


def _run(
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
        Inputs.of([data], files=[config, settings.split], cache=cache).check_folder(folder, run_parts(folder))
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
