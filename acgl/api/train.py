"""The `train` and `cluster` workflows."""

import itertools
import re
import shutil
from pathlib import Path
from typing import Any

from acgl.api.prepare import Dataset
from acgl.config import CLUSTER_DEFAULTS, Settings, resolve
from acgl.console import note, progress
from acgl.data.files import PathLike
from acgl.data.options import ReadOptions
from acgl.data.runs import RECORD, RUN_FILES, Run, scratch_folder
from acgl.errors import AcglError
from acgl.parallel import usable_cores
from acgl.trainer.device import choose_device, count_workers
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
    return _run(data, settings, read_options, out, overwrite, device, jobs, cache)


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
    return _run(data, *resolve(options, config, CLUSTER_DEFAULTS), out, overwrite, device, jobs, cache)


def _run(
    data: Any,
    settings: Settings,
    read_options: ReadOptions,
    out: PathLike | None,
    overwrite: bool,
    device_name: str,
    jobs: int | None,
    cache: PathLike | None,
) -> Run:
    check_names(settings, Path.cwd())
    device = choose_device(device_name)
    workers = count_workers(device, usable_cores(jobs), settings.threads)
    if out is not None:
        out = Path(out).expanduser()
        _check_destination(out, overwrite)
    plan = Dataset.read(data, read_options, settings.method is None, jobs, cache).plan(settings)
    task = f"{plan.task.describe()}, scored by {plan.metric}; {plan.split}" if plan.task else settings.method
    note(f"Task: {task}")
    note(f"Model: {settings.encoder} + {settings.readout}, extras: {', '.join(settings.extras) or 'none'}; on {device}")

    name = "-".join(filter(None, (plan.dataset.graphs.name, settings.method, settings.encoder, settings.readout)))
    destination = out or Path("runs", re.sub(r"[^\w.-]+", "_", name))
    # Training goes to a hidden folder, so that a failure leaves nothing behind and an earlier run as it was.
    with scratch_folder(destination.resolve()) as partial:
        experiment = plan.experiment(partial)
        work = [(experiment, number) for number in range(len(plan.folds))]
        with progress("Training", len(work)) as advance:
            for done in run_folds(work, device, min(workers, len(work))):
                if done.error is not None:
                    raise done.error
                advance(1)
        finish(experiment)
        if out is not None and overwrite and (out / RECORD).exists():
            _remove_run(out)
        run = Run.open(_move_to_free_name(partial, destination))
    _note_caveats(run)
    return run


def _run_files(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if re.fullmatch(RUN_FILES, path.name)]


def _check_destination(out: Path, overwrite: bool) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not (out / RECORD).exists():
        raise AcglError(f"{out} already exists and is not a run. Name a new or empty folder with --out.")
    if not overwrite:
        raise AcglError(f"{out} already holds a run. Name another folder with --out, or pass --overwrite.")
    Run.open(out)
    if others := sorted(set(out.iterdir()) - set(_run_files(out))):
        raise AcglError(f"{out} also holds {others[0].name}, which is no part of the run. Move it before --overwrite.")


def _remove_run(folder: Path) -> None:
    for path in _run_files(folder):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _move_to_free_name(finished: Path, wanted: Path) -> Path:
    """Rename to `wanted`, or to `wanted-2` and so on. A rename never replaces a folder that has anything in it."""
    for number in itertools.count(1):
        path = wanted if number == 1 else wanted.parent / f"{wanted.resolve().name}-{number}"
        try:
            finished.rename(path.resolve())
            break
        except OSError:
            if not path.exists():
                raise
    return path


def _note_caveats(run: Run) -> None:
    record = run.record
    for target, scores in record.get("target_scores", {}).items():
        if folds := [str(number) for number, each in enumerate(scores) if each is None]:
            note(
                f"{run.metric} is undefined for {target!r} in fold {', '.join(folds)}, where its test labels are all "
                "alike or blank. It is left out of the mean there."
            )
    if record["kind"] == "train":
        note(f"{record['twins']:,} of {sum(record['test_sizes']):,} test graphs have an identical one in training.")
    if record["rejected"]:
        note(f"The {record['rejected']:,} rows left out are listed in {run.path / 'rejected.parquet'}.")
