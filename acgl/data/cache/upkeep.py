"""Listing, verifying and pruning the cache's files."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from acgl.data.cache import files
from acgl.data.cache.catalog import Catalog
from acgl.data.cache.folders import Folder, cause_of
from acgl.data.cache.keys import is_retired
from acgl.runtime.console import note, progress

# Writing a file takes a moment. The margin is for suspended jobs and for clocks that differ between machines.
ABANDONED_AFTER_SECONDS = 24 * 3600
BAD_CHECKSUM = "its checksum does not match"


def list_contents(folder: Folder) -> pl.DataFrame:
    """Return a row per measure and version: the distinct graphs held, the files they are in, and their bytes."""
    keys: dict[str, list[pl.Series]] = {}
    sizes: Counter[str] = Counter()
    for name in files.list_files(folder):
        try:
            own_keys, columns = files.peek(folder, name)
            size, _ = folder.size_and_time(name)
        except (FileNotFoundError, files.ForeignFileError):
            continue
        except OSError as error:
            note(f"Cannot read {folder}/{name} ({cause_of(error)}).")
            continue
        except files.DamagedFileError:
            note(f"Cannot read {folder}/{name}. Run `acgl cache verify`.")
            continue
        halves = pl.DataFrame(own_keys.view("u8").reshape(-1, 2), orient="row").to_struct()
        for column in columns:
            keys.setdefault(column, []).append(halves)
            sizes[column] += size // len(columns)
    rows = [
        (*column.partition("@")[::2], not is_retired(column), pl.concat(parts).n_unique(), len(parts), sizes[column])
        for column, parts in sorted(keys.items())
    ]
    schema = {"measure": str, "version": str, "current": bool, "graphs": int, "files": int, "bytes": int}
    return pl.DataFrame(rows, schema=schema, orient="row")


def verify_files(folder: Folder) -> pl.DataFrame:
    """Return a row per file, with whether it is intact and, if not, what is wrong."""
    rows = []
    for name in _with_progress("Verifying", files.list_files(folder)):
        problem = None
        try:
            files.open_verified(folder, name)
        except (FileNotFoundError, files.ForeignFileError):
            continue
        except files.DamagedFileError:
            problem = BAD_CHECKSUM
        except OSError as error:
            problem = cause_of(error)
        rows.append((name, problem is None, problem))
    return pl.DataFrame(rows, schema={"file": str, "ok": bool, "problem": str}, orient="row")


def prune_files(catalog: Catalog, everything: bool) -> pl.DataFrame:
    """Remove what no run can use, or every file. Return a row per file removed."""
    folder, rows = catalog.folder, []
    names = files.list_files(folder) + files.list_files(folder, files.TEMPORARY_NAME)
    for name in _with_progress("Pruning", names):
        try:
            with suppress(FileNotFoundError, files.ForeignFileError):
                size, _ = folder.size_and_time(name)
                if reason := _release(folder, name, everything):
                    folder.remove(name)
                    rows.append((name, reason, size))
        except OSError as error:
            note(f"Cannot prune {folder}/{name}: {cause_of(error)}.")
    for name in catalog.index_folder.names():  # the index is written anew, from the files that are left
        with suppress(OSError):
            if files.FILE_NAME.fullmatch(name) or files.TEMPORARY_NAME.fullmatch(name):
                catalog.index_folder.remove(name)
    catalog.save()
    return pl.DataFrame(rows, schema={"file": str, "reason": str, "bytes": int}, orient="row")


def _release(folder: Folder, name: str, everything: bool) -> str | None:
    """Return why a file may go, if it may, after saving any current columns that stand beside retired ones."""
    if files.TEMPORARY_NAME.fullmatch(name):
        return "abandoned" if time.time() - folder.size_and_time(name)[1] > ABANDONED_AFTER_SECONDS else None
    try:
        file = files.open_verified(folder, name)
    except files.DamagedFileError:
        return "damaged"
    if everything:
        return "everything"
    columns = files.measure_columns(file)
    kept = [column for column in columns if not is_retired(column)]
    if kept == columns:
        return None
    if kept:
        files.write_file(folder, file.read([files.KEY_COLUMN, *kept], use_threads=False))
    return "retired"


def _with_progress(description: str, names: list[str]) -> Iterator[str]:
    with progress(description, len(names)) as advance:
        for name in names:
            yield name
            advance(1)
