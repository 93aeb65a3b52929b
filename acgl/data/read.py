"""From a path, a name or Python objects to a GraphSet, whole or in pieces."""

import gc
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, TypeVar

from acgl.config.read_options import ReadOptions
from acgl.data.assembly.assemble import with_columns_set_aside
from acgl.data.graphset import GraphSet
from acgl.data.parsing.chunks import CannotStreamError
from acgl.data.parsing.context import Delivery, Purpose, Reading, RunTargets
from acgl.data.parsing.raw_table import counted, listing
from acgl.data.schema import Schema
from acgl.data.sources import name_of, open_source
from acgl.data.summary import describe, describe_reading
from acgl.errors import AcglError
from acgl.runtime.console import note, progress
from acgl.runtime.paths import PathLike

__all__ = ["Pieces", "Purpose", "RunTargets", "describe", "describe_reading", "read_graphs"]

Result = TypeVar("Result")


def _next_without_collector(pieces: Iterator[GraphSet]) -> GraphSet | None:
    """Read a piece. The garbage collector would double the time, by scanning millions of small objects."""
    if not gc.isenabled():  # Another thread may be about to switch it back on.
        return next(pieces, None)
    gc.disable()
    try:
        return next(pieces, None)
    finally:
        gc.enable()


@lru_cache(64)  # Checking the options anew would take as long as reading one small graph.
def _for_prediction(options: ReadOptions, target: tuple[str, ...]) -> ReadOptions:
    return replace(options.without_splitting(), target=target)


class Pieces:
    """A dataset in order: whole if it is small or its format cannot stream, and otherwise piece by piece.

    `rows` and `rejected.row` count over the whole input. A piece may hold rejected rows only. Each note comes once.
    The pieces of a stream have no targets yet: `finished` gives those. For prediction, a format with a graph per row
    always streams.

    Args:
        source: A path, a benchmark's name, `demo` or Python objects.
        options: What the user said about the columns.
        purpose: What the command wants from the input.
        known: A saved run's schema, to read the features as that run did.
        keep: With `known`, the names or patterns of columns to hand back in each piece's `kept`.
        targets: With `known`, the run's targets, to give each piece their labels and bounds under the run's names.
        use_cache: Whether parsed molecules are looked for and stored in the cache.
    """

    def __init__(
        self,
        source: object,
        options: ReadOptions | None = None,
        purpose: Purpose = Purpose.DESCRIBE,
        *,
        known: Schema | None = None,
        keep: Sequence[str] = (),
        targets: RunTargets | None = None,
        jobs: int | None = None,
        cache: PathLike | None = None,
        use_cache: bool = True,
    ) -> None:
        options = options or ReadOptions()
        if purpose is Purpose.FEATURES:
            options = _for_prediction(options, tuple(targets.columns or targets.names) if targets else ())
        self.source = source
        self.name = name_of(source)
        self.purpose = purpose
        # Training needs all objects in memory anyway, and could not read an iterator a second time.
        may_stream = isinstance(source, str | os.PathLike) or purpose is Purpose.FEATURES
        self.delivery = Delivery.BY_SIZE if may_stream else Delivery.WHOLE
        self._start = partial(
            Reading,
            self.name,
            options,
            purpose,
            known=known,
            keep=keep,
            targets=targets,
            jobs=jobs,
            cache=cache,
            use_cache=use_cache,
        )
        self.reading = self._start(self.delivery)
        self._notes_shown = 0

    def __iter__(self) -> Iterator[GraphSet]:
        self.reading = self._start(self.delivery)
        self._notes_shown = 0
        pieces = open_source(self.source, self.reading)
        # Prediction gives each unreadable graph a row, even if there are no others.
        has_graphs = self.purpose is Purpose.FEATURES
        graphs = None
        while (following := _next_without_collector(pieces)) is not None:
            graphs = following
            has_graphs = has_graphs or len(graphs) > 0
            if not self.reading.streaming and self.purpose is not Purpose.FEATURES:
                self.checked(graphs)
            yield self._with_notes(graphs)
        if not has_graphs and graphs is not None:
            self.checked(graphs)

    def shown(self, pieces: Iterable[GraphSet] | None = None) -> Iterator[GraphSet]:
        """Yield the pieces while showing their notes, and one progress bar for the whole stream."""
        rejected = 0
        with ExitStack() as stack:
            advance = None
            for number, piece in enumerate(pieces or self):
                if not number and pieces is None:
                    note(describe_reading(piece))
                for text in piece.notes:
                    note(text)
                if self.reading.streaming:
                    advance = advance or stack.enter_context(progress("Graphs", None))
                    rejected += piece.rejected.height
                yield replace(piece, notes=())
                if advance:
                    advance(piece.input_size)
        if rejected and self.purpose is Purpose.STRUCTURE:
            note(f"Left out {counted(rejected, 'graph')} that could not be read.")

    def finished(self, outline: GraphSet) -> GraphSet:
        """Give the joined pieces of a stream their targets and other columns per graph."""
        return self._with_notes(self.checked(with_columns_set_aside(outline, self.reading)))

    @staticmethod
    def retrying(inputs: "list[Pieces]", work: Callable[[], Result]) -> Result:
        """Do work that goes through the inputs in turn, and start it over if one proves to need reading whole."""
        while True:
            try:
                return work()
            except CannotStreamError as error:
                at_fault = [pieces for pieces in inputs if pieces.reading.streaming][-1]
                note(f"Reading {at_fault.name} again, all at once, because {error}. That takes more memory.")
                at_fault.delivery = Delivery.WHOLE

    def _with_notes(self, graphs: GraphSet) -> GraphSet:
        notes, self._notes_shown = self.reading.notes[self._notes_shown :], len(self.reading.notes)
        return replace(graphs, notes=(*graphs.notes, *notes)) if notes else graphs

    def checked(self, graphs: GraphSet) -> GraphSet:
        """Return the graphs, or refuse them if there are none, or if training finds no labels."""
        self.reading.check_options_used()
        if not len(graphs):
            causes = [f"graph {graph_id}: {error}" for _, graph_id, error in graphs.rejected.head(3).iter_rows()]
            raise AcglError(f"{graphs.name} holds no usable graph" + (f" ({listing(causes)})." if causes else "."))
        if self.purpose is Purpose.TRAIN and not graphs.targets.width:
            raise AcglError(f"{graphs.name} has no labels to learn from. Name a column of them with --target.")
        return graphs


def read_graphs(
    source: object, options: ReadOptions | None = None, purpose: Purpose = Purpose.DESCRIBE, **details: Any
) -> GraphSet:
    """Read a whole dataset of at least one graph. The arguments are those of `Pieces`."""
    pieces = Pieces(source, options, purpose, **details)
    pieces.delivery = Delivery.WHOLE
    (graphs,) = pieces
    return pieces.checked(graphs)
