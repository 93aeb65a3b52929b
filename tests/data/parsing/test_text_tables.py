import csv

import networkx as nx
import pytest

from acgl.config.read_options import ReadOptions
from acgl.data.read import read_graphs
from acgl.errors import AcglError
from tests.data.samples import edge_lists, workbook, write

RING = [(0, 1), (0, 4), (1, 2), (2, 3), (3, 4)]
PAIRS = "5,6\n6,7\n7,8\n8,9\n9,5\n"
WORDS = "ant,bee\nbee,cat\ncat,dog\ndog,elk\nelk,ant\n"


def read(folder, name, text, **options):
    return read_graphs(write(folder / name, text), ReadOptions(**options), jobs=1)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ring.csv", PAIRS),
        ("ring.csv", WORDS),
        ("ring.csv", "Made in spring\n" + PAIRS.replace("\n", ",\n")),
        ("ring.tab", WORDS.replace(",", "\t")),
        ("ring.dat", PAIRS.replace(",", "   ").replace("\n", " \r\n")),
        ("ring.edges", "% sym unweighted\n% 5 5\n" + PAIRS.replace(",", " ")),
        ("ring.txt", '# Source: "a, survey\n' * 60 + "# FromNodeId\tToNodeId\n" + PAIRS.replace(",", "\t")),
        ("ring.txt", "# source: survey\n" + WORDS.replace(",", " ") + "# the end\n"),
        ("ring.txt", "source target\n" + PAIRS.replace(",", " ")),
        ("ring.txt", "# source target\n" + PAIRS.replace(",", " ")),
        ("ring.csv", "# source,target\n" + PAIRS + "#5,7\n"),
        ("ring.csv", "source,target\n# one, two\n" + WORDS),
        ("ring.csv", "#,from,to\n" + "".join(f"{row},{pair}\n" for row, pair in enumerate(PAIRS.split()))),
        ("tags.csv", "source,target\n#a,#b\n#b,#c\n#c,#d\n#d,#e\n#e,#a\n"),
        ("ring.txt", '"from" "to"\n' + "".join(f'"{n}" "n {n % 5}" "n {(n + 1) % 5}"\n' for n in range(1, 6))),
    ],
)
def test_every_edge_is_read_whatever_the_header_comments_and_separator(tmp_path, name, text):
    graphs = read(tmp_path, name, text)
    assert edge_lists(graphs) == [RING]
    assert graphs.edge_features.width == 0


@pytest.mark.parametrize("text", ["1 2 0.5\n2 3 4\n", "a,b,0.5\nb,c,4\n", "1 2\t0.5\n2 3\t4\n", "1;2;0,5\n2;3;4\n"])
def test_a_third_number_without_a_header_is_the_weight(tmp_path, text):
    assert read(tmp_path, "net.txt", text).structure.weights.tolist() == [0.5, 4]


@pytest.mark.parametrize("data", [True, ["weight"]])
def test_networkx_edge_lists(tmp_path, data):
    graph = nx.Graph([("a", "b", {"weight": 0.5}), ("b", "c", {"weight": 4})])
    nx.write_edgelist(graph, tmp_path / "net.edgelist", data=data)
    graphs = read_graphs(tmp_path / "net.edgelist")
    assert graphs.node_ids.to_list() == ["a", "b", "c"]
    assert graphs.structure.weights.tolist() == [0.5, 4]


def test_a_sheet_may_lack_a_header(tmp_path):
    book = workbook(tmp_path / "ring.xlsx", {"Sheet1": [list(edge) for edge in RING]})
    assert edge_lists(read_graphs(book)) == [RING]


def test_columns_without_a_header_are_chosen_by_position_and_lose_no_row(tmp_path):
    text = "1,5,6,0.5\n1,6,7,2\n2,5,6,1\n"
    with pytest.raises(AcglError, match="found: column_1, column_2, column_3, column_4"):
        read(tmp_path, "net.csv", text)
    ends = {"source_column": "column_2", "destination_column": "column_3"}
    assert edge_lists(read(tmp_path, "net.csv", text, id_column="column_1", **ends)) == [[(0, 1), (1, 2)], [(0, 1)]]


def test_a_first_row_that_may_be_either_is_never_dropped_in_silence(tmp_path):
    with pytest.raises(AcglError, match="If they are a row of data, add a header line"):
        read(tmp_path, "net.csv", "ant,bee\ncat,dog\n")
    with pytest.raises(AcglError, match=r"line 1: an option takes '5', '6' for names of columns"):
        read(tmp_path, "net.csv", PAIRS, source_column="5", destination_column="6")
    assert edge_lists(read(tmp_path, "net.csv", "u,v\nu,w\n", source_column="u", destination_column="v")) == [[(0, 1)]]


