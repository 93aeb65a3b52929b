"""Precompute, look up and train on millions of generated molecule-sized graphs, and watch time and memory.

    python benchmarks/scale.py FOLDER [--graphs 4000000] [--format rows|jsonl|tables|tu] [STEP...]

FOLDER keeps the inputs and the cache between calls, at about 2 kB a graph. `precompute` is also timed on a tenth of the
graphs. `train` is one epoch of the default preset on a single split with 99% for training.
"""

import argparse
import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl
from measuring import print_table, run_acgl

from acgl.data.structure import offsets_of, owners, positions_within
from acgl.data.write import TableWriter

BLOCK = 100_000


def blocks(count: int) -> Iterator[dict[str, pl.DataFrame]]:
    """Branched chains of 12 to 40 nodes with up to four rings. The label is whether there are more than two."""
    for first in range(0, count, BLOCK):
        random, ids = np.random.default_rng(first), np.arange(first, min(count, first + BLOCK))
        sizes, rings = random.integers(12, 41, len(ids)), random.integers(0, 5, len(ids))
        nodes = pl.DataFrame({"graph_id": ids[owners(sizes)], "node_id": positions_within(sizes)})
        later = nodes["node_id"].to_numpy()
        chains = nodes.with_columns(source=np.maximum(0, later - random.geometric(0.55, len(later)))).filter(later > 0)
        ends = random.integers(6, np.repeat(sizes, rings))
        closures = pl.DataFrame({"graph_id": ids[owners(rings)], "node_id": ends, "source": ends - 6})
        edges = pl.concat([chains, closures]).rename({"node_id": "target"}).sort("graph_id", maintain_order=True)
        graphs = pl.DataFrame({"graph_id": ids, "y": (rings > 2).astype(int)})
        yield {"edges": edges, "nodes": nodes, "graphs": graphs}


def as_rows(block: dict[str, pl.DataFrame]) -> pl.DataFrame:
    ends = block["edges"].group_by("graph_id", maintain_order=True).agg("source", "target")
    pairs = pl.concat([ends["source"], ends["target"]]).gather(np.arange(2 * len(ends)).reshape(2, -1).T.ravel())
    nested = pl.DataFrame({"row": np.arange(len(pairs)) // 2, "ends": pairs}).group_by("row", maintain_order=True)
    return block["graphs"].with_columns(edge_index=nested.agg("ends")["ends"])


def write_input(path: Path, count: int, layout: str) -> Path:
    if path.exists():
        return path
    (partial := path.with_suffix(".partial")).mkdir(parents=True)
    with ExitStack() as stack:
        names = {"rows": ["rows"], "tables": ["edges", "nodes", "graphs"]}.get(layout, [])
        writers = {name: stack.enter_context(TableWriter.at(partial / f"{name}.parquet")) for name in names}
        nodes_before = 0
        for block in blocks(count):
            for name, writer in writers.items():
                writer.append(as_rows(block) if name == "rows" else block[name])
            if layout == "jsonl":
                with (partial / "rows.jsonl").open("ab") as file:
                    as_rows(block).write_ndjson(file)
            if layout == "tu":
                graph, first = block["nodes"]["graph_id"].to_numpy(), block["graphs"]["graph_id"][0]
                starts = offsets_of(np.bincount(graph - first))[block["edges"]["graph_id"] - first] + nodes_before + 1
                parts = {
                    "A": block["edges"].select(pl.col("source", "target") + starts),
                    "graph_indicator": pl.DataFrame(graph + 1),
                    "graph_labels": block["graphs"].select("y"),
                }
                for name, table in parts.items():
                    with (partial / f"G_{name}.txt").open("ab") as file:
                        table.write_csv(file, include_header=False)
                nodes_before += len(graph)
    return partial.rename(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("steps", nargs="*", default=["precompute", "find", "train"])
    parser.add_argument("--graphs", type=int, default=4_000_000)
    parser.add_argument("--format", choices=["rows", "jsonl", "tables", "tu"], default="rows")
    options = parser.parse_intermixed_args()
    folder, count, rows = options.folder, options.graphs, []
    cache = folder / f"cache-{count}"

    def measure(step: str, size: int, *arguments: object) -> dict:
        measured = run_acgl(*arguments, "--json")
        figures = f"{size:,}", f"{measured.seconds:.2f}", f"{1e6 * measured.seconds / size:.1f}"
        rows.append([step, *figures, f"{measured.megabytes:,.0f}"])
        return json.loads(measured.output)

    def data(size: int) -> Path:
        return write_input(folder / f"{options.format}-{size}", size, options.format)

    for size in (count // 10, count) if "precompute" in options.steps else ():
        cold_cache = folder / f"cache-{size}"
        shutil.rmtree(cold_cache, ignore_errors=True)
        measure("precompute", size, "precompute", data(size), "--cache", cold_cache)
    if "find" in options.steps:
        few = pl.concat(as_rows(block).sample(100, seed=0) for block in blocks(count)).sample(100, seed=0)
        few.write_ndjson(folder / "few.jsonl")
        arguments = "precompute", folder / "few.jsonl", "--cache", cache, "--out", folder / "few.parquet"
        assert measure("find", 100, *arguments)["reused"] == 100
    if "train" in options.steps:
        split = {"train": [*range(count // 100, count)], "test": [*range(count // 100)]}
        (folder / "split.json").write_text(json.dumps(split))
        flags = "--split", folder / "split.json", "--epochs", 1, "--out", folder / "run", "--overwrite"
        summary = measure("train", count, "train", data(count), "--cache", cache, *flags)
        print(
            f"The epoch took {summary['epoch_seconds']:.0f} s, for an {summary['metric']} of {summary['mean']:.3f}.\n"
        )
    print_table(["step", "graphs", "seconds", "µs per graph", "memory (MB)"], rows, 1)


if __name__ == "__main__":
    main()
