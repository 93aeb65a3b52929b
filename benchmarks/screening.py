"""Time `acgl predict` on a library of new SMILES beside `chemprop predict`, and beside RDKit's parsing alone.

    python benchmarks/screening.py [--molecules 100000] [--ten-folds]

The library is drawn from ogbg-molhiv and the CSV files in $ACGL_DATA. Where those are too few, it adds their homologues
with one more carbon. Both commands run on one thread, start-up included, and acgl starts from a cold cache. Its model
is refitted on lipophilicity with few epochs, which changes no timing. It standardises and gives intervals as usual.
"""

import argparse
import time
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from chemprop.models.utils import save_model
from measuring import ACGL, print_table
from rdkit import Chem, rdBase
from stock_chemprop import CHEMPROP, LIPOPHILICITY, cpu_seconds, data_file, default_model

import acgl
from acgl.data.read import read_graphs


def library(count: int, known: pl.Series) -> tuple[list[str], float]:
    """Return distinct SMILES that RDKit accepts, since chemprop stops at any other, and the seconds it took on them."""
    tables = (pl.scan_csv(path, infer_schema=False) for path in sorted(data_file("").glob("**/*.csv")))
    columns = [table.select("smiles").collect()["smiles"] for table in tables if "smiles" in table.collect_schema()]
    found = pl.concat([read_graphs("ogbg-molhiv").annotations["smiles"], *columns]).drop_nulls().str.strip_chars()
    shuffled = found.unique().sort().shuffle(seed=0)
    candidates = dict.fromkeys(chain(shuffled, "C" + shuffled))
    excluded = set(known)
    chosen = []
    seconds = 0.0
    with rdBase.BlockLogs():
        for text in candidates:
            started = time.process_time()
            if text and text not in excluded and Chem.MolFromSmiles(text) is not None:
                seconds += time.process_time() - started
                chosen.append(text)
                if len(chosen) == count:
                    break
    return chosen, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--molecules", type=int, default=100_000)
    parser.add_argument("--ten-folds", action="store_true", help="also time the mean of ten folds' models")
    options = parser.parse_args()
    known = pl.read_csv(data_file(LIPOPHILICITY[0])).select("smiles", "y")
    smiles, parsing = library(options.molecules, known["smiles"])
    models = {"refitted": {"folds": 2, "refit": True}} | ({"ten folds": {"folds": 10}} if options.ten_folds else {})
    with TemporaryDirectory() as name, acgl.quiet():
        folder = Path(name)
        source = folder / "library.csv"
        out = folder / "out.csv"
        pl.DataFrame({"smiles": smiles}).write_csv(source)
        save_model(folder / "peer.pt", default_model(), ["y"])
        arguments = ["-i", source, "--model-paths", folder / "peer.pt", "-o", out, "--accelerator", "cpu"]
        seconds = {"chemprop predict": cpu_seconds(*CHEMPROP, "predict", *arguments)}
        assert pl.read_csv(out)["y"].count() == len(smiles)
        for label, settings in models.items():
            run = acgl.train(known, epochs=1, jobs=1, out=folder / label, cache=folder / "cache", **settings)
            acgl.predict(run, smiles[:1000], jobs=1, cache=folder / "cache")  # so that nothing is left to compile
            arguments = ["--out", out, "--cache", folder / f"cold {label}", "--jobs", 1, "--device", "cpu"]
            seconds[f"acgl predict, {label}"] = cpu_seconds(*ACGL, "predict", run.path, source, *arguments)
            answers = pl.read_csv(out, infer_schema=False)
            assert answers.height == len(smiles) == answers["upper"].count() + answers["error"].count()
            print(f"acgl, {label}: {answers['upper'].count():,} of {len(smiles):,} molecules have an interval.\n")
    seconds["RDKit's parsing alone"] = parsing
    peer = seconds["chemprop predict"]
    rows = [[side, f"{cpu:.1f}", f"{peer / cpu:.1f}x", f"{cpu / parsing:.1f}"] for side, cpu in seconds.items()]
    print_table([f"{len(smiles):,} SMILES", "CPU seconds", "speed-up on chemprop", "times RDKit's parsing"], rows, 1)


if __name__ == "__main__":
    main()
