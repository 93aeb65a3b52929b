"""The files of an input, alike whether they lie in a folder or a zip. Nothing is ever extracted to disk."""

import gzip
import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from acgl.errors import AcglError

MAX_EXPANDED_BYTES = 2 << 30
"""The most that one zip member or gzip file may expand to."""

_MAX_DEPTH = 4  # The deepest file of any layout is hiv/split/scaffold/train.csv.gz.
_SNIFFED_BYTES = 1 << 22
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Member:
    """One file of an input."""

    path: PurePosixPath
    """Within the input, without any `.gz`."""
    label: str
    """What messages call it."""
    opener: Callable[[], IO[bytes]]
    gzipped: bool

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield the content as a seekable stream."""
        try:
            with self.opener() as file:
                yield _gunzip(file, self.label) if self.gzipped else file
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


def _check_expansion(size: int, label: str) -> None:
    if size > MAX_EXPANDED_BYTES:
        raise AcglError(
            f"{label} expands to more than {MAX_EXPANDED_BYTES / 2**30:g} GiB, the limit for a compressed file. "
            "Unpack it yourself and pass the result."
        )


def _gunzip(file: IO[bytes], label: str) -> IO[bytes]:
    expanded = io.BytesIO()
    with gzip.open(file) as stream:
        while block := stream.read(1 << 22):
            expanded.write(block)
            _check_expansion(expanded.tell(), label)
    expanded.seek(0)
    return expanded


def _open_in_zip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, label: str) -> IO[bytes]:
    _check_expansion(entry.file_size, label)  # zipfile never returns more than the declared size.
    try:
        return archive.open(entry)
    except RuntimeError as error:
        raise AcglError(f"{label} is encrypted or packed in an unsupported way. Unpack the zip first.") from error


def _member(name: str, label: str, opener: Callable[[], Any]) -> Member:
    gzipped = name.lower().endswith(".gz")
    return Member(PurePosixPath(name[:-3] if gzipped else name), label, opener, gzipped)


def _is_stray(part: str) -> bool:
    return part.startswith((".", "~$")) or part.endswith("~") or part == "__MACOSX"


def _zip_members(path: Path, archive: zipfile.ZipFile) -> Iterator[Member]:
    for entry in archive.infolist():
        name = PurePosixPath(entry.filename.replace("\\", "/"))
        if not entry.is_dir() and not any(map(_is_stray, name.parts)):
            label = f"{name} in {path}"
            yield _member(str(name), label, partial(_open_in_zip, archive, entry, label))


def _folder_members(path: Path) -> Iterator[Member]:
    for folder, subfolders, names in os.walk(path, followlinks=True):
        inner = Path(folder).relative_to(path)
        subfolders[:] = [name for name in subfolders if not _is_stray(name) and len(inner.parts) + 1 < _MAX_DEPTH]
        for name in names:
            if not _is_stray(name):
                file = Path(folder, name)
                yield _member((inner / name).as_posix(), str(file), partial(file.open, "rb"))


@contextmanager
def open_members(path: Path) -> Iterator[list[Member]]:
    """Yield the files of a folder or zip, shallowest first and without hidden ones, or else the one file named."""
    with ExitStack() as stack:
        if path.is_dir():
            members = list(_folder_members(path))
        elif path.suffix.lower() == ".zip":
            try:
                members = list(_zip_members(path, stack.enter_context(zipfile.ZipFile(path))))
            except _UNREADABLE as error:
                cause = getattr(error, "strerror", None) or "it is cut short, damaged or no zip file"
                raise AcglError(f"Cannot read {path}: {cause}.") from error
        else:
            members = [_member(path.name, str(path), partial(path.open, "rb"))]
        yield sorted(members, key=lambda member: (len(member.path.parts), member.path))


def only_dataset(markers: list[Member]) -> Member:
    """Return the shallowest of the files that each mark a dataset, and refuse a tie."""
    tied = [marker for marker in markers if len(marker.path.parts) == len(markers[0].path.parts)]
    if len(tied) > 1:
        listed = ", ".join(marker.label for marker in tied[:5])
        raise AcglError(f"Found {len(tied)} datasets where one was expected ({listed}). Pass one at a time.")
    return tied[0]
