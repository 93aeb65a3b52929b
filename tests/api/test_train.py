import itertools
import json
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
import torch
from sklearn.metrics import roc_auc_score

import acgl
from acgl.data.read import read_graphs
from tests.api.conftest import QUICK, WIDE, networks


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def weights(run):
    return [path.read_bytes() for path in sorted(run.path.glob("fold-*/weights.safetensors"))]


def test_the_demo_is_learned_and_its_run_holds_only_plain_formats(demo_run):
    assert demo_run.mean > 0.95 and demo_run.record["baseline"] == pytest.approx(1 / 3, abs=0.01)
    assert {path.suffix for path in contents(demo_run.path)} == {".json", ".parquet", ".safetensors"}
    predictions = demo_run.table("predictions")
    assert predictions["row"].to_list() == list(range(300))
    by_fold = predictions.group_by("fold").agg((pl.col("label") == pl.col("prediction")).mean()).sort("fold")
    assert by_fold["label"].to_list() == pytest.approx(demo_run.scores)
    assert demo_run.table("curves").height == 3 * 30


def test_only_a_brief_run_stays_in_one_process(monkeypatch):
    def count_workers(work, devices):
        raise acgl.AcglError(f"{len(devices)} workers")

    monkeypatch.setattr("acgl.api.running.usable_cores", lambda jobs: 4)
    monkeypatch.setattr("acgl.api.running.run_folds", count_workers)
    for epochs, workers in [(1, 1), (100, 4)]:
        with pytest.raises(acgl.AcglError, match=f"{workers} workers"):
            acgl.train("demo", epochs=epochs, device="cpu")


def test_the_seed_alone_decides_the_result(monkeypatch, muon_steps):
    monkeypatch.setattr("acgl.trainer.training.run_folds._WORKER_START_COST", 0)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first, parallel, other = (acgl.train("demo", dropout=0.2, **WIDE | each) for each in ({}, {"jobs": 2}, {"seed": 1}))
    assert weights(first) == weights(parallel) != weights(other)
    assert first.scores == parallel.scores and muon_steps
    assert len({first.path, parallel.path, other.path}) == 3
    assert torch.equal(state, torch.get_rng_state()) and threads == torch.get_num_threads()


def test_test_graphs_choose_nothing(muon_steps):
    """Other test graphs, with other labels, features and sizes, leave the whole model the same."""
    Path("split.json").write_text(json.dumps([{"train": [*range(20)], "test": [20, 21, 22, 23]}]))
    changed = networks()[:20] + [nx.complete_graph(40) for _ in range(4)]
    for graph in changed[20:]:
        graph.graph["y"] = "ring"
        for node in graph:
            graph.nodes[node].update(kind="new", weight=1e6)
    options = WIDE | {"folds": None, "split": "split.json", "validation": 0.2, "epochs": 4, "readout": "janossy-mlp"}
    first, second = (acgl.train(graphs, **options) for graphs in (networks(), changed))
    assert weights(first) == weights(second) and muon_steps
    assert (first.path / "fold-0/model.json").read_text() == (second.path / "fold-0/model.json").read_text()


def test_shuffled_labels_are_not_predicted():
    graphs = read_graphs("demo")
    run = acgl.train(replace(graphs, targets=graphs.targets.sample(fraction=1, shuffle=True, seed=0)), folds=3, jobs=1)
    assert run.mean < 1 / 3 + 3 * np.sqrt(2 / 9 / 300)


def test_the_best_validation_epoch_is_kept_and_patience_stops_the_run():
    graphs = read_graphs("demo")
    noisy = replace(graphs, targets=graphs.targets.sample(fraction=1, shuffle=True, seed=0))
    run = acgl.train(noisy, **QUICK | {"epochs": 40, "validation": 0.25, "patience": 3, "schedule": "constant"})
    curve, valid = run.table("curves").filter(fold=0), np.array(run.folds()[0]["valid"])
    chosen = run.record["chosen_epoch"][0]
    assert curve.height == chosen + 3
    correct = acgl.predict(run, noisy.take(valid), fold=0)["prediction"] == noisy.targets[valid].to_series()
    assert correct.mean() == pytest.approx(curve["valid_score"].max())


