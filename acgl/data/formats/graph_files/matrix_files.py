"""Matrices in NumPy's, MATLAB's and text files. Nothing is unpickled."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np
import polars as pl

from acgl.data.assembly.listed import Listed
from acgl.data.formats.graph_files.matrix_text import read_text_matrix
from acgl.data.formats.matrices import Matrix, check_size, list_matrices, unstacked
from acgl.data.parsing.context import Reading, known_column
from acgl.data.parsing.input_files import InputFile
from acgl.data.parsing.raw_table import listing
from acgl.errors import AcglError
from acgl.runtime.console import progress

_NO_MATRICES = ("char", "cell", "struct", "object", "function", "opaque", "unknown")


@contextmanager
def _decoding(file: InputFile, program: str) -> Iterator[None]:
    """Report a damaged file, for which NumPy and SciPy raise errors of nearly every type."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except AcglError:
        raise
    except Exception as error:
        raise AcglError(f"Cannot read {file.label}: it is cut short, damaged or no {program} file.") from error


def npy_header(file: InputFile) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Return the shape and type of the array in a .npy file, without reading its values."""
    with _decoding(file, "NumPy"), file.open() as stream:
        is_first_version = np.lib.format.read_magic(stream) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, _, dtype = read(stream)
    return shape, dtype


def _read_npy(file: InputFile, _: Reading) -> Matrix:
    shape, dtype = npy_header(file)
    if dtype.kind not in "biuf":
        found = "pickled Python objects, which could run code" if dtype.hasobject else f"values of type {dtype}"
        raise AcglError(f"{file.label} holds {found}. Save each matrix as an array of real numbers.")
    check_size(file.label, prod(shape))
    with _decoding(file, "NumPy"), file.open() as stream:
        return Matrix(file.label, np.lib.format.read_array(stream, allow_pickle=False))


def _is_square(shape: tuple[int, ...]) -> bool:
    return len(shape) in (2, 3) and shape[1] > 1 and shape[1] in (shape[0], shape[-1] if len(shape) == 3 else 0)


def _chosen_variable(file: InputFile, variables: list[Any], reading: Reading) -> tuple[str, str]:
    """Return the variable that holds the matrix, and what the options call its values."""
    numeric = {name: shape for name, shape, kind in variables if kind not in _NO_MATRICES}
    square = [name for name, shape in numeric.items() if _is_square(shape)]
    trained = reading.known and reading.known.edges.weights
    asked = reading.options.weight or reading.options.length or (trained and trained.column)
    if asked and (name := asked if asked in numeric else known_column(list(numeric), [asked])):
        return name, name
    if len(square) > 1:
        raise AcglError(f"{file.label} holds several matrices: {listing(square)}. Name one with --weight or --length.")
    if not square and len(numeric) != 1:
        found = listing(f"{name} ({' x '.join(map(str, shape))} {kind})" for name, shape, kind in variables)
        raise AcglError(f"{file.label} holds no square matrix (found: {found}). Save it as a variable of its own.")
    return (square or list(numeric))[0], "weight"


def _names_among(cell_arrays: list[Any], size: int) -> list[str] | None:
    """Return the one cell array that has a different text for each node, if there is just one."""
    found = []
    for cells in cell_arrays:
        texts = [cell.item().strip() for cell in cells.ravel() if cell.dtype.kind == "U" and cell.size == 1]
        if len({*texts}) == cells.size == size:
            found.append(texts)
    return found[0] if len(found) == 1 else None


def _read_mat(file: InputFile, reading: Reading) -> Matrix:
    from scipy.io import matlab

    content = io.BytesIO(file.read())
    with _decoding(file, "MATLAB"):
        if content.getvalue().startswith(b"MATLAB 7.3"):
            raise AcglError(f"{file.label} is in MATLAB's format 7.3, which acgl does not read. Save it with '-v7'.")
        variables = matlab.whosmat(content)
        name, column = _chosen_variable(file, variables, reading)
        shape, kind = next((shape, kind) for other, shape, kind in variables if other == name)
        check_size(file.label, 0 if kind == "sparse" else prod(shape))
        lists = [other for other, size, kind in variables if kind == "cell" and prod(size) == shape[1]]
        loaded = matlab.loadmat(content, variable_names=[name, *lists])
        values = loaded[name]
        if hasattr(values, "check_format"):
            values.check_format()
        names = _names_among([loaded[other] for other in lists], shape[1])
    if values.ndim == 3 and shape[0] == shape[1]:  # MATLAB's users stack along the last axis
        values = np.moveaxis(values, 2, 0)
    return Matrix(file.label, values, names, column)


BINARY_MATRICES: dict[str, Callable[[InputFile, Reading], Matrix]] = {".npy": _read_npy, ".mat": _read_mat}


def _matrices(files: list[InputFile], reading: Reading) -> Iterator[Matrix]:
    with progress("Reading graphs", len(files)) as advance:
        for file in files:
            matrix = BINARY_MATRICES.get(file.suffix, read_text_matrix)(file, reading)
            if matrix.values.ndim == 3 and (len(files) == 1 or len(matrix.values) == 1):
                for layer in unstacked(file.label, matrix.values):
                    yield matrix._replace(label=layer.label, values=layer.values)
            else:
                yield matrix
            advance(1)


def list_matrix_files(files: list[InputFile], _: pl.Series, reading: Reading) -> Listed:
    """Read a matrix from each file, or all the matrices of a single file."""
    return list_matrices(_matrices(files, reading), len(files), reading)
