"""What is chosen inside a fold, labels that are bounds or weighted, and permutation tests."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import recall_score

import acgl
from acgl.api.prepare import Dataset
from acgl.config.settings import resolve
from acgl.trainer.evaluation.permutations import permutation_test

TINY = {"epochs": 2, "width": 8, "layers": 1, "jobs": 1, "device": "cpu"}
TREES = {"encoder": "trees", "jobs": 1}


def graphs_with(labels, **columns):
    """Graphs that grow with their position, with the labels and any other columns as their attributes."""
    graphs = [nx.gnm_random_graph(5 + place // 4, 6 + place // 3, place) for place in range(len(labels))]
    for place, graph in enumerate(graphs):
        graph.graph.update({name: values[place] for name, values in (columns | {"y": labels}).items()})
    return graphs


def rare_labels(count=80):
    """One graph in eight is a hit, and all hits are among the larger half."""
    return [int(place >= count // 2 and place % 4 == 0) for place in range(count)]


def test_a_threshold_finds_more_of_a_rare_class_and_the_scores_follow_it(capsys):
    graphs = graphs_with(rare_labels())
    run = acgl.train(graphs, folds=2, **TREES)
    table = run.table("predictions")
    (threshold,) = set(run.record["targets"]["y"]["threshold"])
    assert threshold == pytest.approx(1 / (1 + 7**0.5))
    assert table["prediction"].to_list() == (table["probability_1"] > threshold).cast(int).to_list()
    recalls = [recall_score(part["label"], part["prediction"]) for part in table.sort("fold").partition_by("fold")]
    assert run.record["metrics"]["recall"] == pytest.approx(recalls)
    assert np.mean(recalls) > recall_score(table["label"], table["probability_1"] > 0.5)

    capsys.readouterr()
    new = acgl.predict(run, graphs, jobs=1)
    stated = float(capsys.readouterr().err.partition("above ")[2].split(".\n")[0])
    by_class = new.group_by("prediction").agg(least=pl.min("probability_1"), most=pl.max("probability_1"))
    assert by_class.filter(prediction=0)["most"][0] < stated + 1e-3 < by_class.filter(prediction=1)["least"][0] + 2e-3
    assert acgl.evaluate(run, graphs, jobs=1)["metrics"]["recall"] == recall_score(rare_labels(), new["prediction"])
    assert "threshold" not in acgl.train(graphs, folds=2, metric="accuracy", **TREES).record["targets"]["y"]


def test_test_labels_change_no_threshold_tuned_setting_or_prediction_of_their_fold():
    tested = list(range(0, 80, 5))
    Path("split.json").write_text(json.dumps([{"train": sorted({*range(80)} - {*tested}), "test": tested}]))
    outcomes, metrics = [], []
    for flip in (0, 1):
        labels = [label ^ (flip and place in tested[1:]) for place, label in enumerate(rare_labels())]
        graphs = graphs_with(labels)
        run = acgl.train(graphs, split="split.json", tune={"heads": [1, 2], "extras": ["none", "sum"]}, **TINY)
        new = acgl.predict(run, graphs, fold=0, jobs=1).select("prediction", "probability_1")
        saved = run.table("predictions").drop("label")
        outcomes.append((run.record["targets"]["y"]["threshold"], run.record["tuned"], saved.rows(), new.rows()))
        metrics.append(run.metric)
    assert outcomes[0] == outcomes[1] and metrics == ["roc_auc", "accuracy"]


def test_tuning_chooses_what_learns_and_then_trains_as_that_setting_would():
    graphs = graphs_with([float(place) for place in range(40)])
    options = TINY | {"epochs": 6, "folds": 2}
    Path("tune.toml").write_text("[tune]\nlearning-rate = [1e-9, 0.05]\n")
    run = acgl.train(graphs, config="tune.toml", **options)
    assert run.record["tuned"] == [{"learning_rate": 0.05}] * 2
    fixed = acgl.train(graphs, config="tune.toml", learning_rate=0.05, **options)
    assert "tuned" not in fixed.record and fixed.scores == run.scores


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tune": {"widht": [8]}}, "width"),
        ({"tune": {"seed": [1, 2]}}, "seed"),
        ({"tune": {"width": 8}}, "must be a list"),
        ({"tune": {"width": [8, 0]}}, "width must be between"),
        ({"tune": {"width": [8]}, "width": 4}, "one place"),
        ({"tune": {"encoder": ["gin", "trees"]}}, "trees"),
        ({"tune": {"width": range(1, 50), "layers": range(1, 50)}}, "combinations"),
        ({"tune": {"readout": ["sum", "avg"]}}, "avg"),
        ({"loss": "mae"}, "for quantities"),
        ({"readout": "torch.nn:Linear(3)"}, "Name each"),
        ({"readout": "torch.nn:Linear(bias=print())"}, "Name each"),
        ({"readout": "torch.nn:Linear(size=3)"}, "It takes: in_features"),
    ],
)
def test_choices_that_cannot_work_are_refused(options, message):
    with pytest.raises(acgl.AcglError, match=message):
        acgl.train(graphs_with([0, 1] * 10), jobs=1, **options)


def test_a_users_class_takes_its_own_arguments_and_they_can_be_tuned():
    Path("scaled_pool.py").write_text(
        "import torch\n\n\nclass Pool(torch.nn.Module):\n"
        "    def __init__(self, channels, copies):\n"
        "        super().__init__()\n"
        "        self.copies = copies\n"
        "        self.out_channels = channels * copies\n\n"
        "    def forward(self, h, batch):\n"
        "        return batch.segments.sum(h).repeat(1, self.copies)\n"
    )
    graphs = graphs_with([0, 1] * 6)
    widths = {f"scaled_pool:Pool(copies={copies})": 8 * copies for copies in (2, 3)}
    run = acgl.train(graphs, folds=2, extras="none", tune={"readout": list(widths)}, **TINY | {"epochs": 1})
    embedded = acgl.embed(run, graphs, allow_import=True, jobs=1)
    assert embedded.drop("graph_id", "error").width == widths[run.record["tuned"][0]["readout"]]


@pytest.mark.parametrize("model", [TREES, TINY | {"epochs": 40, "learning_rate": 0.03}], ids=["trees", "network"])
def test_loose_bounds_do_not_drag_the_model_down(model):
    sizes = np.arange(60.0)
    split = ["test" if place % 5 == 1 else "train" for place in range(60)]
    loose = [place % 2 == 0 and part == "train" for place, part in enumerate(split)]

    def error(sign):
        labels = [f"{sign}{size - 25}" if is_loose else str(size) for size, is_loose in zip(sizes, loose, strict=True)]
        return acgl.train(graphs_with(labels, part=split), target="y", split_column="part", **model).mean

    assert error(">") < error("") / 2


def test_a_label_with_no_weight_changes_nothing():
    def predictions(spoiled):
        labels = [spoiled if place % 4 == 0 else float(place) for place in range(24)]
        columns = {"trust": [place % 4 for place in range(24)], "part": ["train", "train", "test"] * 8}
        options = {"sample_weight": "trust", "split_column": "part", "with_trees": True}
        run = acgl.train(graphs_with(labels, **columns), target="y", **options, **TINY)
        return run.table("predictions")["prediction"].to_list()

    assert predictions(0.5) == predictions(-900.5)


def test_permutations_tell_a_real_signal_and_leave_the_run_as_it_was():
    graphs = graphs_with([0] * 12 + [1] * 12)
    run = acgl.train(graphs, folds=2, permutations=4, **TREES)
    assert run.summary()["p_value"] == 1 / 5 and len(set(run.record["permutations"]["scores"])) > 1
    assert run.scores == acgl.train(graphs, folds=2, **TREES).scores
    assert sorted(path.name for path in run.path.glob("*fold-*")) == ["fold-0", "fold-1"]


@pytest.mark.parametrize("labels_vary_within_groups", [True, False])
def test_labels_are_shuffled_within_groups_or_else_among_whole_groups(labels_vary_within_groups):
    sites = np.arange(36) // 3
    labels = (np.arange(36) % 3 <= sites % 2 if labels_vary_within_groups else sites % 2).astype(int)
    settings, reading = resolve({"group_column": "site", "target": "y", "folds": 3, "permutations": 5})
    plan = Dataset.read(graphs_with(labels.tolist(), site=sites.tolist()), reading, True, 1, None).plan(settings)
    shuffles = [plan.shuffle(number)[0].targets["y"].to_numpy() for number in plan.numbers[3:]]
    assert len({tuple(one) for one in [labels, *shuffles]}) == 6
    for shuffle in shuffles:
        totals, before = (np.bincount(sites, values).tolist() for values in (shuffle, labels))
        assert totals == before if labels_vary_within_groups else sorted(totals) == sorted(before)


@pytest.mark.parametrize("metric", ["accuracy", "rmse"])
def test_p_values_of_exchangeable_scores_are_not_small_too_often(metric):
    scores = np.random.default_rng(0).integers(6, size=20).tolist()
    found = [
        permutation_test(metric, score, scores[:at] + scores[at + 1 :])["p_value"] for at, score in enumerate(scores)
    ]
    assert all(np.mean(np.array(found) <= level) <= level for level in found)
    assert scores[np.argmin(found)] == (max if metric == "accuracy" else min)(scores)
