import polars as pl
import pytest

from acgl.config.read_options import ReadOptions
from acgl.data.read import Purpose, read_graphs
from acgl.errors import AcglError
from tests.data.samples import tables_folder, write


def read(need_targets=True, options=None, **columns):
    size = len(next(iter(columns.values())))
    frame = pl.DataFrame({"edge_index": [[[0], [1]]] * size} | columns)
    return read_graphs(frame, ReadOptions(**options or {}), purpose=Purpose.TRAIN if need_targets else Purpose.DESCRIBE)


def test_several_candidates_are_listed_and_none_becomes_a_feature():
    columns = {"mass": [1.5, 2.5], "logp": [0.1, 0.2], "assay_id": [1, 2]}
    with pytest.raises(AcglError, match=r"could be the target: 'mass', 'logp'\. .*--target"):
        read(**columns)
    graphs = read(False, **columns)
    assert graphs.targets.width == graphs.graph_features.width == 0


@pytest.mark.parametrize(
    "columns",
    [
        {"Compound ID": [5, 9]},
        {"sampleId": [5, 9]},
        {"name": ["a", "b"]},
        {"num": [5, 9]},
        {"entry": list(range(1, 13))},
        {"remark": list("abcdefghijkl")},
    ],
)
def test_an_id_is_never_guessed_to_be_the_target(columns):
    with pytest.raises(AcglError, match=r"no labels to learn from.*--target"):
        read(**columns)


def test_an_id_is_never_guessed_to_be_a_feature(tmp_path):
    text = ",edge_id,source,target,type_id,refractive_index\n0,e0,a,b,4,1.5\n1,e1,b,c,5,1.3\n"
    path = write(tmp_path / "edges.csv", text)
    assert read_graphs(path).edge_features.columns == ["refractive_index"]
    assert read_graphs(path, ReadOptions(categorical="type_id")).edge_features.columns == [
        "type_id",
        "refractive_index",
    ]


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ("NR-*", ["NR-AR", "NR-ER"]),
        ("*", ["NR-AR", "NR-ER", "logS [M]"]),
        (["logS [M]", "nr-er"], ["logS [M]", "NR-ER"]),
        ("colour", ["colour"]),
    ],
)
def test_targets_are_named_or_matched(patterns, expected):
    columns = {"NR-AR": [0, 1], "NR-ER": [1, None], "logS [M]": [0.5, 1.0], "colour": ["r", "g"], "batch_id": [3, 4]}
    assert read(options={"target": patterns}, **columns).targets.columns == expected


def test_columns_of_zeros_and_ones_are_tasks():
    graphs = read(a=["0", "1", None], b=[None, "1.0", "1.0"], split=["train", "test", "test"])
    assert graphs.targets.rows() == [(0, None), (1, 1), (None, 1)]
    assert "all 2 columns" in graphs.notes[0]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["-1", "1", "NA"], pl.Series([-1, 1, None])),
        (["1.0", "2.0", None], pl.Series([1, 2, None])),
        (["1", "2.5", "nan"], pl.Series([1, 2.5, None], dtype=pl.Float64)),
        (["01", "1", "2"], pl.Series(["01", "1", "2"])),
        (["=1+1", "<b>x</b>", None], pl.Series(["=1+1", "<b>x</b>", None])),
        ([True, False, None], pl.Series(["true", "false", None])),
    ],
)
def test_labels_keep_their_kind(cells, labels):
    assert read(y=cells).targets["y"].equals(labels, check_dtypes=True)


def test_text_among_numeric_labels_is_refused_unless_they_are_categories():
    with pytest.raises(AcglError, match=r"row 2: 'y' holds '10\+' among numbers"):
        read(y=["1", "2", "10+"])
    assert read(options={"categorical": "y"}, y=["1", "2", ">10"]).targets["y"].to_list() == ["1", "2", ">10"]


def test_a_feature_pattern_takes_neither_targets_nor_ids_nor_annotations():
    options = {"feature": "*", "target": "out", "categorical": "site", "group_column": "lab", "split_column": "part"}
    graphs = read(options=options, out=[0, 1], age=[30, 40], site=[1, 2], run_id=[1, 2], lab=[7, 8], part=["a", "b"])
    assert graphs.graph_features.schema == {"age": pl.Float64, "site": pl.Int64}
    assert graphs.annotations.to_dict(as_series=False) == {"group": ["7", "8"], "split": ["a", "b"]}


def test_a_column_cannot_be_target_and_feature():
    with pytest.raises(AcglError, match="both --target and --feature"):
        read(options={"target": "y", "feature": "y"}, y=[0, 1])


def test_an_absent_name_is_only_noted_when_not_training(tmp_path):
    folder = tables_folder(tmp_path, edges="source,target\na,b\n")
    assert "--ignore 'gone' applies to no column" in read_graphs(folder, ReadOptions(ignore="gone")).notes[-1]
