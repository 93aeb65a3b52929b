import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from acgl.config.read_options import ReadOptions
from acgl.data.read import Purpose, read_graphs
from acgl.errors import AcglError
from tests.data.samples import write, zipped

NAMES = ["L Amyg", "R-Amyg", "Insula, left", "V1", "4th"]


def matrices(count=3, size=5, symmetric=True):
    values = np.random.default_rng(0).integers(-40, 90, (count, size, size)) / 16
    values[:, 0, 2] = values[:, 2, 0] = 0
    return (values + values.transpose(0, 2, 1) if symmetric else values) * (1 - np.eye(size))


def dense(graphs):
    structure = graphs.structure
    found = []
    for graph, size in enumerate(structure.node_counts):
        edges = slice(*structure.edge_offsets[graph : graph + 2])
        values = np.zeros((size, size))
        values[tuple(structure.edges[edges].T)] = 1 if structure.weights is None else structure.weights[edges]
        found.append(values if structure.directed else values + values.T)
    return np.array(found)


def text(values, separator=",", top=None, side=None, diagonal="1", decimal="."):
    rows = [
        [diagonal if i == j else str(x).replace(".", decimal) for j, x in enumerate(row)]
        for i, row in enumerate(values)
    ]
    rows = [[name, *row] for name, row in zip(side, rows, strict=True)] if side else rows
    return "".join(separator.join(row) + "\n" for row in ([top, *rows] if top else rows))


QUOTED = [f'"{name}"' for name in NAMES]
LAYOUTS = {
    "bare": ({}, None),
    "spaces and decimal commas": ({"separator": "  ", "decimal": ","}, None),
    "semicolons": ({"separator": ";", "decimal": ",", "diagonal": "Inf", "top": ["", *NAMES], "side": NAMES}, NAMES),
    "empty diagonal": ({"diagonal": ""}, None),
    "header": ({"separator": "\t", "top": NAMES, "diagonal": "NaN"}, NAMES),
    "first column": ({"side": QUOTED}, NAMES),
    "named corner": ({"top": ["name", *QUOTED], "side": QUOTED, "diagonal": "NA"}, NAMES),
    "pandas": ({"top": ["", *"01234"], "side": [*"01234"], "diagonal": ""}, None),
    "pandas without index": ({"top": [*"01234"]}, None),
    "pandas with a numbered index": ({"top": ["", *QUOTED], "side": [*"01234"]}, NAMES),
    "write.csv": ({"top": ['""', *(f'"V{n}"' for n in "12345")], "side": [f'"{n}"' for n in "12345"]}, None),
    "write.table": (
        {"separator": " ", "top": ["L.Amyg", "R.Amyg", "Insula..left", "V1", "X4th"], "side": QUOTED},
        NAMES,
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("symmetric", [True, False])
def test_text_matrices_read_alike_however_they_are_laid_out(tmp_path, layout, symmetric):
    options, names = LAYOUTS[layout]
    expected = matrices(symmetric=symmetric)
    for number, values in enumerate(expected):
        write(tmp_path / f"m{number}.txt", text(values, **options))
    graphs = read_graphs(tmp_path)
    assert graphs.structure.directed != symmetric
    assert np.array_equal(dense(graphs), expected)
    assert graphs.node_ids.to_list() == (names or [*range(5)]) * 3
    assert np.array_equal(dense(read_graphs(tmp_path / "m1.txt")), expected[1:2])


WRITERS = {
    ".txt": lambda path, values: np.savetxt(path, values, "%16.7e", ""),
    ".npy": np.save,
    ".mat": lambda path, values: savemat(path, {"fc": values, "tr": 2.0, "series": np.ones((9, 5))}),
    ".sparse.mat": lambda path, values: savemat(path, {"A": sparse.csc_array(values)}),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_zip_of_matrices_takes_its_labels_from_the_table(tmp_path, suffix):
    folder = write(tmp_path / "set" / "participants.tsv", "participant_id\tdx\nsub-2\tb\nsub-0\ta\nsub-1\ta\n").parent
    for number, values in enumerate(matrices()):
        WRITERS[suffix](folder / f"sub-{number}_fc{suffix}", values)
    graphs = read_graphs(zipped(folder, tmp_path / "set.zip", "set/"), purpose=Purpose.TRAIN)
    assert np.array_equal(dense(graphs), matrices()[[2, 0, 1]])
    assert (graphs.graph_ids.to_list(), graphs.targets["dx"].to_list()) == (["sub-2", "sub-0", "sub-1"], [*"baa"])


def test_stacks_and_lists_of_matrices_give_the_same_graphs(tmp_path):
    expected = matrices()
    expected[2, 0, 1] += 1
    np.save(tmp_path / "all.npy", expected)
    savemat(tmp_path / "all.mat", {"all": expected.transpose(1, 2, 0)})
    mixed = [sparse.csc_matrix(expected[0]), expected[1].astype(np.float32), sparse.lil_array(expected[2])]
    for source in (expected, mixed, tmp_path / "all.npy", tmp_path / "all.mat"):
        graphs = read_graphs(source)
        assert graphs.structure.directed
        assert np.array_equal(dense(graphs), expected)


def test_symmetric_matrices_give_both_directions_to_a_directed_reading():
    asked = read_graphs(matrices(), ReadOptions(directed=True))
    known = read_graphs(matrices(), purpose=Purpose.FEATURES, known=asked.schema)
    for graphs in (asked, known):
        assert graphs.structure.directed
        assert np.array_equal(dense(graphs), matrices())


def test_rounding_leaves_a_matrix_symmetric():
    assert not read_graphs(matrices() * (1 + 1e-7 * np.tri(5))).structure.directed
    assert read_graphs(matrices() * (1 + 1e-5 * np.tri(5))).structure.directed


def test_ones_are_weights_only_for_a_run_that_has_weights():
    rings = [nx.to_numpy_array(nx.cycle_graph(5))] * 2
    assert read_graphs(rings).structure.weights is None
    known = read_graphs(matrices()).schema
    assert read_graphs(rings, purpose=Purpose.FEATURES, known=known).structure.weights.tolist() == [1] * 10


def test_an_infinite_distance_is_no_edge():
    distances = np.array([[0, 2, np.inf], [2, 0, 4], [np.inf, 4, 0]])
    assert read_graphs([distances], ReadOptions(length="weight")).structure.weights.tolist() == [0.5, 0.25]


def test_names_may_come_in_any_order_but_must_be_the_same(tmp_path):
    write(tmp_path / "1.csv", ",a,b,c\na,0,1,2\nb,1,0,3\nc,2,3,0\n")
    write(tmp_path / "2.csv", ",b,a,c\nc,3,2,0\na,1,0,2\nb,0,1,3\n")
    graphs = read_graphs(tmp_path)
    assert graphs.node_names.to_list() == [*"abccab"]
    assert dense(graphs)[1].tolist() == [[0, 2, 3], [2, 0, 1], [3, 1, 0]]
    write(tmp_path / "3.csv", ",a,b,d\na,0,1,2\nb,1,0,3\nd,2,3,0\n")
    with pytest.raises(AcglError, match=r"3\.csv has 'd', which .*1\.csv lacks"):
        read_graphs(tmp_path)
    assert read_graphs(tmp_path, ReadOptions(named_nodes=False)).node_names is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(matrices()[0][:4]), r"m1\.csv is not a square matrix: its values are 4 x 5"),
        (text(matrices()[0][:, :3]), "5 x 3"),
        (text(matrices()[0]).replace(",0.0,", ",,"), r"m1\.csv, row 1, column 3, .*missing"),
        (text(matrices()[0]).replace(",0.0,", ",oops,"), r"m1\.csv, line 1, cell 3: found 'oops'"),
        (text(matrices()[0]).replace(",0.0,", ","), "line 1: found 4 cells"),
        (text(matrices()[0], top=[*"abcda"]), "2 nodes are called 'a'"),
        (text(matrices()[0], top=["", *"abcde"], side=[*"abcdf"]), "row 5 is called 'f'"),
        ("", r"m1\.csv is empty"),
    ],
)
def test_a_bad_matrix_is_refused_and_not_passed_over(tmp_path, content, message):
    for number, values in enumerate(matrices()):
        write(tmp_path / f"m{number}.csv", content if number == 1 else text(values))
    with pytest.raises(AcglError, match=message):
        read_graphs(tmp_path)


