"""A step of work, and how it is drawn on a terminal or in a notebook."""

import html
import sys
import threading
import time
from typing import Any, Protocol

_BAR_WIDTH = 16
# The wait for a first share as small as this is mostly for starting up, so it does not count towards the pace.
_STARTING_SHARE = 0.02


class Step:
    """How far a piece of work has come. Calling it advances it. Any thread may do so."""

    def __init__(self, description: str, total: float | None, unit: str) -> None:
        self.description = description
        self.total = total
        self.unit = unit
        self.done = 0.0
        self.started = time.perf_counter()
        self._moved = self.started
        self._paced_from = (self.started, 0.0)
        self._lock = threading.Lock()

    def __call__(self, amount: float = 1) -> None:
        with self._lock:
            self._move_to(self.done + amount)

    def update(self, description: str | None = None, *, done: float | None = None) -> None:
        """Change what the step is called, or set how much of its total is done."""
        with self._lock:
            if description is not None:
                self.description = description
            if done is not None and done != self.done:
                self._move_to(done)

    def _move_to(self, done: float) -> None:
        self._moved = time.perf_counter()
        if not self.done and self.total and 0 < done < _STARTING_SHARE * self.total:
            self._paced_from = (self._moved, done)
        self.done = done

    @property
    def elapsed(self) -> float:
        """The seconds since it began."""
        return time.perf_counter() - self.started

    def status(self) -> str:
        """Say how much is done, how long that took and how long the rest may take at the same pace."""
        parts = []
        if self.total and self.unit == "%":
            parts.append(f"{min(int(100 * self.done / self.total), 100)}%")
        elif self.total or self.done:
            of_total = f" of {int(self.total):,}" if self.total else ""
            parts.append(f"{int(self.done):,}{of_total} {self.unit}".rstrip())
        parts.append(_clock(self.elapsed))
        since, done_by_then = self._paced_from
        if self.total and self.done > done_by_then:
            pace = (self._moved - since) / (self.done - done_by_then)
            left = self._moved + pace * (self.total - self.done) - time.perf_counter()
            if left >= 1:
                parts.append(f"{_clock(left)} left")
        return ", ".join(parts)


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


class Screen(Protocol):
    """A place to draw steps. It stays untouched until there is one to draw."""

    refresh_seconds: float

    def draw(self, steps: list[Step]) -> None:
        """Replace what was drawn with these steps, the outermost first."""

    def clear(self) -> None:
        """Remove what was drawn, for good."""


def screen_kind() -> type[Screen] | None:
    """Return the kind of screen that this process can draw on, if any."""
    if "ipykernel" in sys.modules:
        from IPython.core.getipython import get_ipython

        if hasattr(get_ipython(), "kernel"):
            return NotebookScreen
    if sys.stderr is None or not sys.stderr.isatty():
        return None
    from multiprocessing import current_process

    # Workers share their parent's terminal, and would draw over its bars.
    return TerminalScreen if current_process().name == "MainProcess" else None


class TerminalScreen:
    """Lines at the foot of a terminal. Whatever is printed meanwhile appears above them."""

    refresh_seconds = 0.2

    def __init__(self) -> None:
        # Loaded by the working thread: the drawing one would wait for Python's lock after every file that it reads.
        from rich import console, live, progress_bar, spinner, table  # noqa: F401

        self._live: live.Live | None = None

    def draw(self, steps: list[Step]) -> None:
        from rich.console import Console, Group
        from rich.live import Live

        if steps and self._live is None:
            console = Console(stderr=True, soft_wrap=True, markup=False, emoji=False, highlight=False)
            # rich would send standard output to the terminal even if the user has sent it to a file.
            self._live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=sys.stdout.isatty())
            self._live.start()
            # A killed process could not bring the cursor back.
            console.show_cursor(True)
        if self._live is not None:
            lines = [self._line(step, depth, self._live.console) for depth, step in enumerate(steps)]
            self._live.update(Group(*lines), refresh=True)

    @staticmethod
    def _line(step: Step, depth: int, console: Any) -> Any:
        from rich.progress_bar import ProgressBar
        from rich.spinner import Spinner
        from rich.table import Table
        from rich.text import Text

        spinner = Spinner("line" if console.options.ascii_only else "dots")
        spinner.start_time = 0
        status = Text(step.status(), style="dim")
        title = Text.assemble("  " * depth, spinner.render(step.elapsed), " ", step.description)  # type: ignore[arg-type]
        # In a narrow window the bar gives way first, and then the description.
        room = console.width - len(status) - 2
        title.truncate(max(room, 1), overflow="crop")
        has_bar = step.total and title.cell_len + _BAR_WIDTH < room
        bar = [ProgressBar(step.total, step.done, _BAR_WIDTH)] if has_bar else []
        line = Table.grid(padding=(0, 1))
        line.add_row(title, *bar, status)
        return line

    def clear(self) -> None:
        if self._live is not None:
            self._live.stop()


class NotebookScreen:
    """An output of the running cell, in plain HTML, so that no widget extension is needed."""

    refresh_seconds = 0.5

    def __init__(self) -> None:
        self._output: Any = None

    def draw(self, steps: list[Step]) -> None:
        from IPython.display import display

        shown = {
            "text/plain": "\n".join(f"{step.description}: {step.status()}" for step in steps),
            "text/html": "".join(self._line(step, depth) for depth, step in enumerate(steps)),
        }
        if self._output is not None:
            self._output.update(shown, raw=True)
        elif steps:
            self._output = display(shown, raw=True, display_id=True)

    @staticmethod
    def _line(step: Step, depth: int) -> str:
        position = f' value="{step.done}" max="{step.total}"' if step.total else ""
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="display:flex;align-items:center;gap:.7em">'
            f"<progress{position}></progress>"
            f'<span style="margin-left:{depth}em">{html.escape(step.description)}</span>'
            f'<span style="opacity:.65">{html.escape(step.status())}</span></div>'
        )

    def clear(self) -> None:
        self.draw([])
