"""Time every command on generated data of unusual shapes, at a usual size and at ten times that.

    python benchmarks/shapes.py [SHAPE...] [--scales 1 10] [--terminal]

The cells are CPU seconds on one core, of the Python functions with their imports done. With --terminal they are those
of the commands, run on a pseudo-terminal, each with the longest time in which it printed nothing. Training is two
epochs of the default model on two folds. The last column splits `train` into its folds and what comes after them.
"""

import argparse
import os
import pty
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from measuring import ACGL, cpu_seconds_of, print_table

import acgl
from acgl.api import running


@dataclass(frozen=True)
class Shape:
    graphs: int
    nodes: int
    edges: int
    directed: bool = False
    weighted: bool = False
    features: int = 0
    targets: int = 1
    classes: int = 2
    """0 for quantities."""

    def write(self, folder: Path, scale: int) -> None:
        """Write tables of random graphs. Each is a random tree with further random edges."""
        random = np.random.default_rng(0)
        count = self.graphs * scale
        later = np.tile(np.arange(self.edges) % (self.nodes - 1) + 1, count)
        edges = pl.DataFrame({"graph_id": np.repeat(np.arange(count), self.edges), "source": later})
        edges = edges.with_columns(target=(random.random(len(later)) * later).astype(int)).unique(maintain_order=True)
        if self.weighted:
            edges = edges.with_columns(weight=random.lognormal(size=edges.height))
        nodes = {"graph_id": np.repeat(np.arange(count), self.nodes), "node_id": np.tile(np.arange(self.nodes), count)}
        nodes |= {f"x{place}": random.normal(size=count * self.nodes) for place in range(self.features)}
        labels = random.normal(size=(self.targets, count))
        if self.classes:
            labels = labels.argsort(1) % self.classes
        graphs = {"graph_id": np.arange(count)} | {f"y{place}": column for place, column in enumerate(labels)}
        folder.mkdir()
        for name, table in {"edges": edges, "nodes": pl.DataFrame(nodes), "graphs": pl.DataFrame(graphs)}.items():
            table.write_parquet(folder / f"{name}.parquet")


SHAPES = {
    "tiny-dense": Shape(1000, 8, 40),
    "huge-sparse": Shape(4, 4000, 5000),
    "directed": Shape(100, 150, 300, directed=True),
    "weighted": Shape(30, 100, 4000, weighted=True),
    "wide": Shape(60, 25, 30, features=500),
    "600-classed": Shape(300, 20, 24, targets=600),
    "600-quantities": Shape(300, 20, 24, targets=600, classes=0),
    "200-classes": Shape(1000, 12, 15, classes=200),
}


def calls(shape: Shape, folder: Path) -> dict[str, tuple[list[Path], dict[str, Any]]]:
    """Return each command's arguments and options, in an order in which they can run."""
    data = folder / "data"
    run = folder / "run"
    reading = {"jobs": 1, "cache": folder / "cache"} | ({"directed": True} if shape.directed else {})
    task = {"target": "y*", "task": "classification" if shape.classes else "regression"}
    return {
        "info": ([data], reading),
        "precompute": ([data], reading),
        "train": ([data], reading | task | {"folds": 2, "epochs": 2, "out": run}),
        "predict": ([run, data], reading | {"out": folder / "predictions.csv"}),
        "evaluate": ([run, data], reading),
        "embed": ([run, data], reading | {"out": folder / "embeddings.parquet"}),
        "explain": ([run, data], reading | {"out": folder / "why.html"}),
        "report": ([run], {"out": folder / "report.html"}),
        "cluster": ([data], reading | {"ignore": "y*", "clusters": 2, "epochs": 1, "out": folder / "clusters"}),
    }


def longest_silence(command: list[str]) -> float:
    """Run a command on a pseudo-terminal, and return the longest wall time in which it printed nothing."""
    screen, terminal = pty.openpty()
    moments = [time.perf_counter()]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        with suppress(OSError):  # Linux's way to say that the command has closed the terminal
            while os.read(screen, 65536):
                moments.append(time.perf_counter())
    os.close(screen)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return float(np.diff([*moments, time.perf_counter()]).max())


def timed(name: str, arguments: list[Path], options: dict[str, Any], on_terminal: bool) -> str:
    if not on_terminal:
        return f"{cpu_seconds_of(getattr(acgl, name), *arguments, **options):.2f}"
    flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]
    command = [*ACGL, name, *map(str, arguments), *flags]
    silences = []
    seconds = cpu_seconds_of(lambda: silences.append(longest_silence(command)))
    return f"{seconds:.1f} ({silences[0]:.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--terminal", action="store_true")
    options = parser.parse_args()
    finish = running.finish
    finishing = []

    def timed_finish(experiment: Any) -> acgl.Run:
        started = time.process_time()
        run = finish(experiment)
        finishing.append(time.process_time() - started)
        return run

    running.finish = timed_finish
    warming_up = [] if options.terminal else [("", Shape(20, 8, 10, weighted=True), 1), ("", Shape(20, 8, 10), 1)]
    rows = []
    for name, shape, scale in warming_up + [(one, SHAPES[one], by) for one in options.shapes for by in options.scales]:
        finishing.clear()
        with TemporaryDirectory() as folder:
            shape.write(Path(folder, "data"), scale)
            commands = calls(shape, Path(folder))
            cells = [timed(command, *call, options.terminal) for command, call in commands.items()]
            parts = [sum(acgl.Run.open(Path(folder, "run")).record["cpu_seconds"]), *finishing[:1]]
        if name:
            rows.append([name, f"{shape.graphs * scale:,}", *cells, " + ".join(f"{part:.2f}" for part in parts)])
    print_table(["shape", "graphs", *commands, "folds + scoring"], rows, 1)


if __name__ == "__main__":
    with acgl.quiet():
        main()
