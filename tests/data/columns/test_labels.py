"""A target is read right or refused by cell. It is never swapped for another column or another kind of task."""

import numpy as np
import polars as pl
import pytest

from acgl.config.read_options import ReadOptions
from acgl.data.read import Purpose, read_graphs
from acgl.errors import AcglError
from tests.data.samples import lines, write

VALUES = [round(1.37 * number % 9 + 0.1, 2) for number in range(30)]
PLATES = [str(number % 3) for number in range(30)]


def read(options=None, **columns):
    size = len(next(iter(columns.values())))
    frame = pl.DataFrame({"edge_index": [[[0], [1]]] * size} | columns)
    return read_graphs(frame, ReadOptions(**options or {}), purpose=Purpose.TRAIN)


@pytest.mark.parametrize("spelling", ["{} nM", "{}%", "${}", "{} µg/mL", "{} °C", "{}€"])
def test_a_unit_on_every_cell_is_read(spelling):
    assert read(dose=[*map(spelling.format, VALUES), "NA"]).targets["dose"].to_list() == [*VALUES, None]


@pytest.mark.parametrize("spelling", ["({})", "{} ± 0.1", "{} uM", "{}*"])
@pytest.mark.parametrize("every", [2, 10])
@pytest.mark.parametrize("others", [{}, {"plate": PLATES}])
def test_decorated_numbers_are_refused_by_cell(spelling, every, others):
    cells = [str(value) if place % every == 0 else spelling.format(value) for place, value in enumerate(VALUES)]
    with pytest.raises(AcglError, match="row 1: 'ic50' holds") as error:
        read(ic50=cells, **others)
    assert cells[1] in str(error.value)


def test_bands_and_stages_are_classes():
    for classes in (["<18", "18-65", ">65"], ["1a", "1b", "2a"], ["<=50K", ">50K"], ["10 mg", "20 mg", "40 mg"]):
        assert read(group=classes * 5).targets["group"].to_list() == classes * 5


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["TRUE", "True", "TRUE", "false", "NA"], ["TRUE", "TRUE", "TRUE", "false", None]),
        (["ill", "Ill ", "ill", "very  well", "#N/A"], ["ill", "ill", "ill", "very well", None]),
        (["y", "Y", "Y", "N"], ["Y", "Y", "Y", "N"]),
        (["EU", "NA", "AS"], ["EU", "NA", "AS"]),
        (["none", "mild", "-", "+"], ["none", "mild", "-", "+"]),
    ],
)
def test_a_class_has_one_spelling_and_a_missing_label_is_no_class(cells, labels):
    assert read(y=cells).targets["y"].to_list() == labels


def test_short_codes_that_differ_in_case_need_a_decision():
    with pytest.raises(AcglError, match=r"'Aa'.*--categorical"):
        read(y=["AA", "AA", "Aa", "BB"])
    assert read({"categorical": "y"}, y=["AA", "Aa", "aa"]).targets["y"].n_unique() == 3


@pytest.mark.parametrize(
    "columns",
    [
        {"label": [f"Net {letter}" for letter in "ABCDEF"]},
        {"registry": np.random.default_rng(0).choice(90_000, 25, replace=False).tolist()},
        {"label": [None] * 30, "plate": PLATES},
    ],
)
def test_names_ids_and_blanks_are_no_labels(columns):
    with pytest.raises(AcglError, match="no labels to learn from"):
        read(**columns)


def test_whole_numbers_that_never_repeat_leave_the_choice_open():
    with pytest.raises(AcglError, match="could be the target: 'nm', 'plate'"):
        read(nm=[int(value * 1000) for value in VALUES], plate=PLATES)


@pytest.mark.parametrize("name", ["label", "outcome"])
def test_one_slip_in_a_repeated_label_is_forgiven_or_named(tmp_path, name):
    def edges(slip):
        rows = [[g, n, n + 1, ["ill", "well"][g % 2], "AB"[g // 3]] for g in range(6) for n in range(4)]
        rows[2][3] = slip
        return write(tmp_path / "edges.csv", lines([("graph_id", "source", "target", name, "site"), *rows]))

    options = ReadOptions(target=() if name == "label" else name)
    graphs = read_graphs(edges("ILL"), options, purpose=Purpose.TRAIN)
    assert (graphs.targets.to_dict(as_series=False), graphs.edge_features.width) == ({name: ["ill", "well"] * 3}, 0)
    with pytest.raises(AcglError, match=r"line 4: .* from 'ill' to 'il'"):
        read_graphs(edges("il"), purpose=Purpose.TRAIN)


@pytest.mark.parametrize(
    "columns",
    [
        {"part": ["Train", "test", "train", "VAL"]},
        {"train_mask": [1, 0, 1, 0], "val_mask": ["False", "False", "False", "True"], "test_mask": [0, 1, 0, 0]},
    ],
)
def test_a_column_of_train_valid_and_test_is_the_split(columns):
    graphs = read(active=[0, 1, 1, 0], **columns)
    split = graphs.official_split
    assert (split.train.tolist(), split.valid.tolist(), split.test.tolist()) == ([0, 2], [3], [1])
    assert graphs.targets.columns == ["active"]
