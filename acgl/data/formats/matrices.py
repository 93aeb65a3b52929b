"""Square matrices as graphs, whether they come from files or from Python. Row i, column j is the edge from i to j."""

import re
from collections import Counter
from collections.abc import Iterable
from math import prod
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.data.assembly.listed import MAX_UNLISTED_NODES, Arrows, Listed
from acgl.data.parsing.context import Reading
from acgl.data.parsing.raw_table import RawTable, listing
from acgl.data.structure import Floats, offsets_of, owners, positions_within
from acgl.errors import AcglError

MAX_CELLS = 100_000_000
"""The most cells that the matrices of one dataset may have together. A sparse matrix counts those that it stores."""

_EQUAL = 1e-6
_MADE_UP_PREFIXES = ("V", "X", "Var", "column_")  # As R, MATLAB and polars head columns without names.
_MATRICES_TO_JUDGE = 10


class Matrix(NamedTuple):
    """One graph's matrix as its source has it."""

    label: str
    """What messages call it."""
    values: Any
    """A NumPy array or a SciPy sparse matrix."""
    names: list[str] | None = None
    column: str = "weight"
    """What options call its values."""


class _Cells(NamedTuple):
    """The cells that are edges. A symmetric matrix keeps only those above its diagonal."""

    rows: NDArray[np.integer]
    columns: NDArray[np.integer]
    values: Floats
    is_symmetric: bool

    def both_ways(self) -> "_Cells":
        if not self.is_symmetric:
            return self
        rows = np.concatenate([self.rows, self.columns])
        return _Cells(rows, np.concatenate([self.columns, self.rows]), np.tile(self.values, 2), False)


def check_size(label: str, cells: int) -> None:
    """Refuse matrices with more cells than the limit."""
    if cells > MAX_CELLS:
        raise AcglError(
            f"{label} comes to {cells:,} cells, but the limit for matrices is {MAX_CELLS:,} in all. "
            "Pass fewer graphs at a time, or list their strongest edges in a table."
        )


def not_square(label: str, shape: Iterable[int]) -> AcglError:
    """Return the error for values that are no square matrix."""
    return AcglError(
        f"{label} is not a square matrix: its values are {' x '.join(map(str, shape)) or 'a single number'}. "
        "A graph needs one row and one column for each node."
    )


def count_up(cells: list[str], start: int, prefix: str = "") -> bool:
    """Say whether cells number their rows or columns from `start`."""
    return cells == [f"{prefix}{number}" for number in range(start, start + len(cells))]


def _bare(name: str) -> str:
    """Return a name without what R and MATLAB change to make it a column's name."""
    return re.sub(r"^x(?=\d)|[\W_]", "", name.lower())


def named_matrix(label: str, values: NDArray[Any], top: list[str] | None, side: list[str] | None) -> Matrix:
    """Return a matrix with the names above its columns or beside its rows. A program's own numbering is no name."""
    if values.shape[0] != values.shape[1]:
        raise not_square(label, values.shape)
    if top and (count_up(top, 0) or any(count_up(top, 1, prefix) for prefix in _MADE_UP_PREFIXES)):
        top = None
    if side and (count_up(side, 0) or count_up(side, 1)) and {*side} != {*(top or ())}:
        side = None
    for names in filter(None, (top, side)):
        name, count = Counter(names).most_common(1)[0]
        if count > 1 or "" in names:
            fault = "a node has no name" if "" in names else f"{count} nodes are called {name!r}"
            raise AcglError(f"{label}: {fault}. Give each node a name of its own.")
    if not top or not side or top == side:
        return Matrix(label, values, top or side)
    if {*top} == {*side}:
        columns = {name: place for place, name in enumerate(top)}
        return Matrix(label, values[:, [columns[name] for name in side]], side)
    for place, (column, row) in enumerate(zip(top, side, strict=True), 1):
        if _bare(column) != _bare(row):
            raise AcglError(
                f"{label}: row {place} is called {row!r}, but column {place} {column!r}. "
                "The rows and the columns must name the same nodes."
            )
    return Matrix(label, values, side)


def unstacked(label: str, stack: NDArray[Any]) -> list[Matrix]:
    """Return the matrices in an array of graphs x nodes x nodes."""
    if stack.shape[1] != stack.shape[2] or not stack.size:
        raise AcglError(f"{label} has the shape {stack.shape}, but it should be graphs x nodes x nodes.")
    check_size(label, stack.size)
    return [Matrix(f"matrix {number} of {label}", values) for number, values in enumerate(stack)]


def _filled_cells(matrix: Matrix) -> tuple[NDArray[np.integer], NDArray[np.integer], Floats]:
    """Return the rows, columns and values of the cells that are not 0, row after row."""
    values = matrix.values
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        raise not_square(matrix.label, values.shape)
    if values.dtype.kind not in "biuf":
        raise AcglError(f"{matrix.label} should hold real numbers, but its type is {values.dtype}.")
    if isinstance(values, np.ndarray):
        filled = values != 0
        rows, columns = np.nonzero(filled)
        numbers = values[filled]
    else:
        sparse = values.tocoo().astype(np.float64)
        sparse.sum_duplicates()
        order = np.lexsort((sparse.col, sparse.row))
        rows, columns, numbers = sparse.row[order], sparse.col[order], sparse.data[order]
    narrow = np.min_scalar_type(values.shape[0])
    return rows.astype(narrow), columns.astype(narrow), numbers.astype(np.float64, copy=False)


