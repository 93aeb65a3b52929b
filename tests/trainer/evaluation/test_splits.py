import itertools
import json
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acgl import AcglError, Settings
from acgl.api.prepare import Dataset
from acgl.config.read_options import ReadOptions
from acgl.data.graphset import Fold
from acgl.data.read import read_graphs
from acgl.trainer.evaluation.scaffolds import grouped_by_scaffold
from acgl.trainer.evaluation.splits import make_folds, with_validation
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.inputs.duplicates import graph_hashes, twins_across

DEMO = read_graphs("demo")


def folds_of(graphs=DEMO, annotations=None, **settings):
    graphs = replace(graphs, annotations=pl.DataFrame(annotations))
    return make_folds(graphs, Task.infer(graphs), Settings(**settings))[0]


@given(st.integers(2, 10), st.integers(0, 99), st.booleans())
def test_folds_partition_the_graphs_and_keep_groups_or_class_shares(count, seed, with_groups):
    groups = np.random.default_rng(seed).integers(40, size=300) if with_groups else np.arange(300)
    folds = folds_of(
        annotations={"group": groups.astype(str)} if with_groups else None, folds=count, seed=seed, validation=0.2
    )
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(300))
    for fold in folds:
        parts = fold.train, fold.valid, fold.test
        assert sorted(np.concatenate(parts)) == list(range(300))
        assert sum(len(set(groups[part])) for part in parts) == len(set(groups))
        assert with_groups or np.ptp(DEMO.targets[fold.test].to_series().value_counts()["count"].to_numpy()) <= 1


def test_a_class_with_fewer_members_than_folds_runs_and_says_so(capsys):
    graphs = replace(DEMO, targets=pl.DataFrame({"y": ["rare"] * 2 + ["common"] * 298}))
    assert len(folds_of(graphs)) == 10
    assert "The class 'rare' has only 2 graphs" in capsys.readouterr().err


def test_graphs_without_a_label_are_in_no_fold():
    graphs = replace(DEMO, targets=pl.DataFrame({"y": [None, 0, 1] * 100}))
    assert all((np.concatenate([fold.train, fold.test]) % 3).all() for fold in folds_of(graphs))


def test_a_split_column_makes_one_split_or_names_the_folds():
    (fold,) = folds_of(annotations={"split": ["Train", " val", "TEST"] * 100})
    assert (fold.train[0], fold.valid[0], fold.test[0]) == (0, 1, 2)
    assert [fold.test[0] for fold in folds_of(annotations={"split": ["10", "2", "1"] * 100})] == [2, 1, 0]
    with pytest.raises(AcglError, match="found: tset, train"):
        folds_of(annotations={"split": ["train", "tset"] * 150})


def test_a_given_split_that_parts_a_group_is_refused():
    with pytest.raises(AcglError, match="one group on both sides"):
        folds_of(annotations={"split": ["train", "test"] * 150, "group": ["a", "b", "c"] * 100})


def test_a_scaffold_split_deals_the_largest_groups_first_and_of_equal_ones_the_last_seen():
    groups = ["a"] * 200 + ["b"] * 30 + ["c"] * 30 + [None] * 40
    (fold,) = folds_of(annotations={"group": groups}, split="scaffold")
    assert list(fold.train) == [*range(200), *range(230, 260), *range(290, 300)]
    assert (list(fold.valid), list(fold.test)) == ([*range(200, 230)], [*range(260, 290)])


def test_validation_may_take_the_room_that_training_leaves():
    (fold,) = folds_of(annotations={"group": ["a"] * 210 + ["b"] * 50 + ["c"] * 40}, split="scaffold")
    assert (len(fold.train), len(fold.valid), len(fold.test)) == (210, 50, 40)


def test_a_scaffold_split_takes_scaffolds_as_written_and_still_parts_no_copies():
    """The first molecule is there again last, as a salt whose ring is charged."""
    rings = [f"C1{'C' * size}C1" for size in range(1, 19)]
    written = ["C1CCNCC1", *rings, "C1CC[NH2+]CC1.[Cl-]"]
    annotations = pl.DataFrame({"smiles": ["C1CCNCC1", *rings, "C1CCNCC1"], "written_smiles": written})
    graphs = grouped_by_scaffold(replace(DEMO.take(np.arange(20)), annotations=annotations), None, 1, None)
    (fold,) = folds_of(graphs, graphs.annotations, split="scaffold")
    assert (list(fold.train), list(fold.valid), list(fold.test)) == ([*range(4, 19)], [2, 3], [0, 1, 19])


