"""The files of an input, alike whether they lie in a folder or a zip. Nothing is ever extracted to disk."""

import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from acgl.errors import AcglError
from acgl.runs.layout import is_benchmark_folder, is_run_folder

MAX_EXPANSION = 200
"""How many times its own size a zip or gzip file may expand to. Real data stays below 50, and a bomb is near 1,000."""
FREE_EXPANDED_BYTES = 512 << 20
"""Up to this size, any expansion is allowed."""
LARGE_BYTES = 48 << 20

_USUAL_EXPANSION = 8
_KEPT_EXPANDED_BYTES = 32 << 20
_MAX_DEPTH = 4  # The deepest file of any layout is hiv/split/scaffold/train.csv.gz.
# The end of a path in a cache: its files are named by their checksums.
_CACHE_FILE = re.compile(r"/(centralities/v[\w-]+/[0-9a-f]{32}|molecules/[^/]+-[0-9a-f]{16})\.parquet$")
_SNIFFED_BYTES = 1 << 22
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, NotImplementedError)


@dataclass(frozen=True)
class InputFile:
    """One file of an input."""

    path: PurePosixPath
    """Within the input, without any `.gz`."""
    label: str
    """What messages call it."""
    opener: Callable[[], IO[bytes]]
    gzipped: bool
    stored_bytes: Callable[[], int]
    """Its size as a file of its own, still gzipped if it is."""

    @property
    def is_large(self) -> bool:
        return self.stored_bytes() * (_USUAL_EXPANSION if self.gzipped else 1) > LARGE_BYTES

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield the content as a seekable stream."""
        try:
            with self.opener() as file:
                yield _gunzip(file, self.stored_bytes(), self.label) if self.gzipped else file
        except _UNREADABLE as error:
            cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
            raise AcglError(f"Cannot read {self.label}: {cause}.") from error

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        """Yield the content as text, with its line ends as they are."""
        import chardet

        with self.open() as file:
            found = chardet.detect(file.read(_SNIFFED_BYTES), max_bytes=_SNIFFED_BYTES, include_encodings=_ENCODINGS)
            file.seek(0)
            # Text that starts as ASCII may go on as UTF-8.
            encoding = (found["encoding"] or "ascii").replace("ascii", "utf-8")
            try:
                yield io.TextIOWrapper(file, encoding, newline="")
            except UnicodeError as error:
                raise AcglError(f"{self.label} is not text in one known encoding. Save it as UTF-8.") from error

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()

    def read_text(self) -> str:
        with self.open_text() as file:
            return file.read()


def _check_expansion(size: int, stored: int, label: str) -> None:
    if size > max(FREE_EXPANDED_BYTES, MAX_EXPANSION * stored):
        raise AcglError(
            f"{label} expands to more than {MAX_EXPANSION} times its size and over {FREE_EXPANDED_BYTES >> 20} MiB, "
            "the limit for a compressed file. If you trust it, unpack it yourself and pass the result."
        )


def _gunzip(file: IO[bytes], stored: int, label: str) -> Any:
    """Return a gzip file unpacked. It is gone through once first, so that a bomb is refused before it is parsed."""
    stream = gzip.GzipFile(fileobj=file)
    start = stream.read(_KEPT_EXPANDED_BYTES)
    _check_expansion(stream.tell(), stored, label)
    while stream.read(1 << 22):
        _check_expansion(stream.tell(), stored, label)
    if stream.tell() == len(start):
        return io.BytesIO(start)
    stream.seek(0)
    return stream


def _open_in_zip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, label: str) -> IO[bytes]:
    try:
        return archive.open(entry)
    except (RuntimeError, UnicodeError) as error:
        raise AcglError(f"{label} is encrypted or packed in an unsupported way. Unpack the zip first.") from error


def _input_file(name: str, label: str, opener: Callable[[], Any], stored_bytes: Callable[[], int]) -> InputFile:
    gzipped = name.lower().endswith(".gz")
    return InputFile(PurePosixPath(name[:-3] if gzipped else name), label, opener, gzipped, stored_bytes)


def file_member(name: str, file: Path) -> InputFile:
    return _input_file(name, str(file), partial(file.open, "rb"), partial(os.path.getsize, file))


def _is_stray(part: str) -> bool:
    return part.startswith((".", "~$")) or part.endswith("~") or part == "__MACOSX"


def _zip_files(path: Path, archive: zipfile.ZipFile) -> Iterator[InputFile]:
    # zipfile never returns more than the declared size.
    _check_expansion(sum(entry.file_size for entry in archive.infolist()), path.stat().st_size, str(path))
    for entry in archive.infolist():
        name = PurePosixPath(entry.filename.replace("\\", "/"))
        if not entry.is_dir() and not any(map(_is_stray, name.parts)):
            label = f"{name} in {path}"
            # A gzip file is judged by the room that it takes in the zip, lest two expansions multiply.
            size = entry.compress_size if name.suffix.lower() == ".gz" else entry.file_size
            yield _input_file(str(name), label, partial(_open_in_zip, archive, entry, label), partial(int, size))


def is_within_reach(inner: Path) -> bool:
    """Say whether a file at this path within an input's folder is among those that its readers see."""
    return len(inner.parts) <= _MAX_DEPTH and not any(map(_is_stray, inner.parts))


def folder_files(path: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Yield an input's folders with the files in each. The runs, benchmarks and caches that acgl wrote are no input."""
    for name, subfolders, names in os.walk(path, followlinks=True):
        folder = Path(name)
        depth = len(folder.relative_to(path).parts)
        if depth and (is_run_folder(folder) or is_benchmark_folder(folder)):
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not _is_stray(name) and depth + 1 < _MAX_DEPTH]
        files = [folder / name for name in names if not _is_stray(name)]
        yield folder, [file for file in files if not _CACHE_FILE.search(f"/{file.as_posix()}")]


def _files_in_folder(path: Path) -> Iterator[InputFile]:
    for _, files in folder_files(path):
        for file in files:
            yield file_member(file.relative_to(path).as_posix(), file)


@contextmanager
def open_input(path: Path) -> Iterator[list[InputFile]]:
    """Yield the files of a folder or zip, shallowest first and without hidden ones, or else the one file named."""
    with ExitStack() as stack:
        if path.is_dir():
            files = list(_files_in_folder(path))
        elif path.suffix.lower() == ".zip":
            try:
                files = list(_zip_files(path, stack.enter_context(zipfile.ZipFile(path))))
            except (*_UNREADABLE, UnicodeError) as error:
                cause = getattr(error, "strerror", None) or "it is cut short, damaged or no zip file"
                raise AcglError(f"Cannot read {path}: {cause}.") from error
        else:
            files = [file_member(path.name, path)]
        yield sorted(files, key=lambda file: (len(file.path.parts), file.path))


def only_dataset(markers: list[InputFile]) -> InputFile:
    """Return the shallowest of the files that each mark a dataset, and refuse a tie."""
    tied = [marker for marker in markers if len(marker.path.parts) == len(markers[0].path.parts)]
    if len(tied) > 1:
        listed = ", ".join(marker.label for marker in tied[:5])
        raise AcglError(f"Found {len(tied)} datasets where one was expected ({listed}). Pass one at a time.")
    return tied[0]
