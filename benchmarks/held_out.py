"""How well intervals, calibration and familiarity hold on graphs that a run never saw, by nested cross-validation.

    python benchmarks/held_out.py FOLDER [--presets default best] [--splits random scaffold] [--datasets ESOL ...]

Each outer fold trains a run with --refit on its training graphs, and predicts its test graphs with the final model and
with the mean of the folds' models. FOLDER keeps the predictions, so the script goes on where it stopped. The datasets
are in $ACGL_DATA.
"""

import argparse
import os
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import torch
from measuring import print_table

import acgl
from acgl.api.prepare import Dataset
from acgl.data.graphset import Fold
from acgl.trainer.evaluation.splits import seen_in
from acgl.trainer.models.fold_model import FoldModel
from acgl.trainer.models.run_models import RunModels

DATASETS = {
    "ESOL": ("delaney-processed.csv", acgl.ReadOptions(target="measured log solubility in mols per litre")),
    "BBBP": ("BBBP.csv", acgl.ReadOptions(target="p_np")),
    "lipophilicity": ("tdc-admet/lipophilicity_astrazeneca.csv", acgl.ReadOptions(target="y")),
    "NCI1": ("NCI1.zip", acgl.ReadOptions()),
    "ENAS": ("enas", acgl.ReadOptions(target="accuracy", directed=True)),
}
MOLECULES = ("ESOL", "BBBP", "lipophilicity")
STRANGE = ["[U]", "Cl[Pt](Cl)(N)N", "C1=C[CH]([Fe][CH]2C=CC=C2)C=C1", "O=C=[Ni](=C=O)(=C=O)=C=O", "C" * 40, "C" * 60]
OUTER_FOLDS = 2
INNER_FOLDS = 5
MOST_GRAPHS = 6000


def judged(dataset: Dataset, fold: Fold, preset: str, split: str | None) -> pl.DataFrame:
    """Train on a fold's training graphs, and return both kinds of prediction for its test graphs."""
    test = dataset.graphs.take(fold.test)
    with TemporaryDirectory() as folder:
        training = dataset.graphs.take(seen_in(fold))
        run = acgl.train(training, preset=preset, folds=INNER_FOLDS, split=split, refit=True, jobs=1, out=folder)
        final = RunModels.of_run(run, None, torch.device("cpu"))
        folds = RunModels([FoldModel.load(run, number, print) for number in range(INNER_FOLDS)], final.device)
        strange = acgl.predict(run, STRANGE, jobs=1)["familiar"].sum() if "smiles" in test.annotations else None
    folds.held_out = final.held_out
    centrality, _ = Dataset(test, None, dataset.options, 1, None).measured(final.settings, None)
    tables = [
        models.predictions(test, centrality)
        .drop("spread", strict=False)
        .with_columns(label=test.targets.to_series(), refit=models is final, strange=pl.lit(strange, pl.Int64))
        for models in (folds, final)
    ]
    return pl.concat(tables)


def summary(table: pl.DataFrame) -> list[str]:
    """Return the coverage, the width or size, the calibration error, the familiar share and the errors by that."""
    calibration = ""
    if "lower" in table.columns:
        covered = pl.col("label").is_between("lower", "upper")
        size = pl.col("upper") - pl.col("lower")
        error = (pl.col("prediction") - pl.col("label")).abs()
    else:
        classes = pl.col("plausible").str.split("|")
        covered = classes.list.contains(pl.col("label").cast(pl.String))
        size = classes.list.len()
        error = (pl.col("prediction") != pl.col("label")).cast(float)
        gap = (pl.col("probability_1") - (pl.col("label") == 1)).sum().abs()
        gaps = table.group_by((pl.col("probability_1") * 10).floor().alias("bin")).agg(gap=gap)
        calibration = f"{gaps['gap'].sum() / table.height:.3f}"
    familiar = pl.col("familiar")
    figures = table.select(
        covered.mean().alias("covered"),
        size.mean().alias("size"),
        familiar.mean(),
        error.filter(familiar).mean().alias("of familiar"),
        error.filter(~familiar).mean().alias("of others"),
        pl.max("strange"),
    )
    coverage, width, share, of_familiar, of_others, strange = figures.row(0)
    errors = f"{of_familiar:.3g}", f"{of_others:.3g}"
    return [
        f"{coverage:.1%}",
        f"{width:.3g}",
        calibration,
        f"{share:.1%}",
        *errors,
        "" if strange is None else str(strange),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--presets", nargs="+", default=["default", "best"])
    parser.add_argument("--splits", nargs="+", default=["random", "scaffold"])
    parser.add_argument("--datasets", nargs="+", default=list(DATASETS))
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    rows = []
    for split, preset, name in product(options.splits, options.presets, options.datasets):
        if split == "scaffold" and name not in MOLECULES:
            continue
        path, reading = DATASETS[name]
        asked = None if split == "random" else split
        files = [options.folder / f"{name}-{split}-{preset}-{number}.parquet" for number in range(OUTER_FOLDS)]
        if not all(file.exists() for file in files):
            dataset = Dataset.read(Path(os.environ["ACGL_DATA"], path), reading, True, 1, None)
            sample = np.random.default_rng(0).permutation(len(dataset.graphs))[:MOST_GRAPHS]
            dataset.graphs = dataset.graphs.take(np.sort(sample))
            outer = dataset.plan(acgl.Settings(folds=OUTER_FOLDS, split=asked, seed=1)).folds
            for file, fold in zip(files, outer, strict=True):
                if not file.exists():
                    judged(dataset, fold, preset, asked).write_parquet(file)
        pooled = pl.read_parquet(files)
        for refit in (False, True):
            rows.append([name, split, preset, "yes" if refit else "no", *summary(pooled.filter(refit=refit))])
    header = ["dataset", "split", "preset", "refit", "coverage", "width or classes", "calibration error", "familiar"]
    print_table([*header, "error if familiar", "error if not", f"of {len(STRANGE)} strange, familiar"], rows, 4)


if __name__ == "__main__":
    with acgl.quiet():
        main()