def _edges(matrix: Matrix, are_lengths: bool) -> _Cells:
    rows, columns, values = _filled_cells(matrix)
    kept = (rows != columns) & (values != 0)
    if are_lengths:  # an infinite distance is how such matrices say that there is no edge
        kept &= values != np.inf
    rows, columns, values = rows[kept], columns[kept], values[kept]
    if len(missing := np.flatnonzero(~np.isfinite(values))):
        ends = int(rows[missing[0]]), int(columns[missing[0]])
        row, column = (f"{end + 1} ({matrix.names[end]})" if matrix.names else end + 1 for end in ends)
        raise AcglError(
            f"{matrix.label}, row {row}, column {column}, counting from 1: the weight is "
            f"{'missing' if np.isnan(values[missing[0]]) else 'infinite'}. Write a number there, or 0 for no edge."
        )
    transposed = np.argsort(columns, kind="stable")
    is_mirrored = np.array_equal(rows, columns[transposed]) and np.array_equal(columns, rows[transposed])
    mirrored = values[transposed]
    if not (is_mirrored and (np.abs(values - mirrored) <= _EQUAL * np.abs(mirrored)).all()):
        return _Cells(rows, columns, values, False)
    upper = rows < columns
    # With the mean, the order of the nodes does not choose between two roundings.
    return _Cells(rows[upper], columns[upper], values[upper] / 2 + mirrored[upper] / 2, True)


def _check_names(matrix: Matrix, first: Matrix) -> None:
    if matrix.names == first.names:
        return
    if matrix.names is None or first.names is None:
        named, unnamed = (matrix, first) if matrix.names else (first, matrix)
        difference = f"{named.label} names its nodes, but {unnamed.label} does not"
    elif extra := sorted({*matrix.names} - {*first.names}):
        difference = f"{matrix.label} has {listing(map(repr, extra), 3)}, which {first.label} lacks"
    elif lacking := sorted({*first.names} - {*matrix.names}):
        difference = f"{matrix.label} lacks {listing(map(repr, lacking), 3)}, which {first.label} has"
    else:
        return
    raise AcglError(
        f"The matrices have unlike node names: {difference}. "
        "Give all of them the same nodes, or pass --no-named-nodes if the names do not matter."
    )


def _node_ids(names: list[list[str] | None], sizes: list[int]) -> pl.Series:
    if not any(names):
        return pl.Series(positions_within(np.array(sizes)))
    return pl.Series([str(name) for given, size in zip(names, sizes, strict=True) for name in given or range(size)])


def _joined(graphs: list[_Cells], sizes: list[int]) -> tuple[NDArray[np.int64], NDArray[np.int64], Floats]:
    """Return all edges, with their nodes numbered graph after graph. The list is emptied, to save memory."""
    offsets = offsets_of(np.array([len(cells.values) for cells in graphs]))
    sources, destinations = np.empty((2, offsets[-1]), np.int64)
    values = np.empty(offsets[-1])
    for graph, first_node in reversed(list(enumerate(offsets_of(np.array(sizes))[:-1]))):
        cells = graphs.pop()
        edges = slice(offsets[graph], offsets[graph + 1])
        sources[edges] = cells.rows.astype(np.int64) + first_node
        destinations[edges] = cells.columns.astype(np.int64) + first_node
        values[edges] = cells.values
    return sources, destinations, values


def list_matrices(matrices: Iterable[Matrix], count: int, reading: Reading) -> Listed:
    """Turn matrices into graphs, which are numbered from 0. `count` foretells how many there are, for the limit."""
    options = reading.options
    known_weights = reading.known and reading.known.edges.weights
    are_lengths = bool(options.length or (known_weights and known_weights.are_lengths))
    graphs: list[_Cells] = []
    labels = []
    names = []
    sizes: list[int] = []
    first = None
    total = 0
    for matrix in matrices:
        first = first or matrix
        stored = getattr(matrix.values, "nnz", prod(matrix.values.shape))
        total += stored
        is_uniform = len(sizes) == _MATRICES_TO_JUDGE and total == stored * (len(sizes) + 1)
        check_size(reading.name, stored * count if is_uniform else total)
        graphs.append(_edges(matrix, are_lengths))
        if reading.known is None and options.named_nodes is not False:
            _check_names(matrix, first)
        labels.append(matrix.label)
        names.append(matrix.names)
        sizes.append(matrix.values.shape[0])
    assert first is not None
    if sum(sizes) > MAX_UNLISTED_NODES:
        raise AcglError(f"{reading.name} has {sum(sizes):,} nodes, but the limit is {MAX_UNLISTED_NODES:,}.")

    wants_direction = reading.known.edges.directed if reading.known else options.directed
    is_halved = not wants_direction and all(cells.is_symmetric for cells in graphs)
    if not is_halved:
        graphs = [cells.both_ways() for cells in graphs]
    sources, destinations, values = _joined(graphs, sizes)
    node_graphs = owners(np.array(sizes))
    starts = offsets_of(np.array(sizes))

    def place(row: int) -> str:
        graph = node_graphs[sources[row]]
        return (
            f"{labels[graph]}, row {sources[row] - starts[graph] + 1}, column {destinations[row] - starts[graph] + 1}"
        )

    is_named = known_weights or options.length or options.weight
    is_weighted = options.weight != "none" and (is_named or (values != 1).any())
    column = known_weights.column if known_weights else first.column
    return Listed(
        graph_ids=pl.Series(np.arange(len(sizes))),
        node_ids=_node_ids(names, sizes),
        node_graphs=node_graphs,
        sources=sources,
        destinations=destinations,
        arrows=np.zeros(len(sources), bool) if is_halved else Arrows.UNLESS_SYMMETRIC,
        graphs=RawTable(reading.name),
        edges=RawTable(reading.name, pl.Series(column, values).to_frame() if is_weighted else pl.DataFrame(), place),
        from_matrices=True,
    )