def scaffold_fold(path, **options):
    plan = Dataset.read(path, ReadOptions(**options), True, 1, None).plan(Settings(split="scaffold"))
    return plan.dataset.graphs, plan.folds[0]


def test_the_scaffold_split_of_bbbp_has_both_classes_in_every_part(dataset):
    graphs, fold = scaffold_fold(dataset("BBBP.csv"), target="p_np")
    for part, share in ((fold.train, 0.8), (fold.valid, 0.1), (fold.test, 0.1)):
        assert len(part) == pytest.approx(share * len(graphs), abs=10)
        assert 0.4 < graphs.targets["p_np"].gather(part).mean() < 0.9


def test_the_scaffold_split_of_molhiv_is_ogbs(dataset):
    graphs, fold = scaffold_fold(dataset("hiv.zip"))
    assert len(fold.test) <= 4113 and np.isin(graphs.rows[fold.test], graphs.official_split.test).sum() >= 4100


@pytest.mark.parametrize(("part", "name"), [("test", "test"), ("valid", "validation")])
def test_a_part_that_cannot_be_scored_is_refused(part, name):
    parts = np.array(["train", "valid", "test"] * 100)
    labels = np.where((parts == part) | (np.arange(300) % 2 == 0), "good", "bad")
    graphs = replace(DEMO, targets=pl.DataFrame({"y": labels}))
    with pytest.raises(AcglError, match=f"The {name} graphs .* cannot be scored: all 100 have the label 'good'"):
        folds_of(graphs, {"split": parts}, metric="roc_auc")


def test_folds_that_each_test_one_class_are_refused_only_where_the_metric_needs_two(capsys):
    graphs = replace(DEMO, targets=pl.DataFrame({"y": [0, 1] * 150}))
    patients = {"group": list("abcd") * 75}
    assert len(folds_of(graphs, patients, folds=4)) == 4
    with pytest.raises(AcglError, match=r"within each fold all have the same label.*--metric accuracy"):
        folds_of(graphs, patients, folds=4, metric="ap")
    folds_of(graphs, {"group": list("ab") * 150}, folds=2)
    assert "teach nothing" in capsys.readouterr().err


@given(st.floats(0.05, 0.5), st.integers(0, 99), st.booleans())
def test_validation_holds_out_the_share_asked_for_of_each_class(share, seed, with_groups):
    random = np.random.default_rng(seed)
    strata = random.choice(3, 600, p=[0.6, 0.3, 0.1])
    groups = random.integers(200, size=600) if with_groups else None
    fold = with_validation(Fold(np.arange(600), np.arange(0)), strata, groups, Settings(validation=share, seed=seed))
    assert len(fold.valid) == pytest.approx(600 * share, abs=6 if with_groups else 0.5)
    assert np.bincount(strata[fold.valid]) == pytest.approx(np.bincount(strata) * share, abs=6 if with_groups else 1)
    assert groups is None or not set(groups[fold.train]) & set(groups[fold.valid])


