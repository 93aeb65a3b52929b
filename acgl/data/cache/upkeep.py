"""Listing, verifying and pruning the cache's files."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from acgl.console import note, progress
from acgl.data.cache import files
from acgl.data.cache.keys import is_retired

# Writing a file takes a moment. The margin is for suspended jobs and for clocks that differ between machines.
ABANDONED_AFTER_SECONDS = 24 * 3600


def list_contents(folder: Path) -> pl.DataFrame:
    """Return a row per measure and version: the distinct graphs held, the files they are in, and their bytes."""
    keys: dict[str, list[pl.Series]] = {}
    sizes: Counter[str] = Counter()
    for path in files.list_files(folder):
        try:
            own_keys, columns = files.peek(path)
            size = path.stat().st_size
        except (FileNotFoundError, files.ForeignFileError):
            continue
        except (files.DamagedFileError, OSError):
            note(f"Cannot read {path}. Run `acgl cache verify`.")
            continue
        halves = pl.DataFrame(own_keys.view("u8").reshape(-1, 2), orient="row").to_struct()
        for column in columns:
            keys.setdefault(column, []).append(halves)
            sizes[column] += size // len(columns)
    rows = [
        (*column.partition("@")[::2], not is_retired(column), pl.concat(own).n_unique(), len(own), sizes[column])
        for column, own in sorted(keys.items())
    ]
    schema = {"measure": str, "version": str, "current": bool, "graphs": int, "files": int, "bytes": int}
    return pl.DataFrame(rows, schema=schema, orient="row")


def verify_files(folder: Path) -> pl.DataFrame:
    """Return a row per file, with whether it is intact and, if not, what is wrong."""
    rows = []
    for path in _with_progress("Verifying", files.list_files(folder)):
        problem = None
        try:
            files.open_verified(path)
        except (FileNotFoundError, files.ForeignFileError):
            continue
        except files.DamagedFileError:
            problem = "its checksum does not match"
        except OSError as error:
            problem = error.strerror
        rows.append((path.name, problem is None, problem))
    return pl.DataFrame(rows, schema={"file": str, "ok": bool, "problem": str}, orient="row")


def prune_files(folder: Path, everything: bool) -> pl.DataFrame:
    """Remove what no run can use, or every file. Return a row per file removed."""
    rows = []
    paths = files.list_files(folder) + files.list_files(folder, files.TEMPORARY_NAME)
    for path in _with_progress("Pruning", paths):
        try:
            with suppress(FileNotFoundError, files.ForeignFileError):
                size = path.stat().st_size
                if reason := _release(path, everything):
                    path.unlink()
                    rows.append((path.name, reason, size))
        except OSError as error:
            note(f"Cannot prune {path}: {error.strerror}.")
    return pl.DataFrame(rows, schema={"file": str, "reason": str, "bytes": int}, orient="row")


def _release(path: Path, everything: bool) -> str | None:
    """Return why a file may go, if it may, after saving any current columns that stand beside retired ones."""
    if files.TEMPORARY_NAME.fullmatch(path.name):
        return "abandoned" if time.time() - path.stat().st_mtime > ABANDONED_AFTER_SECONDS else None
    try:
        file = files.open_verified(path)
    except files.DamagedFileError:
        return "damaged"
    if everything:
        return "everything"
    columns = files.measure_columns(file)
    kept = [column for column in columns if not is_retired(column)]
    if kept == columns:
        return None
    if kept:
        files.write_file(path.parent, file.read([files.KEY_COLUMN, *kept], use_threads=False))
    return "retired"


def _with_progress(description: str, paths: list[Path]) -> Iterator[Path]:
    with progress(description, len(paths)) as advance:
        for path in paths:
            yield path
            advance(1)
