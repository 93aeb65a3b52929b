"""`acgl info`: what a dataset holds, as acgl reads it."""

from typing import Any

from acgl.data.files import PathLike
from acgl.data.options import ReadOptions
from acgl.data.read import read_graphs
from acgl.data.summary import facts


def info(
    data: object, *, jobs: int | None = None, cache: PathLike | None = None, **read_options: Any
) -> dict[str, Any]:
    """Return a dataset's sizes, features, targets, oddities and the reader's notes, ready for JSON.

    `read_options` are the fields of `ReadOptions`.
    """
    return facts(read_graphs(data, ReadOptions.of(read_options), jobs=jobs, cache=cache))
