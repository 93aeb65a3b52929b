"""Time `acgl train demo` from a fresh install and once more, beside another version of acgl, in CPU seconds.

    git worktree add ../released 5de1e30
    python benchmarks/first_run.py ../released [OPTION...]

The options go to both commands, as in `--jobs 1`. A fresh install has no machine code and no cached centralities.
"""

import compileall
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from measuring import ACGL, cpu_seconds_of, print_table

RUNS = ("first", "second")


class Timed(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    accuracy: float


def time_runs(source: Path, options: list[str]) -> list[Timed]:
    """Run the demo twice with the acgl in the folder `source`."""
    compileall.compile_dir(source / "acgl", quiet=1)  # as installing does
    with TemporaryDirectory() as folder:
        places = {"PYTHONPATH": source.resolve(), "NUMBA_CACHE_DIR": f"{folder}/numba", "ACGL_CACHE": f"{folder}/cache"}
        environment = os.environ | {name: str(place) for name, place in places.items()}
        timings = []
        for run in RUNS:
            command = [*ACGL, "train", "demo", "--json", "--out", run, *options]
            result = Path(folder, f"{run}.json")
            with result.open("w") as output:
                started = time.perf_counter()
                seconds = cpu_seconds_of(
                    subprocess.run, command, stdout=output, cwd=folder, env=environment, check=True
                )
            timings.append(Timed(seconds, time.perf_counter() - started, json.loads(result.read_text())["mean"]))
    return timings


def main(other: str, *options: str) -> None:
    before = time_runs(Path(other), list(options))
    now = time_runs(Path(__file__).parents[1], list(options))
    rows = []
    for run, theirs, ours in zip(RUNS, before, now, strict=True):
        assert ours.accuracy >= theirs.accuracy - 0.01, "the demo's accuracy has fallen"
        cpu = [f"{theirs.cpu_seconds:.1f}", f"{ours.cpu_seconds:.1f}", f"{theirs.cpu_seconds / ours.cpu_seconds:.2f}x"]
        wall = f"{theirs.wall_seconds:.1f}, {ours.wall_seconds:.1f}"
        rows.append([run, *cpu, wall, f"{theirs.accuracy:.3f}, {ours.accuracy:.3f}"])
    print_table(["run", "other, CPU s", "this, CPU s", "speed-up", "wall s", "accuracy"], rows, 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
