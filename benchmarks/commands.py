"""Time every command and its Python twin, every reader, and every encoder and readout, on generated graphs.

    python benchmarks/commands.py [commands] [readers] [models] [--graphs 200 10000]

A Python twin is timed with its imports done. Training runs one epoch of the default model on two folds.
Needs the `dev` extra.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from generated import labelled, smiles
from measuring import ACGL, command_seconds, print_table, seconds_of
from rdkit import Chem

import acgl
from acgl.trainer.nn.encoders import ENCODERS
from acgl.trainer.nn.readouts import READOUTS

sys.path.append(str(Path(__file__).parents[1]))
from tests.data.samples import FORMATS, Sample, lines, write

SHORT = {"folds": 2, "epochs": 1}
# A row's name, and the seconds through the command line and through Python.
Timings = Iterator[tuple[str, float | None, float]]


def both_ways(name: str, arguments: list[Any], options: Callable[[], dict[str, Any]]) -> tuple[float | None, float]:
    """`options` is called for each way, so that each can have a cold cache or a new folder."""
    typed = [word for key, value in options().items() for word in (f"--{key}", value)]
    on_disk = all(isinstance(argument, str | Path) for argument in arguments)
    command = command_seconds(*ACGL, name, *arguments, *typed) if on_disk else None
    return command, seconds_of(getattr(acgl, name), *arguments, **options())


def commands(count: int, new: Callable[[], Path]) -> Timings:
    data, cache, run, folder = FORMATS["csv"](new(), Sample(*labelled(count))), new(), new(), new()
    acgl.train(data, out=run, cache=cache, **SHORT)
    grid = f"datasets = ['{data}']\nreadouts = ['acread', 'sum']\n[settings]\nfolds = 2\nepochs = 1\n"
    calls = {
        "info": ([data], dict),
        "precompute": ([data], lambda: {"out": folder / "nodes.parquet", "cache": new()}),
        "train": ([data], lambda: {"out": new(), "cache": cache, **SHORT}),
        "cluster": ([data], lambda: {"out": new(), "cache": cache, "epochs": 1}),
        "predict": ([run, data], lambda: {"out": folder / "predictions.csv", "cache": cache}),
        "embed": ([run, data], lambda: {"out": folder / "embeddings.parquet", "cache": cache}),
        "explain": ([run, data], lambda: {"out": folder / "why.html", "cache": cache}),
        "benchmark": ([write(folder / "grid.toml", grid)], lambda: {"out": new(), "cache": cache}),
        "report": ([run], lambda: {"out": folder / "report.html"}),
        "cache": (["verify"], lambda: {"cache": cache}),
    }
    for name, call in calls.items():
        yield name, *both_ways(name, *call)


def readers(count: int, new: Callable[[], Path]) -> Timings:
    sample, molecules = Sample(*labelled(count)), smiles(count)
    blocks = "".join(f"{Chem.MolToMolBlock(Chem.MolFromSmiles(text))}$$$$\n" for text in molecules)
    writers = FORMATS | {
        "smiles": lambda folder, _: write(folder / "molecules.csv", lines(["smiles", *molecules])),
        "sdf": lambda folder, _: write(folder / "molecules.sdf", blocks),
    }
    for name, writer in writers.items():
        yield name, *both_ways("info", [writer(new(), sample)], lambda: {"cache": new()})


def models(count: int, new: Callable[[], Path]) -> Timings:
    data, cache = FORMATS["parquet"](new(), Sample(*labelled(count))), new()
    acgl.precompute(data, cache=cache)
    pairs = [(name, "acread") for name in ENCODERS] + [("sage", name) for name in READOUTS]
    for encoder, readout in dict.fromkeys(pairs):
        chosen = {"encoder": encoder, "readout": readout} | ({"measures": "degree"} if readout == "centrality" else {})
        yield f"{encoder} + {readout}", None, seconds_of(acgl.train, data, out=new(), cache=cache, **SHORT | chosen)


def main() -> None:
    sections = {section.__name__: section for section in (commands, readers, models)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--graphs", type=int, nargs="+", default=[200, 10_000])
    options = parser.parse_args()
    for name in acgl.__all__:
        getattr(acgl, name)

    for section in options.sections:
        rows: dict[str, list[str]] = {}
        for count in options.graphs:
            with TemporaryDirectory() as folder, acgl.quiet():
                for name, *seconds in sections[section](count, lambda folder=folder: Path(mkdtemp(dir=folder))):
                    rows.setdefault(name, [name]).extend("" if time is None else f"{time:.2f}" for time in seconds)
        header = [f"{count:,} graphs, {way}" for count in options.graphs for way in ("CLI", "Python")]
        print_table([f"{section}, in seconds", *header], list(rows.values()), 1)


if __name__ == "__main__":
    main()
