"""What the benchmarks share."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import psutil

from acgl.data.graphset import GraphSet

ACGL = [sys.executable, "-m", "acgl"]


@dataclass(frozen=True)
class Measured:
    output: str
    seconds: float
    megabytes: float
    """The largest resident memory of all the command's processes together."""


def run_acgl(*arguments: object) -> Measured:
    """Run the command line in a process of its own, and watch its memory."""
    command = [*ACGL, *map(str, arguments)]
    peak = 0
    started = time.perf_counter()
    with TemporaryFile("w+") as output:
        process = psutil.Popen(command, stdout=output)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.05)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return Measured(output.read(), time.perf_counter() - started, peak / 1e6)


def seconds_of(function: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def cpu_seconds_of(function: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    """Return the CPU time of a call, with that of the processes that work for it, whether they end or are kept."""

    def of_children() -> float:
        process = psutil.Process()
        total = process.cpu_times().children_user + process.cpu_times().children_system
        for child in process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                total += sum(child.cpu_times()[:4])
        return total

    children_before = of_children()
    started = time.process_time()
    function(*arguments, **options)
    return time.process_time() - started + of_children() - children_before


def command_seconds(*words: object) -> float:
    return seconds_of(subprocess.run, list(map(str, words)), check=True, capture_output=True)


def edge_lists(graphs: GraphSet) -> list[tuple[int, np.ndarray]]:
    """Return each graph's node count and [edges, 2] pairs."""
    structure = graphs.structure
    return list(
        zip(structure.node_counts.tolist(), np.split(structure.edges, structure.edge_offsets[1:-1]), strict=True)
    )


def print_table(header: list[str], rows: list[list[str]], text_columns: int) -> None:
    rule = ["---"] * text_columns + ["--:"] * (len(header) - text_columns)
    print(*(f"| {' | '.join(row)} |" for row in [header, rule, *rows]), "", sep="\n", flush=True)