def test_matlab_variables_are_chosen_by_name(tmp_path):
    path = tmp_path / "brain.mat"
    savemat(path, {"fc": matrices()[0], "SC": matrices()[1], "regions": np.array(NAMES, object)})
    with pytest.raises(AcglError, match="several matrices: fc, SC"):
        read_graphs(path)
    graphs = read_graphs(path, ReadOptions(weight="SC"))
    assert np.array_equal(dense(graphs), matrices()[1:2])
    assert graphs.node_ids.to_list() == NAMES
    assert np.array_equal(dense(read_graphs(path, purpose=Purpose.FEATURES, known=graphs.schema)), matrices()[1:2])
    path.write_bytes(b"MATLAB 7.3 MAT-file".ljust(600))
    with pytest.raises(AcglError, match="-v7"):
        read_graphs(path)


def test_pickles_are_refused(tmp_path):
    np.save(tmp_path / "ragged.npy", np.array([np.eye(2), np.eye(3)], object))
    with pytest.raises(AcglError, match="pickled"):
        read_graphs(tmp_path / "ragged.npy")


def test_the_size_limit_stops_the_reading_before_it_is_reached(tmp_path, monkeypatch):
    monkeypatch.setattr("acgl.data.formats.matrices.MAX_CELLS", 400)
    for number, values in enumerate(matrices(20)):
        np.save(tmp_path / f"{number:02}.npy", values)
    write(tmp_path / "12.npy", "never read")
    with pytest.raises(AcglError, match=r"500 cells, but the limit .* 400"):
        read_graphs(tmp_path)


def test_a_stack_takes_the_rows_of_its_table_in_order(tmp_path):
    np.save(tmp_path / "all.npy", matrices())
    write(tmp_path / "people.csv", "subject,dx\nc,ill\na,well\nb,ill\n")
    graphs = read_graphs(tmp_path, purpose=Purpose.TRAIN)
    assert (graphs.graph_ids.to_list(), graphs.targets["dx"].to_list()) == ([*"cab"], ["ill", "well", "ill"])
    write(tmp_path / "people.csv", "subject,dx\nc,ill\n")
    with pytest.raises(AcglError, match="1 row for 3 matrices"):
        read_graphs(tmp_path)


def test_a_table_of_labels_that_happens_to_be_square_is_no_matrix(tmp_path):
    for number, values in enumerate(matrices(5)):
        write(tmp_path / f"{number}.csv", text(values))
    write(tmp_path / "cohort.csv", "code,a,b,c,label\n" + "".join(f"{n},1,2,3,{n % 2}\n" for n in range(5)))
    assert read_graphs(tmp_path, purpose=Purpose.TRAIN).targets["label"].to_list() == [0, 1, 0, 1, 0]
