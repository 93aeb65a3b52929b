"""Time a whole default `acgl train` beside a default `chemprop train`, and compare their test errors.

    python benchmarks/molecule_runs.py [esol] [lipophilicity] [--seeds N] [--chemprop-epochs N]

Both get the same training, validation and test molecules: a seeded 80:10:10 split, or the file's own test set with a
ninth of the rest for validation. Both run on one thread, start-up included, and acgl starts from a cold cache. Errors
are computed here from each side's predictions. --chemprop-epochs shortens the peer's 50 epochs, to try the script.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from measuring import ACGL, print_table
from stock_chemprop import CHEMPROP, ESOL, LIPOPHILICITY, cpu_seconds, data_file

import acgl

SETS = {"esol": ESOL, "lipophilicity": LIPOPHILICITY}


def split_table(file: str, target: str, seed: int) -> pl.DataFrame:
    table = pl.read_csv(data_file(file))
    order = np.random.default_rng(seed).permutation(table.height)
    is_test = (table["split"] == "test").to_numpy() if "split" in table.columns else order < table.height // 10
    parts = np.select([is_test, order >= table.height * 8 // 9], ["test", "val"], "train")
    return table.select(pl.col("smiles").str.strip_chars(), y=target, split=pl.Series(parts))


def compare(table: pl.DataFrame, seed: int, peer_options: list[object]) -> list[float]:
    """Return chemprop's and acgl's CPU seconds, and then their root mean squared errors on the test molecules."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        source = folder / "molecules.csv"
        table.write_csv(source)
        columns = ["--smiles-columns", "smiles", "--target-columns", "y", "--splits-column", "split"]
        running = ["-o", folder / "peer", "--pytorch-seed", seed, "--accelerator", "cpu", *peer_options]
        theirs = cpu_seconds(*CHEMPROP, "train", "-i", source, *columns, *running)
        running = ["--out", folder / "run", "--cache", folder / "cache", "--seed", seed, "--jobs", 1, "--device", "cpu"]
        ours = cpu_seconds(*ACGL, "train", source, "--target", "y", "--split-column", "split", *running)
        peer_answers = pl.read_csv(folder / "peer" / "model_0" / "test_predictions.csv")
        answers = acgl.Run.open(folder / "run").table("predictions").sort("row")
    test = table.with_row_index().filter(split="test")
    assert answers["row"].to_list() == test["index"].to_list() and peer_answers["smiles"].equals(test["smiles"])
    errors = [((side - test["y"]) ** 2).mean() ** 0.5 for side in (peer_answers["y"], answers["prediction"])]
    return [theirs, ours, *errors]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--chemprop-epochs", type=int, metavar="N")
    options = parser.parse_args()
    peer_options = ["--epochs", options.chemprop_epochs, "--warmup-epochs", 0] if options.chemprop_epochs else []
    with TemporaryDirectory() as name, acgl.quiet():  # so that nothing is left to compile
        sample = split_table(*ESOL, 0).select("smiles", "y")[:200]
        acgl.train(sample, folds=2, epochs=1, jobs=1, out=Path(name, "run"), cache=Path(name, "cache"))
    rows = []
    for name in options.sets:
        results = [compare(split_table(*SETS[name], seed), seed, peer_options) for seed in range(options.seeds)]
        theirs, ours, *errors = np.mean(results, axis=0)
        rows.append(
            [name, f"{theirs:.1f}", f"{ours:.1f}", f"{theirs / ours:.1f}x", *(f"{error:.3f}" for error in errors)]
        )
    print(f"CPU seconds and test RMSE, as means over {options.seeds} seeds.\n")
    print_table(["dataset", "chemprop", "acgl", "speed-up", "chemprop's RMSE", "acgl's RMSE"], rows, 1)


if __name__ == "__main__":
    main()
