import os
import re
import select
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from acgl.runtime import screens
from acgl.runtime.console import note, progress, quiet
from tests.api.conftest import command


def test_quiet_hides_notes_only_inside_its_block(capsys):
    with quiet():
        note("hidden")
    note("shown")
    assert capsys.readouterr().err == "shown\n"


def test_a_name_that_the_outputs_encoding_lacks_is_escaped():
    Path("in.csv").write_text("graph,source,target,вес\n1,a,b,0.5\n1,b,c,1.5\n2,a,b,2.5\n", encoding="utf-8")
    done = command("info", "in.csv", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0 and r"\u0432\u0435\u0441" in done.stdout


class Terminal:
    """What a pseudo-terminal shows, for the few control codes that a bar needs."""

    def __init__(self, descriptor):
        self.descriptor = descriptor
        self.received = b""

    @property
    def lines(self):
        lines = [""]
        row = 0
        for token in re.findall(r"\x1b\[[\d;?]*[a-zA-Z]|[^\r]", self.received.decode(errors="ignore")):
            if token == "\n":
                row += 1
                lines.append("")
            elif token == "\x1b[1A":
                row -= 1
            elif token == "\x1b[2K":
                lines[row] = ""
            elif len(token) == 1:
                lines[row] += token
        return [line.rstrip() for line in lines if line]

    def read(self):
        assert select.select([self.descriptor], [], [], 120)[0], self.lines
        self.received += (more := os.read(self.descriptor, 65536))
        return more

    def wait_for(self, pattern):
        while not re.search(pattern, "\n".join(self.lines)):
            assert self.read(), self.lines


@contextmanager
def on_terminal(program):
    """Run a program with a terminal for its standard error. Its `input()` returns once the block has ended."""
    ours, theirs = pytest.importorskip("pty").openpty()
    source = "from acgl.runtime.console import note, progress, quiet\n" + program
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "PYTHONIOENCODING": "utf-8"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": theirs}
    with subprocess.Popen([sys.executable, "-c", source], env=environment, text=True, **pipes) as child:
        os.close(theirs)
        terminal = Terminal(ours)
        yield terminal
        terminal.stdout, _ = child.communicate("\n")
        with suppress(OSError):  # Linux's way to say that the other end is closed
            while terminal.read():
                pass
    os.close(ours)


def test_a_terminal_shows_nested_steps_and_keeps_only_the_notes():
    program = """
with progress("Working"), progress("Training", 1000, "folds") as step:
    step.update("Fold [red]3, epoch 12", done=2.4)
    input()
    note("a [bold]note[/] :smile:")
    print("result")
"""
    with on_terminal(program) as terminal:
        terminal.wait_for(r"^. Working \d+:\d\d\n  . Fold \[red\]3, epoch 12 .*2 of 1,000 folds, \d+:\d\d")
    assert terminal.lines == ["a [bold]note[/] :smile:"]
    assert terminal.stdout == "result\n"


def test_an_error_is_not_drawn_over_by_the_step_of_a_suspended_generator():
    program = """
def pieces():
    with progress("Graphs") as advance:
        advance(7)
        yield
try:
    with progress("Working"):
        next(suspended := pieces())
        input()
        raise ValueError
except ValueError:
    import os
    os._exit(1)
"""
    with on_terminal(program) as terminal:
        terminal.wait_for("Graphs 7, ")
    assert terminal.lines == []


def test_a_quiet_or_a_workers_step_loads_nothing_even_on_a_terminal():
    program = """
import multiprocessing, sys
with quiet(), progress("Hidden", 2) as advance:
    advance(1)
multiprocessing.current_process().name = "LokyProcess-1"
with progress("Hidden", 2):
    print("rich" in sys.modules)
"""
    with on_terminal(program) as terminal:
        pass
    assert terminal.stdout == "False\n" and terminal.received == b""


def test_the_time_left_follows_the_pace_so_far(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(screens.time, "perf_counter", lambda: now[0])
    step = screens.Step("Training", 10, "folds")
    assert step.status() == "0 of 10 folds, 0:00"
    now[0] += 1000
    step(2)
    now[0] += 30
    assert step.status() == "2 of 10 folds, 17:10, 1:06:10 left"
    now[0] += 5000
    assert step.status() == "2 of 10 folds, 1:40:30"

    slow_to_start = screens.Step("Training", 100, "%")
    now[0] += 60
    slow_to_start.update(done=1)
    assert slow_to_start.status() == "1%, 1:00"
    now[0] += 10
    slow_to_start.update(done=11)
    assert slow_to_start.status() == "11%, 1:10, 1:29 left"


def test_threads_lose_no_advances_and_a_pipe_gets_no_bar(capsys):
    with progress("Counting", 4000, "%") as advance, ThreadPoolExecutor(4) as pool:
        list(pool.map(advance, [1] * 2000))
    assert advance.status().startswith("50%, ")
    assert capsys.readouterr().err == ""
