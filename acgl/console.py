"""Notes and progress bars. They go to standard error, so that standard output holds results alone."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_QUIET = ContextVar("quiet", default=False)


def note(text: str) -> None:
    """Tell the user something about the run."""
    if not _QUIET.get():
        print(text, file=sys.stderr, flush=True)


@contextmanager
def quiet() -> Iterator[None]:
    """Hide notes and progress bars inside the block."""
    token = _QUIET.set(True)
    try:
        yield
    finally:
        _QUIET.reset(token)


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal, and yield the function that advances it."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=_QUIET.get() or not console.is_terminal) as bars:
        task = bars.add_task(description, total=total)
        yield lambda amount: bars.advance(task, amount)
