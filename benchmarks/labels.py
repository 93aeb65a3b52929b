"""Two checks on labels: whether bounds are worth keeping, and whether permutation p-values hold on random labels.

    python benchmarks/labels.py [bounds] [permutations]

`bounds` reads lipophilicity from $ACGL_DATA/tdc-admet.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import numpy as np
import polars as pl
from measuring import print_table

import acgl

SEEDS = 2
RANDOM_SETS = 100
PERMUTATIONS = 9


def train(data: object, **options: object) -> acgl.Run:
    with TemporaryDirectory() as folder:
        return acgl.train(data, out=folder, jobs=1, **options)


def bounds() -> None:
    """Turn a third of the training labels into bounds, and score on the exact labels of the test molecules."""
    table = pl.read_csv(Path(os.environ["ACGL_DATA"], "tdc-admet", "lipophilicity_astrazeneca.csv"))
    values = table["y"].to_numpy()
    is_training = (table["split"] != "test").to_numpy()
    random = np.random.default_rng(0)
    limit = np.quantile(values[is_training], 2 / 3)
    signs = random.choice([-1, 1], len(values)) * (random.random(len(values)) < 1 / 3)
    cases = {
        "the highest third, as above one limit": ((values > limit) * 1, np.full(len(values), limit)),
        "a random third, up to 2 from the value": (signs, values - signs * random.uniform(0, 2, len(values))),
    }
    rows = []
    for name, (sides, limits) in cases.items():
        sides = sides * is_training
        numbers = pl.Series(np.where(sides, limits, values).round(2)).cast(pl.String)
        tables = [
            table.with_columns(y=pl.Series(["<", "", ">"]).gather(sides + 1) + numbers),
            table.filter(sides == 0),
            table.with_columns(y=numbers),
        ]
        errors = [np.mean([train(one, target="y", seed=seed).mean for seed in range(SEEDS)]) for one in tables]
        rows.append([name, *(f"{error:.3f}" for error in errors)])
    print_table(["bounds", "RMSE as bounds", "dropped", "taken as exact"], rows, 1)


def permutations() -> None:
    """Train on small sets with random labels, of which every other has sites that differ in graphs and in labels."""
    found = []
    for seed in range(RANDOM_SETS):
        random = np.random.default_rng(seed)
        has_sites = seed % 2
        graphs = []
        for site in np.arange(32) % 4 * has_sites:
            graph = nx.gnm_random_graph(10 + 2 * int(site), 14, int(random.integers(2**31)))
            graph.graph.update(y=int(random.random() < (0.2 + 0.2 * site if has_sites else 0.5)), site=int(site))
            graphs.append(graph)
        options = {"group_column": "site"} if has_sites else {"ignore": "site"}
        run = train(graphs, target="y", folds=2, epochs=3, width=8, layers=1, permutations=PERMUTATIONS, **options)
        found.append(run.summary()["p_value"])
    rows = [[str(level), f"{np.mean(np.array(found) <= level):.0%}"] for level in (0.1, 0.2, 0.5)]
    print_table(["p at most", f"share of {RANDOM_SETS} sets"], rows, 1)


if __name__ == "__main__":
    with acgl.quiet():
        for check in (bounds, permutations):
            if check.__name__ in sys.argv or len(sys.argv) == 1:
                check()