def test_unreadable_molecules_are_listed_and_positions_still_count_them(molecules, molecule_run, capsys):
    assert molecule_run.table("rejected")["row"].to_list() == [3, 20]
    Path("split.json").write_text(json.dumps([{"train": [*range(30)], "test": [30, 31, 37]}]))
    run = acgl.train(molecules, target="active", split="split.json", **QUICK | {"folds": None})
    assert run.table("predictions")["graph_id"].to_list() == ["m30", "m31", "m37"]
    assert "lists the 2 rows left out" in capsys.readouterr().err


def test_roc_auc_comes_from_probabilities(molecules):
    run = acgl.train(molecules, target="active", **QUICK)
    own = run.table("predictions").filter(fold=1)
    assert run.metric == "roc_auc"
    assert run.scores[1] == pytest.approx(roc_auc_score(own["label"], own["probability_1"]))


def test_regression_predicts_in_the_labels_units_and_beats_the_mean(molecules):
    run = acgl.train(molecules, target="size", **QUICK | {"epochs": 60})
    assert run.metric == "rmse" and run.mean < run.record["baseline"] == pytest.approx(0.9, abs=0.15)


def test_scaffolds_stay_on_one_side(molecules):
    run = acgl.train(molecules, target="active", split="scaffold", **QUICK | {"folds": 3})
    rings = pl.read_csv(molecules)["smiles"].str.extract(r"([cC]1.*)")
    assert all(not set(rings[fold["train"]]) & set(rings[fold["test"]]) for fold in run.folds())


def test_blank_labels_are_masked_and_a_one_class_target_is_named(molecules, capsys):
    table = pl.read_csv(molecules).drop("size").with_row_index()
    sparse = pl.when(pl.col("index") % 3 > 0).then((pl.col("index") == 1).cast(pl.Int64))
    run = acgl.train(table.with_columns(rare=sparse, never=0).drop("index"), **QUICK)
    by_target = run.record["target_scores"]
    fold = by_target["rare"].index(None)
    assert run.scores[fold] == by_target["active"][fold]
    notes = capsys.readouterr().err
    assert f"undefined for 'rare' in fold {fold}" in notes and "one class or none: 'never'" in notes
    assert {"rare_prediction", "active_probability_1"} <= set(run.table("predictions").columns)


def test_graphs_on_both_sides_of_a_split_are_counted():
    Path("split.json").write_text(json.dumps({"train": [*range(8)], "test": [*range(8, 13)]}))
    run = acgl.train(networks(10) + networks(3), split="split.json", **QUICK | {"folds": None})
    assert run.record["twins"] == 3


@pytest.mark.parametrize("labels", [(-1, 1), (1, 2), ("no", "yes")])
def test_tiny_graphs_in_batches_of_one_train_and_keep_their_labels(labels):
    graphs = [
        nx.empty_graph(1),
        nx.empty_graph(3),
        nx.empty_graph(1),
        nx.complete_graph(4),
        nx.empty_graph(1),
        nx.path_graph(2),
    ]
    for number, graph in enumerate(graphs):
        graph.graph["y"] = labels[number % 2]
    predictions = acgl.train(graphs, batch_size=2, **QUICK).table("predictions")
    assert predictions.height == 6 and set(predictions["prediction"]) <= set(labels)
    assert predictions[f"probability_{labels[0]}"].is_finite().all()


def test_a_run_is_replaced_only_when_asked_and_only_by_a_finished_one():
    acgl.train("demo", out="run", **QUICK | {"folds": 3})
    before = contents("run")
    with pytest.raises(acgl.AcglError, match="already holds a run"):
        acgl.train("demo", out="run", **QUICK)
    with pytest.raises(acgl.AcglError, match="diverged"):
        acgl.train("demo", out="run", overwrite=True, learning_rate=10, weight_decay=10, **QUICK | {"epochs": 30})
    assert contents("run") == before and not list(Path().rglob(".*"))
    Path("run/notes.txt").write_text("mine")
    assert acgl.train("demo", out="run", overwrite=True, **QUICK).path == Path("run")
    assert not Path("run/fold-2").exists() and Path("run/notes.txt").read_text() == "mine"


