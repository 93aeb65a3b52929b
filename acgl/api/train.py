"""The `train` and `cluster` workflows."""

from typing import Any

from acgl.api.running import run_training
from acgl.config.settings import CLUSTER_DEFAULTS, resolve
from acgl.errors import AcglError
from acgl.runs.record import Run
from acgl.runtime.paths import PathLike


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
    return run_training(data, settings, read_options, config, out, overwrite, device, jobs, cache)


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
    return run_training(data, *resolve(options, config, CLUSTER_DEFAULTS), config, out, overwrite, device, jobs, cache)
