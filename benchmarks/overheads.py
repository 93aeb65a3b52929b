"""Time what surrounds the computing: starting up, a warm cache, reading, and the whole `precompute` command.

    python benchmarks/overheads.py

Needs $ACGL_DATA with DD.zip, REDDIT-BINARY.zip, NCI1.zip and ogbg-molhiv, and an idle machine.
"""

import os
import statistics
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from measuring import ACGL, command_seconds, print_table, seconds_of
from torch_geometric.io import read_tu_data

from acgl.data.read import read_graphs

REPEATS = 3


def median(timing: Callable[[], float]) -> float:
    return statistics.median(timing() for _ in range(REPEATS))


def side_by_side(what: str, peer: str, theirs: Callable[[], float], ours: Callable[[], float]) -> list[str]:
    peer_seconds = median(theirs)
    seconds = median(ours)
    return [what, peer, f"{peer_seconds:.3f}", f"{seconds:.3f}", f"{peer_seconds / seconds:.1f}x"]


def whole_precompute(archive: Path, folder: str) -> list[str]:
    script, out = Path(__file__).with_name("stock_igraph.py"), f"{folder}/out.parquet"
    return side_by_side(
        f"precompute {archive.name} --out, cold cache",
        "igraph and joblib",
        lambda: command_seconds(sys.executable, script, archive, out),
        lambda: command_seconds(*ACGL, "precompute", archive, "--out", out, "--cache", mkdtemp(dir=folder)),
    )


def reading(archive: Path, folder: str) -> list[str]:
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(folder)
    files = str(next(Path(folder).rglob(f"{archive.stem}_A.txt")).parent)
    return side_by_side(
        f"read the folder of {archive.stem}",
        "read_tu_data",
        lambda: seconds_of(read_tu_data, files, archive.stem),
        lambda: seconds_of(read_graphs, files),
    )


def main() -> None:
    data = Path(os.environ["ACGL_DATA"])
    with TemporaryDirectory() as folder:
        warm = [*ACGL, "precompute", "ogbg-molhiv", "--cache", f"{folder}/cache"]
        command_seconds(*warm)
        alone = [
            ["--help", f"{median(lambda: command_seconds(*ACGL, '--help')):.2f}"],
            ["precompute ogbg-molhiv, warm cache", f"{median(lambda: command_seconds(*warm)):.2f}"],
        ]
        rows = [whole_precompute(data / f"{name}.zip", folder) for name in ("DD", "REDDIT-BINARY")]
        rows += [reading(data / f"{name}.zip", folder) for name in ("NCI1", "DD")]
    print(f"Seconds on {os.cpu_count()} cores; the median of {REPEATS}.\n")
    print_table(["command", "acgl"], alone, 1)
    print_table(["job", "peer", "peer's time", "acgl", "speed-up"], rows, 2)


if __name__ == "__main__":
    main()
