"""`acgl info`: what a dataset holds, as acgl reads it."""

from typing import Any

from acgl.config.read_options import ReadOptions
from acgl.data.read import read_graphs
from acgl.data.summary import facts
from acgl.runtime.paths import PathLike


def info(
    data: object, *, jobs: int | None = None, cache: PathLike | None = None, **read_options: Any
) -> dict[str, Any]:
    """Return a dataset's sizes, features, targets, oddities and the reader's notes, ready for JSON.

    `read_options` are the fields of `ReadOptions`.
    """
    return facts(read_graphs(data, ReadOptions.of(read_options), jobs=jobs, cache=cache))
