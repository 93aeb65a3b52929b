"""The `train` and `cluster` workflows."""

from typing import Any

from acgl.api.running import run_training
from acgl.config.commands import OPTIONS
from acgl.config.settings import CLUSTER_DEFAULTS, resolve
from acgl.config.signatures import showing
from acgl.errors import AcglError
from acgl.runs.record import Run
from acgl.runtime.paths import PathLike


@showing(OPTIONS["train"])
def train(data: Any, **options: Any) -> Run:
    """Train and score a model on each fold, save the run, and return it.

    An option that you leave out is as the config file has it, or else the preset. The defaults shown are those of the
    default preset.

    Args:
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.

    Example:
        >>> run = acgl.train("demo", folds=2, epochs=1, width=8, jobs=1)
        >>> len(run.summary()["scores"])
        2
    """
    return _run(data, {}, **options)


@showing(OPTIONS["cluster"])
def cluster(data: Any, **options: Any) -> Run:
    """Learn embeddings without labels, cluster them with k-means, and save the run as `train` does.

    Labels, where there are any, give the default number of clusters and the scores, and nothing else.

    Args:
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.

    Example:
        >>> run = acgl.cluster("demo", clusters=3, epochs=1, width=8, jobs=1)
        >>> 0 <= run.summary()["nmi"] <= 1
        True
    """
    return _run(data, CLUSTER_DEFAULTS, **options)


def _run(
    data: Any,
    defaults: dict[str, Any],
    /,
    out: PathLike | None = None,
    overwrite: bool = False,
    config: PathLike | None = None,
    device: str = "auto",
    jobs: int | None = None,
    cache: PathLike | None = None,
    **options: Any,
) -> Run:
    settings, read_options = resolve(options, config, defaults)
    if settings.method is not None and "method" not in defaults:
        raise AcglError("method applies only to clustering: use acgl cluster.")
    return run_training(data, settings, read_options, config, out, overwrite, device, jobs, cache)
