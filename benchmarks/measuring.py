"""What the benchmarks share."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile

import psutil


@dataclass(frozen=True)
class Measured:
    output: str
    seconds: float
    megabytes: float
    """The largest resident memory of all the command's processes together."""


def run_acgl(*arguments: object) -> Measured:
    """Run the command line in a process of its own."""
    command, peak, started = [sys.executable, "-m", "acgl", *map(str, arguments)], 0, time.perf_counter()
    with TemporaryFile("w+") as output:
        process = psutil.Popen(command, stdout=output)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(0.03)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return Measured(output.read(), time.perf_counter() - started, peak / 1e6)


def print_table(header: list[str], rows: list[list[str]], text_columns: int) -> None:
    rule = ["---"] * text_columns + ["--:"] * (len(header) - text_columns)
    print(*(f"| {' | '.join(row)} |" for row in [header, rule, *rows]), "", sep="\n", flush=True)
