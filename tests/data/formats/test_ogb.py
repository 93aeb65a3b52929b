from dataclasses import replace

import pytest

from acgl.data.parsing import input_files as members
from acgl.data.read import Purpose, read_graphs
from acgl.errors import AcglError
from tests.data.samples import ogb_folder

SPLIT = {"split/scaffold/train": [2], "split/scaffold/valid": [0], "split/scaffold/test": [1]}


def test_features_are_categories_and_the_split_is_kept(tmp_path):
    files = {"raw/node-feat": [(node, 0) for node in range(6)], "raw/edge-feat": [3, 4, 5], **SPLIT}
    graphs = read_graphs(ogb_folder(tmp_path, **files))
    assert graphs.node_features["node_feat_0"].to_list() == [0, 1, 2, 3, 4, 5]
    assert graphs.edge_features["edge_feat"].dtype.is_integer()
    assert graphs.node_ids.to_list() == [0, 1, 2, 0, 1, 0]
    split = graphs.official_split
    assert (split.train.tolist(), split.valid.tolist(), split.test.tolist()) == ([2], [0], [1])


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("1.0,\n,\n0.0,1.0\n", [(1, None), (None, None), (0, 1)]),
        ("\n1\n\n", [(None,), (1,), (None,)]),
        ('1\n""\nnan\n\n\n', [(1,), (None,), (None,)]),
    ],
)
def test_a_blank_label_is_missing(tmp_path, text, labels):
    assert read_graphs(ogb_folder(tmp_path, **{"raw/graph-label": text})).targets.rows() == labels


@pytest.mark.parametrize(
    ("folder", "labels", "expected"),
    [
        ("bace", [0, 1, 1], ("classification", "roc_auc")),
        ("pcba", [0, 1, 1], ("classification", "ap")),
        ("ogbg_molmuv", [0, 1, 1], ("classification", "ap")),
        ("esol", [0.5, 1, 1], ("regression", "rmse")),
        ("other", [0, 1, 2], ("classification", None)),
    ],
)
def test_the_metric_is_the_official_one(tmp_path, folder, labels, expected):
    graphs = read_graphs(ogb_folder(tmp_path / folder, **{"raw/graph-label": labels}))
    assert (graphs.task, graphs.metric) == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"raw/edge": [(0, 1), (1, 2), (0, 2)]}, r"edge.csv.gz, line 3: .* out of range"),
        ({"raw/edge": [(0, 1)]}, r"edge.csv.gz: the file has 1 line .* 3 edges"),
        ({"raw/edge": None}, r"needs edge.csv.gz"),
        ({"raw/num-node-list": [3, 2, 10**12]}, r"num-node-list.csv.gz, line 3: .* out of range"),
        ({"raw/num-edge-list": [2, 1]}, r"num-edge-list.csv.gz: .* 3 graphs"),
        ({"raw/graph-label": [0, 1, 1, 0]}, r"graph-label.csv.gz, line 4: .* 3 graphs"),
        ({"raw/node-feat": [1]}, r"node-feat.csv.gz: .* 6 nodes"),
        (SPLIT | {"split/scaffold/test": [1, 3]}, r"test.csv.gz, line 2: .* out of range"),
        (SPLIT | {"split/scaffold/test": [2]}, r"test.csv.gz, line 1: .* another part"),
        (SPLIT | {"split/scaffold/test": None}, r"needs test.csv.gz"),
    ],
)
def test_an_inconsistent_set_is_refused_by_file_line_and_cause(tmp_path, files, message):
    with pytest.raises(AcglError, match=message):
        read_graphs(ogb_folder(tmp_path, **files))


def test_a_truncated_or_oversized_gzip_file_is_refused(tmp_path, monkeypatch):
    edges = ogb_folder(tmp_path) / "raw" / "edge.csv.gz"
    edges.write_bytes(edges.read_bytes()[:-6])
    with pytest.raises(AcglError, match=r"edge.csv.gz: it is damaged or cut short"):
        read_graphs(tmp_path)
    monkeypatch.setattr(members, "FREE_EXPANDED_BYTES", 3)
    monkeypatch.setattr(members, "MAX_EXPANSION", 0)
    with pytest.raises(AcglError, match="expands to more than"):
        read_graphs(tmp_path)


def test_molhiv_has_its_published_sizes_and_the_features_that_its_smiles_give(dataset):
    graphs = read_graphs(dataset("hiv.zip"), purpose=Purpose.TRAIN)
    assert (len(graphs), graphs.structure.num_nodes, len(graphs.structure.edges)) == (41127, 1049163, 1129688)
    assert graphs.targets["HIV_active"].sum() == 1443
    assert (len(graphs.official_split.train), graphs.metric) == (32901, "roc_auc")

    sample = graphs.take(graphs.rows[5000:5300])
    parsed = read_graphs(
        sample.annotations["smiles"], None, Purpose.FEATURES, known=replace(sample.schema, as_listed=True)
    )
    for ours, theirs in [(parsed.node_features, sample.node_features), (parsed.edge_features, sample.edge_features)]:
        assert ours.columns == theirs.columns
        # RDKit's perception of a few atoms has changed since the benchmark was made.
        assert (ours.to_numpy() == theirs.to_numpy()).mean(axis=0).min() > 0.99


def test_a_model_trained_on_ogbs_files_reads_smiles(tmp_path):
    atoms = read_graphs(["CCO", "CN", "C"]).node_features.rows()
    trained = read_graphs(ogb_folder(tmp_path, **{"raw/node-feat": atoms}))
    spellings = [read_graphs([text], None, Purpose.FEATURES, known=trained.schema) for text in ("OCC", "CCO")]
    assert spellings[0].node_features.rows() == spellings[1].node_features.rows() == atoms[:3]