def test_a_cell_may_be_of_any_length_and_the_csv_module_keeps_its_limit(tmp_path):
    limit = csv.field_size_limit()
    long = "x, " * limit + "x"
    assert read(tmp_path, "net.csv", f'source;target\n"{long}";b\nb;c\n').node_ids.to_list() == ["b", "c", long]
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("text", ["smiles,y\nCCO,1,5\nCN,2,5\n", "source target\n1 2 0.5\n2 3 1.5\n"])
def test_an_extra_last_cell_is_not_taken_for_row_names(tmp_path, text):
    with pytest.raises(AcglError, match="line 2: found 3 cells"):
        read(tmp_path, "table.txt", text)


IDS = ["a-1", "b-2", "c-3"]
SPACED = ["prussic acid", "b-2", "c-3"]
VALUES = [0.5, 2, 7.25]
PUBCHEM = "PUBCHEM_RESULT_TAG,PUBCHEM_CID,PUBCHEM_EXT_DATASOURCE_SMILES,Potency\nRESULT_TYPE,,,FLOAT\n"
PUBCHEM += 'RESULT_DESCR,,,"Half, or so"\n1,70,C#N,0.5\n2,31,CCO,2\n3,55,CCCC,7.25\n'
CHEMBL = '"Molecule ChEMBL ID";"Smiles";"pChEMBL Value"\n"a-1";"C#N";"0.5"\n"b-2";"CCO";"2"\n"c-3";"CCCC";"7.25"\n'


@pytest.mark.parametrize(
    ("name", "text", "ids", "values"),
    [
        ("m.csv", "C#N\nCCO\nCCCC\n", [0, 1, 2], None),
        ("m.csv", "C#N,0.5\nCCO,2\nCCCC,7.25\n", [0, 1, 2], VALUES),
        ("m.csv", "a-1,C#N,0.5\nb-2,CCO,2\nc-3,CCCC,7.25\n", IDS, VALUES),
        ("m.txt", "C#N prussic acid\nCCO b-2\nCCCC c-3\n", SPACED, None),
        ("m.csv", "# plate 4\n% inhibition,smiles\n0.5,C#N\n2,CCO\n7.25,CCCC\n", [0, 1, 2], VALUES),
        ("m.csv", "id,smiles\n#1,C#N\n#2,CCO\nc-3,CCCC\n", ["#1", "#2", "c-3"], None),
        ("m.tsv", '"smiles"\t"y"\n"4"\t"C#N"\t0.5\n"9"\t"CCO"\t2\n"2"\t"CCCC"\t7.25\n', [0, 1, 2], VALUES),
        ("m.tsv", "Assay\nsmiles\ty\t\n1\tC#N\t0.5\t\n \n2\tCCO\t2\t\n3\tCCCC\t7.25\t\n", [0, 1, 2], VALUES),
        ("m.txt", "smiles y\n1 C#N 0.5\n2 CCO 2\n3 CCCC 7.25\n", [0, 1, 2], VALUES),
        ("m.smi", "# plate 4\nC#N |$;$| prussic acid\nCCO b-2\nCCCC\t|$;;;$|\tc-3\n", SPACED, None),
        ("m.smi", "SMILES Name pKi\nC#N prussic acid 0.5\nCCO b-2 2\nCCCC c-3 7.25\n", SPACED, VALUES),
        ("m.smi", "smiles\tpKi\tName\nC#N\t0.5\tprussic acid\nCCO\t2\tb-2\nCCCC\t7.25\tc-3\n", SPACED, VALUES),
        ("m.smi", "C#N prussic acid 0.5\nCCO b-2 2\nCCCC c-3 7.25\n", SPACED, VALUES),
        ("m.smi", "C#N 0.5\nCCO 2\nCCCC 7.25\n", [0, 1, 2], VALUES),
        ("m.smi", "C#N lot 1\nCCO lot 2\nCCCC lot 3\n", ["lot 1", "lot 2", "lot 3"], None),
        ("m.smi", "C#N 70\nCCO 31\nCCCC 55\n", ["70", "31", "55"], None),
        ("m.smi", "id,smiles\na-1,C#N\nb-2,CCO\nc-3,CCCC\n", IDS, None),
        ("aid.csv", PUBCHEM, ["70", "31", "55"], VALUES),
        ("chembl.csv", CHEMBL, IDS, VALUES),
    ],
)
def test_molecules_keep_their_structures_ids_and_values_apart(tmp_path, name, text, ids, values):
    graphs = read(tmp_path, name, text)
    assert graphs.structure.node_counts.tolist() == [2, 3, 4]
    assert graphs.graph_ids.to_list() == ids
    assert [column.to_list() for column in graphs.targets] == ([values] if values else [])


def test_a_header_spelled_with_the_letters_of_atoms_is_no_molecule(tmp_path):
    graphs = read(tmp_path, "m.csv", "No,structure,pIC50\n1,CCO,5.5\n2,CN,6.25\n", smiles_column="structure")
    assert graphs.targets.to_dict(as_series=False) == {"pIC50": [5.5, 6.25]}
