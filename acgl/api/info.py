"""`acgl info`: what a dataset holds, as acgl reads it."""

from typing import Any

from acgl.config.commands import OPTIONS
from acgl.config.read_options import ReadOptions
from acgl.config.signatures import showing
from acgl.data.read import Purpose, read_graphs
from acgl.data.summary import facts
from acgl.runtime.paths import PathLike


@showing(OPTIONS["info"])
def info(
    data: object, *, jobs: int | None = None, cache: PathLike | None = None, **read_options: Any
) -> dict[str, Any]:
    """Return a dataset's sizes, features, targets, oddities and the reader's notes, ready for JSON.

    Args:
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.

    Example:
        >>> acgl.info("demo")["graphs"]
        300
    """
    return facts(read_graphs(data, ReadOptions.of(read_options), Purpose.INSPECT, jobs=jobs, cache=cache))
