"""From a path, a name or Python objects to a GraphSet."""

import gc
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from acgl.console import note, progress
from acgl.data.assemble import assemble, with_columns_set_aside
from acgl.data.cursor import CannotStreamError
from acgl.data.demo import demo_graphs
from acgl.data.files import PathLike
from acgl.data.formats import graphfiles, objects, ogb, records, smiles, tabular, tu
from acgl.data.graphs import GraphSet
from acgl.data.members import Member, open_members
from acgl.data.names import benchmark_name, find_named, not_found
from acgl.data.options import ReadOptions
from acgl.data.reading import Reading
from acgl.data.summary import describe
from acgl.data.table import counted, listing
from acgl.errors import AcglError

__all__ = ["Pieces", "describe", "read_graphs"]

Result = TypeVar("Result")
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


class Pieces:
    """A dataset in order: whole if it is small or its format cannot stream, and otherwise piece by piece.

    `rows` and `rejected.row` count over the whole input. A piece may hold rejected rows only. Each note comes once.
    A large dataset's pieces have no targets or other columns per graph: `finished` gives those, if `labels` is set.
    For prediction, a format with a graph per row always streams, and each piece has its columns.
    """

    def __init__(
        self,
        source: object,
        options: ReadOptions | None = None,
        *,
        need_targets: bool = False,
        labels: bool = True,
        predicting: bool = False,
        may_stream: bool = True,
        jobs: int | None = None,
        cache: PathLike | None = None,
    ) -> None:
        self.source, self.name, self._labels, self._predicting = source, _name(source), labels, predicting
        self._start = partial(Reading, self.name, options or ReadOptions(), need_targets, jobs, cache)
        # Objects are in memory already, and an iterator could not be read a second time.
        self.may_stream = may_stream and isinstance(source, str | os.PathLike)
        self.reading, self._notes_shown = self._start(), 0

    def __iter__(self) -> Iterator[GraphSet]:
        if isinstance(self.source, GraphSet):
            yield self.source if self._predicting else self._checked(self.source)
            return
        set_aside: Any = None if self._predicting else [] if self._labels else deque(maxlen=0)
        self.reading, self._notes_shown = self._start(self.may_stream, self._predicting, set_aside), 0
        pieces, usable, graphs = _read(self.source, self.reading), 0, None
        while True:
            with _collector_paused():
                if (following := next(pieces, None)) is None:
                    break
            graphs, usable = following, usable + len(following)
            if self._predicting or not self.reading.streaming:
                self.reading.check_options_used()
            yield self._with_notes(graphs if self.reading.streaming else self._checked(graphs))
        if not usable and not self._predicting and graphs is not None:
            self._checked(graphs)

    def shown(self, pieces: Iterable[GraphSet] | None = None) -> Iterator[GraphSet]:
        """Iterate, showing the notes, and one progress bar for a stream in place of one for each of its pieces."""
        rejected = 0
        with ExitStack() as stack:
            advance = None
            for piece in pieces or self:
                for text in piece.notes:
                    note(text)
                if self.reading.streaming:
                    advance = advance or stack.enter_context(progress("Graphs", None))
                    rejected += piece.rejected.height
                yield replace(piece, notes=())
                if advance:
                    advance(piece.input_size)
        if rejected and not self._labels:
            note(f"Left out {counted(rejected, 'graph')} that could not be read.")

    def finished(self, outline: GraphSet) -> GraphSet:
        """Give the joined pieces of a stream their targets and other columns per graph."""
        graphs = with_columns_set_aside(outline, self.reading)
        self.reading.check_options_used()
        return self._checked(self._with_notes(graphs))

    @staticmethod
    def retrying(inputs: "list[Pieces]", work: Callable[[], Result]) -> Result:
        """Do work that goes through the inputs in turn, and start it over if one proves to need reading whole."""
        while True:
            try:
                return work()
            except CannotStreamError as error:
                at_fault = [each for each in inputs if each.may_stream and each.reading.streaming][-1]
                note(f"Reading {at_fault.name} again, all at once, because {error}. That takes more memory.")
                at_fault.may_stream = False

    def _with_notes(self, graphs: GraphSet) -> GraphSet:
        notes, self._notes_shown = self.reading.notes[self._notes_shown :], len(self.reading.notes)
        return replace(graphs, notes=tuple(notes))

    def _checked(self, graphs: GraphSet) -> GraphSet:
        if not len(graphs):
            causes = [f"graph {graph_id}: {error}" for _, graph_id, error in graphs.rejected.head(3).iter_rows()]
            raise AcglError(f"{graphs.name} holds no usable graph" + (f" ({listing(causes)})." if causes else "."))
        if self.reading.need_targets and not graphs.targets.width:
            raise AcglError(f"{graphs.name} has no labels to learn from. Name a column of them with --target.")
        return graphs


def read_graphs(
    source: object,
    options: ReadOptions | None = None,
    *,
    need_targets: bool = False,
    jobs: int | None = None,
    cache: PathLike | None = None,
) -> GraphSet:
    """Read a whole dataset of at least one graph from a path, a benchmark's name, `demo` or Python objects.

    With `need_targets`, a missing or ambiguous target is an error, as is an option that applies to no column.
    """
    (graphs,) = Pieces(source, options, need_targets=need_targets, may_stream=False, jobs=jobs, cache=cache)
    return graphs
