"""Moving a finished run to its place. Until then it is in a hidden folder, so a failure disturbs no earlier run.

The hidden folder is named after the run's identity, so the same command finds it again and goes on.
"""

import itertools
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from acgl.errors import AcglError
from acgl.runs.layout import RECORD, fold_folder, has_saved_work, run_parts
from acgl.runs.record import Run
from acgl.runtime.console import note
from acgl.runtime.paths import PathLike


@contextmanager
def _writing_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AcglError(f"Cannot write in {folder}: {error.strerror}. Name another place with --out.") from error


@contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    """Yield a hidden sibling to fill and then rename. If it is still there when the block ends, it is removed."""
    partial = beside.with_name(f".{beside.name[:100]}.{secrets.token_hex(6)}.tmp")
    with _writing_in(beside.parent):
        partial.mkdir(parents=True)
    try:
        yield partial
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def new_fold(run: Path, number: int) -> Iterator[Path]:
    """Yield a hidden folder to fill, which becomes the fold's folder if the block succeeds."""
    with scratch_folder(fold_folder(run, number)) as partial:
        yield partial
        partial.rename(fold_folder(run, number))


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


def safe_name(name: str) -> str:
    """Return a name that any file system accepts for a folder."""
    return re.sub(r"[^\w.-]+", "_", name)


def check_destination(out: PathLike, overwrite: bool) -> None:
    """Refuse a place where a run would replace something unasked."""
    out = Path(out).expanduser()
    if not out.exists() or (out.is_dir() and not any(out.glob("[!.]*"))):
        return
    if not (out / RECORD).exists():
        raise AcglError(f"{out} already exists and is not a run. Name a new or empty folder with --out.")
    if not overwrite:
        raise AcglError(f"{out} already holds a run. Name another folder with --out, or pass --overwrite.")
    Run.open(out)


@contextmanager
def new_run(
    out: PathLike | None, overwrite: bool, name: str, identity: str
) -> Iterator[tuple[Path, Callable[[], Run]]]:
    """Yield a folder to fill, and the function that moves it to `out`, or to a free name under `runs/`."""
    wanted = Path("runs", safe_name(name)) if out is None else Path(out).expanduser()
    # A folder that the user made is filled, not replaced: it may be a mount point, or the current folder.
    inside = out is not None and wanted.is_dir()

    def publish() -> Run:
        if inside and (overwrite or not run_parts(wanted)):
            for path in run_parts(wanted):
                _remove(path)
            for path in reversed(run_parts(scratch)):
                path.rename(wanted / path.name)
            return Run.open(wanted)
        for leftover in scratch.glob(".*"):
            _remove(leftover)
        return Run.open(_move_to_free_name(scratch, wanted))

    with _unfinished(wanted.resolve() / "run" if inside else wanted.resolve(), identity) as scratch:
        yield scratch, publish


@contextmanager
def _unfinished(beside: Path, identity: str) -> Iterator[Path]:
    """Yield a folder to fill and then rename. If the block fails, it stays if it holds finished work."""
    holder = beside.with_name(f".{beside.name[:100]}.{identity}.unfinished")
    with _writing_in(beside.parent):
        holder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(holder / "lock", blocking=False)
        with suppress(filelock.Timeout):
            lock.acquire()
            (holder / "run").mkdir(exist_ok=True)
    if not lock.is_locked:  # the same command is running already, and this one makes a second run
        with scratch_folder(beside) as scratch:
            yield scratch
        return
    worth_keeping = False
    try:
        yield holder / "run"
    except BaseException:
        if worth_keeping := has_saved_work(holder / "run"):
            note(f"The work so far is kept in {holder}. The same command goes on from there.")
        raise
    finally:
        lock.release()
        if not worth_keeping:
            shutil.rmtree(holder, ignore_errors=True)


def _move_to_free_name(finished: Path, wanted: Path) -> Path:
    """Rename to `wanted`, or to `wanted-2` and so on. A rename never replaces a folder that has anything in it."""
    for number in itertools.count(1):
        path = wanted if number == 1 else wanted.parent / f"{wanted.resolve().name}-{number}"
        try:
            finished.rename(path.resolve())
            break
        except OSError:
            if not path.exists():
                raise
    return path
