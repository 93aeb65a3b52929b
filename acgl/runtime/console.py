"""Notes and progress bars. They go to standard error, so that standard output holds results alone."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_QUIET = ContextVar("quiet", default=False)
_bars_open = 0


def note(text: str) -> None:
    """Tell the user something about the run."""
    if not _QUIET.get():
        print(text, file=sys.stderr, flush=True)


@contextmanager
def quiet() -> Iterator[None]:
    """Hide acgl's notes and progress bars inside a `with` block. Errors are still raised.

    It takes no arguments, and applies only to the thread that enters the block.

    Example:
        >>> import acgl
        >>> with acgl.quiet():
        ...     run = acgl.train("demo", folds=2, epochs=1, jobs=1)
        >>> len(run.scores)
        2
    """
    token = _QUIET.set(True)
    try:
        yield
    finally:
        _QUIET.reset(token)


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal, unless another is showing, and yield the function that advances it."""
    from rich.console import Console
    from rich.progress import Progress

    global _bars_open
    console = Console(stderr=True)
    hidden = _QUIET.get() or _bars_open > 0 or not console.is_terminal
    _bars_open += 1
    try:
        with Progress(console=console, transient=True, disable=hidden) as bars:
            task = bars.add_task(description, total=total)
            yield lambda amount: bars.advance(task, amount)
    finally:
        _bars_open -= 1