def test_an_empty_current_folder_is_filled_in_place(monkeypatch):
    Path("here").mkdir()
    monkeypatch.chdir("here")
    assert acgl.train("demo", out=".", **QUICK).mean == acgl.Run.open(Path.cwd()).mean


def test_options_win_over_the_config_file_and_that_over_the_preset():
    Path("settings.toml").write_text('preset = "paper"\nwidth = 8\nbatch-size = 64\nepochs = 9\n')
    settings = acgl.train("demo", config="settings.toml", epochs=1, folds=2, jobs=1).record["settings"]
    assert [settings[key] for key in ("dropout", "extras", "width", "batch_size", "epochs")] == [0.5, [], 8, 64, 1]


@pytest.mark.parametrize("method", ["infograph", "graphcl"])
def test_clustering_never_looks_at_labels(method):
    graphs, options = read_graphs("demo"), {"method": method, "epochs": 2, "width": 16, "jobs": 1}
    scored = acgl.cluster(graphs, **options)
    blind = acgl.cluster(replace(graphs, targets=pl.DataFrame()), clusters=3, **options)
    assert scored.table("clusters").equals(blind.table("clusters"))
    classes = np.unique(graphs.targets.to_series().to_numpy(), return_inverse=True)[1]
    clusters = scored.table("clusters")["cluster"].to_numpy()
    best_match = max(np.mean(np.take(names, clusters) == classes) for names in itertools.permutations(range(3)))
    assert best_match > 0.55  # random clusters match about 0.37
    assert scored.summary()["accuracy"] == pytest.approx(best_match) and blind.summary()["nmi"] is None
    saved = scored.table("embeddings").select(pl.selectors.starts_with("embedding"))
    np.testing.assert_allclose(acgl.embed(blind, graphs).select(saved.columns), saved, atol=1e-5)
    with pytest.raises(acgl.AcglError, match="trained without labels"):
        acgl.predict(blind, graphs)


def test_real_benchmarks_train_on_their_own_splits(dataset):
    assert acgl.train(dataset("MUTAG.zip"), split=dataset("folds/MUTAG.json"), jobs=1).mean > 0.8
    run = acgl.train(dataset("hiv.zip"), epochs=1, width=16, layers=1, jobs=1)
    assert (run.metric, run.record["test_sizes"], run.record["split"]) == ("roc_auc", [4113], "official split")
    assert run.mean > 0.55


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_auto_trains_on_cuda_and_the_model_predicts_alike_on_the_cpu():
    run = acgl.train("demo", folds=2)
    assert run.record["device"] == "cuda" and run.mean > 0.9
    on_gpu, on_cpu = (acgl.predict(run, "demo", device=device)["probability_ring"] for device in ("cuda", "cpu"))
    np.testing.assert_allclose(on_gpu, on_cpu, atol=5e-3)


def test_rounding_in_a_statistic_that_all_graphs_share_does_not_reach_the_model():
    # All have 11 nodes, so each one's mean PageRank is 1/11 but for the last bit.
    graphs = [nx.gnp_random_graph(11, 0.4, seed=seed) for seed in range(24)]
    renumbered = [nx.empty_graph(11) for _ in graphs]
    for graph, copy in zip(graphs, renumbered, strict=True):
        graph.graph["y"] = graph.number_of_edges() + 0.5
        copy.add_edges_from((10 - one, 10 - other) for one, other in graph.edges)
    run = acgl.train(graphs, **QUICK)
    first, second = (acgl.predict(run, data, jobs=1)["prediction"] for data in (graphs, renumbered))
    assert np.allclose(first, second, atol=1e-3)
