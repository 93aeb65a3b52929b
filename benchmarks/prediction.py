"""Time `acgl predict` and measure its memory, on ogbg-molhiv's SMILES and on many times as many.

    python benchmarks/prediction.py RUN [--times 10] [--molecules N]

RUN is any run trained on molecules; one of its models predicts. The caches start cold.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from measuring import print_table, run_acgl

from acgl.data.read import read_graphs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--molecules", type=int, metavar="N", help="take only the first N of the SMILES")
    options = parser.parse_args()
    smiles = read_graphs("ogbg-molhiv").annotations["smiles"][: options.molecules]
    rows = []
    for times in options.times:
        with TemporaryDirectory() as name:
            folder = Path(name)
            # Each copy gets a chain of its own length, so that no cache can serve it from an earlier one.
            copies = [smiles + ("." + "C" * copy if copy else "") for copy in range(times)]
            pl.concat(copies).to_frame().write_csv(folder / "in.csv")
            measured = run_acgl(
                "predict",
                options.run,
                folder / "in.csv",
                "--fold",
                0,
                "--out",
                folder / "out.csv",
                "--cache",
                folder / "cache",
            )
        rows.append([f"{times * len(smiles):,}", f"{measured.seconds:.1f}", f"{measured.megabytes:.0f}"])
    print_table(["SMILES", "seconds", "memory (MB)"], rows, 0)


if __name__ == "__main__":
    main()
