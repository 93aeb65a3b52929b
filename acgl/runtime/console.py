"""Notes and progress bars. They go to standard error, so that standard output holds results alone."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

from acgl.runtime.screens import Screen, Step, screen_kind

_QUIET = ContextVar("quiet", default=False)
# A step is drawn only once it has lasted this long, so that short work does not flicker.
_DELAY_SECONDS = 0.5
# Held to write, and to change the display. The garbage collector may close a generator's step while it is held.
_LOCK = threading.RLock()


def note(text: str) -> None:
    """Tell the user something about the run."""
    if not _QUIET.get():
        with _LOCK:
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
def progress(description: str, total: float | None = None, unit: str = "") -> Iterator[Step]:
    """Show how a piece of work is getting on, on a terminal or in a notebook, and yield its `Step`.

    With a `total` it is a bar with the time left, and otherwise a spinner. `unit` names what is counted, such as
    "folds"; with "%", only the share done is shown. A step that begins during another is drawn below it.
    """
    step = Step(description, total, unit)
    kind = None if _QUIET.get() else screen_kind()
    if kind is None:
        yield step
        return
    _DISPLAY.add(step, kind)
    try:
        yield step
    except (Exception, KeyboardInterrupt):
        # The traceback keeps suspended generators alive, and their steps would be drawn over the error.
        _DISPLAY.remove(*_DISPLAY.begun_within(step))
        raise
    finally:
        _DISPLAY.remove(step)


class _Display:
    """The open steps of all threads, which one more thread draws for as long as there are any."""

    def __init__(self) -> None:
        self._threads: dict[Step, int] = {}
        self._screen: Screen
        self._finished: threading.Event

    def add(self, step: Step, kind: type[Screen]) -> None:
        with _LOCK:
            if not self._threads:
                self._screen = kind()
                self._finished = threading.Event()
                # The context tells a notebook's kernel which cell the output belongs to.
                arguments = (self._keep_drawing, self._screen, self._finished)
                threading.Thread(target=copy_context().run, args=arguments, daemon=True).start()
            self._threads[step] = threading.get_ident()

    def begun_within(self, outer: Step) -> list[Step]:
        threads = self._threads.copy()
        return [step for step in threads if threads[step] == threads.get(outer) and step.started > outer.started]

    def remove(self, *steps: Step) -> None:
        with _LOCK:
            for step in steps:
                if self._threads.pop(step, None) is not None and not self._threads:
                    self._finished.set()
                    self._screen.clear()

    def _keep_drawing(self, screen: Screen, finished: threading.Event) -> None:
        while not finished.wait(screen.refresh_seconds):
            with _LOCK:
                lasting: dict[str, Step] = {}
                for step in list(self._threads):
                    if step.elapsed >= _DELAY_SECONDS:
                        lasting.setdefault(step.description, step)  # many threads at the same work take one line
                if not finished.is_set():
                    screen.draw(list(lasting.values()))


_DISPLAY = _Display()
