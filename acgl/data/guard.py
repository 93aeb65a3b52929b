"""Checks that no output of a command replaces one of its inputs, or would be read as an input the next time."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from acgl.data.formats.downloads import benchmark_name, find_named
from acgl.data.parsing.input_files import InputFile, file_member, folder_files, is_within_reach
from acgl.data.parsing.table_readers import has_tables
from acgl.data.sources import FORMATS
from acgl.errors import AcglError
from acgl.runs.layout import files_in, is_run_folder, is_run_part, run_parts
from acgl.runtime.paths import PathLike

_FORMATS_WITHOUT_TABLES = ("TU", "SDF", "JSON Lines")
_WRITTEN_SUFFIXES = (".csv", ".parquet", ".html", ".svg", ".png", ".md", ".tex")


def _identity(path: Path) -> object:
    """Return a value that is equal for all names of one file: through any link, and in any case of letters."""
    with suppress(OSError):
        if (facts := path.stat()).st_ino:
            return facts.st_dev, facts.st_ino
    return os.path.realpath(path)


def _format_of(members: list[InputFile]) -> str | None:
    return next((name for name, (recognises, _) in FORMATS.items() if recognises(members)), None)


class _DataFolder:
    """An input that is a folder, whose reader chooses among all the files that it sees."""

    def __init__(self, path: Path) -> None:
        listing = list(folder_files(path))
        self.path = path
        self._subfolders = {_identity(folder): folder.relative_to(path) for folder, _ in listing}
        self._members = {file: self._member(file) for _, files in listing for file in files}
        self._format = _format_of(list(self._members.values()))

    def _member(self, file: Path) -> InputFile:
        return file_member(file.relative_to(self.path).as_posix(), file)

    def _reads(self, member: InputFile) -> bool:
        if member.suffix not in _WRITTEN_SUFFIXES:
            return True
        return has_tables([member]) and self._format not in _FORMATS_WITHOUT_TABLES

    def files(self) -> list[Path]:
        """Return the files that the folder's reader may read."""
        return [file for file, member in self._members.items() if self._reads(member)]

    def would_read(self, new: Path) -> bool:
        """Say whether a new file would be read as part of this input, or would change its format."""
        nearest = next(folder for folder in new.parents if folder.exists())
        if (subfolder := self._subfolders.get(_identity(nearest))) is None:
            return False
        inner = subfolder / new.relative_to(nearest)
        member = self._member(self.path / inner)
        members = self._members | {self.path / inner: member}
        return is_within_reach(inner) and (self._reads(member) or _format_of([*members.values()]) != self._format)


def _paths_of(source: object, cache: PathLike | None) -> Iterator[Path]:
    """Yield where a dataset's path or name may lead. A source that leads nowhere is for its reader to refuse."""
    if not isinstance(source, str | os.PathLike) or source in ("", "demo"):
        return
    path = Path(os.path.expanduser(source))  # noqa: PTH111, as pathlib raises on a file called ~draft.csv
    is_name = isinstance(source, str) and path.name == source
    if path.exists() and not (is_name and benchmark_name(path.name) and is_run_folder(path)):
        yield path
    elif is_name:
        yield find_named(path.name, cache)


@dataclass
class OutputGuard:
    """Knows every file that a command reads, and refuses outputs that would disturb them."""

    files: list[Path] = field(default_factory=list)
    folders: list[_DataFolder] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        datasets: Iterable[object] = (),
        *,
        runs: Iterable[PathLike] = (),
        files: Iterable[PathLike | None] = (),
        cache: PathLike | None = None,
    ) -> Self:
        """Collect the files of the datasets and runs that a command reads, and any other `files`."""
        guard = cls([Path(file) for file in files if file is not None and Path(file).is_file()])
        for path in (path for source in datasets for path in _paths_of(source, cache)):
            if path.is_dir():
                guard.folders.append(_DataFolder(path))
                guard.files += guard.folders[-1].files()
            else:
                guard.files.append(path)
        for run in runs:
            guard.files += files_in(run_parts(Path(run).expanduser()))
        return guard

    def check_files(self, *outputs: PathLike) -> None:
        """Refuse to write files that are read now, or would be the next time."""
        read = {_identity(file): file for file in self.files}
        for output in map(Path, outputs):
            _check_outside_runs(output)
            if file := read.get(_identity(output)):
                alias = "" if file == output else f" ({file})"
                raise AcglError(f"{output} is also an input{alias}. Name another file with --out.")
            for folder in self.folders:
                if any(map(folder.would_read, _places(output))):
                    raise AcglError(
                        f"{output} would be read as part of the input {folder.path} the next time. "
                        "Name a file outside that folder with --out."
                    )

    def check_folder(self, output: Path, replaced: list[Path]) -> None:
        """Refuse a folder for a run or a benchmark if an input is among the paths that it replaces."""
        _check_outside_runs(output)
        doomed = set(map(_identity, files_in(replaced)))
        for file in self.files if doomed else ():
            if _identity(file) in doomed:
                raise AcglError(f"Writing to {output} would replace the input {file}. Name another folder with --out.")


def _places(output: Path) -> list[Path]:
    """Return where an output lies and, if it is a link, where it leads."""
    return [Path(os.path.realpath(output.parent), output.name), Path(os.path.realpath(output))]


def _check_outside_runs(output: Path) -> None:
    for place in _places(output):
        for folder in place.parents:
            if is_run_part(place.relative_to(folder).parts[0]) and is_run_folder(folder):
                raise AcglError(f"{output} would be part of the run {folder}. Name another place with --out.")
