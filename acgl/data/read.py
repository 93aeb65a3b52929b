"""From a path, a name or Python objects to a GraphSet."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from acgl.data.assemble import assemble
from acgl.data.demo import demo_graphs
from acgl.data.files import PathLike
from acgl.data.formats import graphfiles, objects, ogb, records, smiles, tabular, tu
from acgl.data.graphs import GraphSet
from acgl.data.members import Member, open_members
from acgl.data.names import benchmark_name, find_named, not_found
from acgl.data.options import ReadOptions
from acgl.data.reading import Reading
from acgl.data.summary import describe
from acgl.data.table import listing
from acgl.errors import AcglError

__all__ = ["describe", "read_chunks", "read_graphs"]

Reader = Callable[[list[Member], Reading], GraphSet | Iterator[GraphSet]]
"""Returns all the graphs, or pieces if it can stream. Unless `Reading.streaming` is set, there is just one piece."""

FORMATS: dict[str, tuple[Callable[[list[Member]], bool], Reader]] = {
    "TU": (tu.is_tu, tu.read_tu),
    "OGB": (ogb.is_ogb, ogb.read_ogb),
    "GraphML or GML": (graphfiles.has_graph_files, graphfiles.read_graph_files),
    "SDF": (smiles.is_sdf, smiles.read_sdf),
    "JSON Lines": (records.is_json_lines, records.read_json_lines),
    "CSV, TSV, SMI, Parquet or xlsx tables": (tabular.has_tables, tabular.read_tabular),
}
"""The first format that recognises an input's files reads them."""


def _path(source: PathLike) -> Path:
    path = Path(source)
    return path.expanduser() if path.parts[:1] == ("~",) else path


def _read_path(path: Path, reading: Reading) -> Iterator[GraphSet]:
    with open_members(path) as members:
        read = next((read for recognises, read in FORMATS.values() if recognises(members)), None)
        if read is None:
            raise AcglError(f"{path} is in no format that acgl reads. The formats are: {'; '.join(FORMATS)}.")
        graphs = read(members, reading)
        yield from [graphs] if isinstance(graphs, GraphSet) else graphs


def _hides_benchmark(name: str) -> bool:
    """Say whether a folder has a benchmark's name but not its files, as a run saved under that name does."""
    if not benchmark_name(name):
        return False
    with open_members(Path(name)) as members:
        return not tu.is_tu(members) and not ogb.is_ogb(members)


def _read(source: object, reading: Reading) -> Iterator[GraphSet]:
    if not isinstance(source, str | os.PathLike):
        return objects.read_objects(source, reading)
    if source == "demo":  # Even beside a folder of that name, which ./demo reaches.
        return iter([assemble(demo_graphs(), reading)])
    path = _path(source)
    if source != "" and path.exists() and not (isinstance(source, str) and _hides_benchmark(source)):
        return _read_path(path, reading)
    if isinstance(source, str) and source and path.name == source:
        return _read_path(find_named(source, reading.cache), reading)
    raise not_found(source)


def _name(source: object) -> str:
    """Return a short name for a dataset: that of its file without extensions, or of its folder."""
    if not isinstance(source, str | os.PathLike):
        name = getattr(source, "name", None)
        return name if isinstance(name, str) and name else "graphs"
    path = _path(source)
    if path.is_dir():
        path = path.resolve()
        return path.parent.name if path.name == "raw" else path.name
    return benchmark_name(str(source)) or Path(path.name.removesuffix(".gz")).stem


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows and attributes are millions of small objects, and scanning them for cycles doubles the time to read."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def read_graphs(
    source: object,
    options: ReadOptions | None = None,
    *,
    need_targets: bool = False,
    jobs: int | None = None,
    cache: PathLike | None = None,
) -> GraphSet:
    """Read a dataset of at least one graph from a path, a benchmark's name, `demo` or Python objects.

    With `need_targets`, a missing or ambiguous target is an error, as is an option that applies to no column.
    """
    if isinstance(source, GraphSet):
        graphs = source
    else:
        reading = Reading(_name(source), options or ReadOptions(), need_targets, jobs, cache)
        with _collector_paused():
            (graphs,) = _read(source, reading)
        reading.check_options_used()
        graphs = replace(graphs, notes=tuple(reading.notes))
    if not len(graphs):
        causes = [f"graph {graph_id}: {error}" for _, graph_id, error in graphs.rejected.head(3).iter_rows()]
        raise AcglError(f"{graphs.name} holds no usable graph" + (f" ({listing(causes)})." if causes else "."))
    if need_targets and not graphs.targets.width:
        raise AcglError(f"{graphs.name} has no labels to learn from. Name a column of them with --target.")
    return graphs


def read_chunks(
    source: object, options: ReadOptions | None = None, *, jobs: int | None = None, cache: PathLike | None = None
) -> Iterator[GraphSet]:
    """Read a dataset in order, 10,000 rows at a time where the format has a graph per row, and otherwise whole.

    `rows` and `rejected.row` count over the whole input. A piece may hold rejected rows only. Each note comes once.
    """
    if isinstance(source, GraphSet):
        yield source
        return
    reading = Reading(_name(source), options or ReadOptions(), jobs=jobs, cache=cache, streaming=True)
    shown, pieces = 0, _read(source, reading)
    while True:
        with _collector_paused():
            if (graphs := next(pieces, None)) is None:
                return
        reading.check_options_used()
        yield replace(graphs, notes=tuple(reading.notes[shown:]))
        shown = len(reading.notes)
