"""From a path, a name or Python objects to a GraphSet."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from acgl.data.assemble import assemble
from acgl.data.demo import demo_graphs
from acgl.data.files import PathLike
from acgl.data.formats import ogb, tu
from acgl.data.graphs import GraphSet
from acgl.data.members import Member, open_members
from acgl.data.names import benchmark_name, find_named, not_found
from acgl.data.options import ReadOptions
from acgl.data.reading import Reading
from acgl.data.summary import describe
from acgl.errors import AcglError

__all__ = ["describe", "read_chunks", "read_graphs"]

FORMATS: list[tuple[Callable[[list[Member]], bool], Callable[[list[Member], Reading], GraphSet]]] = [
    (tu.is_tu, tu.read_tu),
    (ogb.is_ogb, ogb.read_ogb),
]


def _read(source: object, reading: Reading) -> GraphSet:
    if source == "demo":
        return assemble(demo_graphs(), reading)
    assert isinstance(source, str | os.PathLike)
    path = Path(source).expanduser()
    if not path.exists():
        if not isinstance(source, str) or path.name != source:
            raise not_found(source)
        path = find_named(source, reading.cache)
    with open_members(path) as members:
        for recognises, read in FORMATS:
            if recognises(members):
                return read(members, reading)
    raise AcglError(f"{path} holds no graphs in a format that acgl reads.")


def read_graphs(
    source: object,
    options: ReadOptions | None = None,
    *,
    need_targets: bool = False,
    jobs: int | None = None,
    cache: PathLike | None = None,
) -> GraphSet:
    """Read a whole dataset."""
    if isinstance(source, GraphSet):
        return source
    name = benchmark_name(str(source)) or Path(str(source)).stem
    reading = Reading(name, options or ReadOptions(), need_targets, jobs, cache)
    graphs = _read(source, reading)
    reading.check_options_used()
    return replace(graphs, notes=tuple(reading.notes))


def read_chunks(
    source: object, options: ReadOptions | None = None, *, jobs: int | None = None, cache: PathLike | None = None
) -> Iterator[GraphSet]:
    """Read a dataset piece by piece."""
    yield read_graphs(source, options, jobs=jobs, cache=cache)
