"""A dataset larger than memory: its nodes and edges in temporary files, from which any graphs can be read."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import polars as pl

from acgl.data.frames import gather
from acgl.data.graphset import GraphSet
from acgl.data.parsing.chunks import CannotStreamError
from acgl.data.structure import Indices, Structure, offsets_of, positions_within
from acgl.errors import AcglError

_PREFIX, _LOCK = "acgl-spill-", "lock"
_ENDS, _WEIGHTS = "@ends", "@weights"


class SpillFolder:
    """A temporary folder that is deleted with this object. Making one also deletes those of killed runs."""

    def __init__(self) -> None:
        for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_LOCK}"):
            with suppress(OSError), filelock.FileLock(lock, blocking=False):
                shutil.rmtree(lock.parent)
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self._lock = filelock.FileLock(self.path / _LOCK)
        self._lock.acquire()
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@dataclass(frozen=True)
class RowFile:
    """A file of rows of one size.

    It is read with plain reads, since a memory map would grow to count as the memory of the process.
    """

    path: Path
    kind: np.dtype

    def append(self, rows: np.ndarray) -> None:
        with self._explaining("write"), self.path.open("ab") as file:
            file.write(np.ascontiguousarray(rows).data)

    def gather(self, offsets: Indices, positions: Indices) -> np.ndarray:
        """Return the rows of the graphs at `positions`, graph after graph."""
        starts, size = offsets[positions], self.kind.itemsize
        places = offsets_of(offsets[positions + 1] - starts)
        content = np.empty(places[-1] * size, np.uint8)
        runs = np.flatnonzero(np.diff(positions, prepend=-2) != 1)  # consecutive graphs take one read
        bounds, view = (places[np.append(runs, len(positions))] * size).tolist(), content.data
        with self._explaining("read"), self.path.open("rb", buffering=0) as file:
            for source, start, end in zip((starts[runs] * size).tolist(), bounds, bounds[1:], strict=False):
                file.seek(source)
                if file.readinto(view[start:end]) != end - start:
                    raise OSError(0, "it is cut short")
        return np.frombuffer(content, self.kind) if size else np.empty(places[-1], self.kind)

    @contextmanager
    def _explaining(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise AcglError(
                f"Cannot {verb} {self.path}: {error.strerror}. A large training set is kept there, at about 150 bytes "
                "a node. Set $TMPDIR to a disk with room, which the workers of a --scheduler must see too."
            ) from error


@dataclass
class FeatureFile:
    """The features of nodes or edges: numbers as they are, and categories by their place in a list."""

    rows: RowFile
    columns: list[str]
    categories: dict[str, pl.Series] = field(default_factory=dict)

    @classmethod
    def like(cls, path: Path, table: pl.DataFrame, others: list[Any]) -> "FeatureFile":
        fields = [(f"f{place}", "f8" if column.dtype.is_float() else "i4") for place, column in enumerate(table)]
        categories = {column.name: column.clear(1) for column in table if not column.dtype.is_float()}
        return cls(RowFile(path, np.dtype(others + fields)), table.columns, categories)

    def append(self, table: pl.DataFrame, height: int, others: dict[str, np.ndarray]) -> None:
        if height and set(table.columns) != set(self.columns):
            raise CannotStreamError("its graphs do not all have the same features")
        rows = np.empty(height, self.rows.kind)
        for name, values in others.items():
            rows[name] = values
        for place, name in enumerate(self.columns if height else ()):
            column = table[name]
            if column.count() and column.dtype.is_float() == (name in self.categories):
                raise CannotStreamError(f"{name!r} holds numbers in some parts and text in others")
            rows[f"f{place}"] = self._codes(column) if name in self.categories else column.cast(pl.Float64).to_numpy()
        self.rows.append(rows)

    def table(self, rows: np.ndarray) -> pl.DataFrame:
        columns = [pl.Series(name, np.ascontiguousarray(rows[f"f{at}"])) for at, name in enumerate(self.columns)]
        return pl.DataFrame(
            [
                self.categories[column.name].gather(column) if column.name in self.categories else column.fill_nan(None)
                for column in columns
            ]
        )

    def _codes(self, column: pl.Series) -> np.ndarray:
        """Return each category's place in the list of those seen so far. Place 0 is for a missing value."""
        known = self.categories[column.name]
        if column.dtype != known.dtype:
            known, column = known.cast(pl.String), column.cast(pl.String)
        distinct = column.drop_nulls().unique(maintain_order=True)
        known = self.categories[column.name] = pl.concat([known, distinct.filter(~distinct.is_in(known.implode()))])
        return column.replace_strict(known[1:], np.arange(1, len(known)), default=0, return_dtype=pl.Int32).to_numpy()