@pytest.mark.parametrize("groups", [None, np.arange(40) // 2])
def test_a_rare_class_is_both_trained_on_and_validated(groups):
    strata = np.isin(np.arange(40), [3, 17]).astype(np.int64)
    fold = with_validation(Fold(np.arange(40), np.arange(0)), strata, groups, Settings(validation=0.1))
    assert (strata[fold.train].sum(), strata[fold.valid].sum()) == (1, 1)


@given(st.integers(0, 99), st.booleans())
def test_copies_of_a_molecule_stay_on_one_side(seed, with_groups):
    random = np.random.default_rng(seed)
    ties = {"smiles": random.integers(1000, size=300).astype(str)}
    if with_groups:
        ties["group"] = (np.arange(300) // 2).astype(str)
    folds = folds_of(annotations=ties, folds=3, seed=seed, validation=0.3)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(300))
    for fold, names in itertools.product(folds, ties.values()):
        assert sum(len(set(names[part])) for part in (fold.train, fold.valid, fold.test)) == len(set(names))


def test_molecules_without_copies_get_the_folds_of_any_other_graphs():
    molecules = folds_of(annotations={"smiles": ["C" * size for size in range(1, 299)] + [None, None]})
    assert [list(fold.test) for fold in molecules] == [list(fold.test) for fold in folds_of()]


def test_copies_are_counted_and_those_that_disagree_are_named(capsys):
    labels = [0, 1, 1, 1, 0, None] + [0, 1] * 147
    smiles = ["CO", "CO", "CN", "CN", "CF", "CF"] + ["C" * size for size in range(1, 295)]
    graphs = replace(DEMO, targets=pl.DataFrame({"y": labels}), graph_ids=pl.Series([f"m{n}" for n in range(300)]))
    folds_of(graphs, {"smiles": smiles})
    notes = capsys.readouterr().err
    assert "6 graphs are copies of 3 molecules" in notes and "1 molecule have conflicting labels (ids m0, m1)" in notes


def test_the_split_that_comes_with_the_data_yields_to_any_that_is_asked_for():
    graphs = replace(DEMO, official_split=Fold(np.arange(200), np.arange(200, 300)))
    assert len(folds_of(graphs)) == len(folds_of(graphs, {"smiles": ["C", "N"] * 150})) == 1
    assert len(folds_of(graphs, folds=3)) == 3
    assert len(folds_of(graphs, {"group": np.arange(300).astype(str)})) == 10


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"train": [0, 1', "not valid JSON"),
        ("[]", "list of folds"),
        ('[{"train": [0], "val": [1], "test": [2]}]', "found keys train, val, test"),
        ('[{"train": [0, 300], "test": [2]}]', "train holds 300, not a whole number from 0 to 299"),
        ('[{"train": [0, 1.5], "test": [2]}]', "train holds 1.5"),
        ('[{"train": [0, NaN], "test": [2]}]', "train holds nan"),
        ('[{"train": [0, -1], "test": [2]}]', "train holds -1"),
        ('[{"train": [0, true], "test": [2]}]', "train holds True"),
        ('[{"train": [0, 2], "test": [2]}]', "graph 2 is in train and again in test"),
        ('[{"train": [0, 2], "test": []}]', "has no test graph"),
    ],
)
def test_a_bad_split_file_names_its_fault(content, message):
    Path("split.json").write_text(content)
    with pytest.raises(AcglError, match=message):
        folds_of(split="split.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_validation_graphs_come_out_of_a_split_files_training_graphs(encoding):
    Path("split.json").write_text(json.dumps([{"train": [*range(100)], "test": [*range(200, 230)]}]), encoding)
    (fold,) = folds_of(split="split.json", validation=0.1)
    assert len(fold.valid) == 10 and sorted([*fold.train, *fold.valid]) == [*range(100)]
    assert list(fold.test) == [*range(200, 230)]


def test_positions_may_be_written_with_a_decimal_point():
    Path("split.json").write_text('[{"train": [0.0, 1.0, 2.0], "test": [3.0]}]')
    (fold,) = folds_of(split="split.json")
    assert (fold.train.tolist(), fold.test.tolist()) == ([0, 1, 2], [3])


def test_identical_graphs_are_found_whatever_their_node_order():
    """A ring of six and two triangles look alike to colour refinement, but not to closeness."""
    ring, triangles = nx.cycle_graph(6), nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))
    renumbered = nx.Graph([(0, 3), (3, 1), (1, 5), (5, 2), (2, 4), (4, 0)])
    networks = [ring, renumbered, triangles, ring.copy()]
    for network in networks:
        nx.set_node_attributes(network, "C", "element")
    networks[3].nodes[0]["element"] = "N"
    closeness = np.array([[value] for each in networks for value in nx.closeness_centrality(each).values()])
    assert twins_across(graph_hashes(read_graphs(networks), closeness), [Fold(np.array([0]), np.array([1, 2, 3]))]) == 1
