"""From a path, a name or Python objects to a GraphSet, whole or in pieces."""

import gc
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from acgl.console import note, progress
from acgl.data.assemble import with_columns_set_aside
from acgl.data.cursor import CannotStreamError
from acgl.data.files import PathLike
from acgl.data.graphs import GraphSet
from acgl.data.options import ReadOptions
from acgl.data.reading import Reading
from acgl.data.sources import name_of, open_source
from acgl.data.summary import describe
from acgl.data.table import counted, listing
from acgl.errors import AcglError

__all__ = ["Pieces", "describe", "read_graphs"]

Result = TypeVar("Result")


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
    A large dataset's pieces have no targets or other columns per graph: `finished` gives those.
    Without `labels`, only the structure and the ids are read.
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
        self.source, self.name, self._labels, self._predicting = source, name_of(source), labels, predicting
        self._start = partial(Reading, self.name, options or ReadOptions(), need_targets, jobs, cache)
        # Objects are in memory already, and an iterator could not be read a second time.
        self.may_stream = may_stream and isinstance(source, str | os.PathLike)
        self.reading, self._notes_shown = self._start(), 0

    def __iter__(self) -> Iterator[GraphSet]:
        if isinstance(self.source, GraphSet):
            yield self.source if self._predicting else self._checked(self.source)
            return
        set_aside: Any = [] if self._labels and not self._predicting else None
        self.reading, self._notes_shown = self._start(self.may_stream, self._predicting, set_aside, not self._labels), 0
        pieces, usable, graphs = open_source(self.source, self.reading), 0, None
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