@dataclass(frozen=True)
class Spill:
    """The nodes and edges of a dataset, kept on disk."""

    nodes: FeatureFile
    edges: FeatureFile

    @classmethod
    def write(cls, pieces: Iterable[GraphSet], folder: Path) -> tuple["Spill", GraphSet]:
        """Store the pieces' nodes and edges in `folder`.

        Also returns the dataset's outline: a GraphSet with all that there is per graph, but no rows of nodes or edges.
        """
        spill, outlines = None, []
        for piece in pieces:
            structure = piece.structure
            edges: dict[str, np.ndarray] = {_ENDS: structure.edges}
            if structure.weights is not None:
                edges[_WEIGHTS] = structure.weights
            if len(piece):
                kinds = [(name, values.dtype, values.shape[1:]) for name, values in edges.items()]
                spill = spill or cls(
                    FeatureFile.like(folder / "nodes", piece.node_features, []),
                    FeatureFile.like(folder / "edges", piece.edge_features, kinds),
                )
                spill.nodes.append(piece.node_features, structure.num_nodes, {})
                spill.edges.append(piece.edge_features, len(structure.edges), edges)
            no_weights = None if structure.weights is None else np.empty(0)
            outlines.append(
                replace(
                    piece,
                    structure=replace(structure, edges=np.empty((0, 2), np.int32), weights=no_weights),
                    # Not `clear`, whose empty slice would keep the whole piece in memory.
                    node_ids=pl.Series(),
                    node_features=pl.DataFrame(schema=piece.node_features.schema),
                    edge_features=pl.DataFrame(schema=piece.edge_features.schema),
                )
            )
        assert spill is not None  # reading refuses an input without a graph
        return spill, _joined(outlines)

    def take(self, outline: GraphSet, positions: Indices) -> GraphSet:
        """Return the graphs at `positions`, in that order, with their nodes numbered from 0."""
        edges = self.edges.rows.gather(outline.structure.edge_offsets, positions)
        offsets = outline.structure.node_offsets, outline.structure.edge_offsets
        nodes, links = (offsets_of(ends[positions + 1] - ends[positions]) for ends in offsets)
        weights = None if outline.structure.weights is None else np.ascontiguousarray(edges[_WEIGHTS])
        structure = Structure(nodes, links, np.ascontiguousarray(edges[_ENDS]), outline.structure.directed, weights)
        return replace(
            outline,
            structure=structure,
            graph_ids=outline.graph_ids.gather(positions),
            node_ids=pl.Series("node_id", positions_within(structure.node_counts)),
            rows=outline.rows[positions],
            node_features=self.nodes.table(self.nodes.rows.gather(outline.structure.node_offsets, positions)),
            edge_features=self.edges.table(edges),
            graph_features=gather(outline.graph_features, positions),
            targets=gather(outline.targets, positions),
            annotations=gather(outline.annotations, positions),
        )


def _joined(outlines: list[GraphSet]) -> GraphSet:
    """Return the outlines of consecutive pieces as one."""

    def table(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(frames, how="vertical_relaxed", rechunk=True)

    first = next(filter(len, outlines))
    return replace(
        first,
        structure=Structure(
            offsets_of(np.concatenate([piece.structure.node_counts for piece in outlines])),
            offsets_of(np.concatenate([piece.structure.edge_counts for piece in outlines])),
            first.structure.edges,
            first.structure.directed,
            first.structure.weights,
        ),
        graph_ids=table(piece.graph_ids.to_frame() for piece in outlines).to_series(),
        rows=np.concatenate([piece.rows for piece in outlines]),
        annotations=table(piece.annotations for piece in outlines),
        rejected=table(piece.rejected for piece in outlines),
    )
