import sys

import numpy as np
import polars as pl
import pytest
from rdkit import Chem

from acgl.config.read_options import ReadOptions
from acgl.data.molecules import parsed as molecules
from acgl.data.parsing.raw_table import CHUNK_ROWS
from acgl.data.read import Purpose, read_graphs
from acgl.errors import AcglError
from acgl.runtime.paths import cache_folder
from tests.data.samples import edge_lists, read_chunks, write


def test_invalid_and_empty_smiles_are_rejected_by_row(tmp_path, capfd):
    path = write(tmp_path / "m.csv", "id,smiles,y\na,CC,1\nb,C1CC,0\nc,,1\nd,CO ,0\ne,CC O,1\nf,C(C)(C)(C)(C)C,1\n")
    graphs = read_graphs(path, purpose=Purpose.TRAIN)
    assert (graphs.rows.tolist(), graphs.graph_ids.to_list()) == ([0, 3], ["a", "d"])
    assert graphs.targets["y"].to_list() == [1, 0]
    assert graphs.annotations["smiles"].to_list() == ["CC", "CO"]
    assert graphs.rejected.select("row", "graph_id").rows() == [(1, "b"), (2, "c"), (4, "e"), (5, "f")]
    assert "valence" in graphs.rejected["error"][3]
    assert "Left out 4 of 6" in graphs.notes[0]
    assert capfd.readouterr() == ("", "")


def test_nothing_valid_is_an_error_except_in_a_stream():
    with pytest.raises(AcglError, match=r"no usable graph .*'C1CC' is not valid SMILES"):
        read_graphs(["C1CC"])
    (chunk,) = read_chunks(["C1CC", None])
    assert (len(chunk), chunk.rejected["row"].to_list()) == (0, [0, 1])


def test_node_ids_are_the_users_atoms_and_node_order_is_that_of_the_structure_used():
    smiles = ["OC(=O)c1ccccc1[N+](=O)[O-]", "[Na+].[Cl-]", "[H]OC", "C", "Cl.O.NCC[S+]([O-])C", "[Na]OC(=O)C[CH2:4]Br"]
    graphs = read_graphs(smiles)
    assert graphs.structure.node_counts.tolist() == [12, 2, 2, 1, 6, 6]
    for position, text in enumerate(smiles):
        graph = graphs.take(np.array([position]))
        written = Chem.MolFromSmiles(text)
        used = Chem.MolFromSmiles(graph.annotations["smiles"][0])
        ids = graph.node_ids.to_list()
        elements = (graph.node_features["element"] + 1).to_list()
        assert elements == [written.GetAtomWithIdx(index).GetAtomicNum() for index in ids]
        assert elements == [atom.GetAtomicNum() for atom in used.GetAtoms()]
        for adjacency in (Chem.GetAdjacencyMatrix(written)[np.ix_(ids, ids)], Chem.GetAdjacencyMatrix(used)):
            assert edge_lists(graph) == [list(map(tuple, np.argwhere(np.triu(adjacency))))]


def test_a_warm_cache_needs_no_rdkit_and_a_cold_one_says_how_to_get_it(tmp_path, monkeypatch):
    cold = read_graphs(write(tmp_path / "m.csv", "smiles,y\nCCO,1\nC1CC,0\n"))
    monkeypatch.setitem(sys.modules, "rdkit", None)
    warm = read_graphs(write(tmp_path / "relabelled.csv", "SMILES;y\nCCO;5\nC1CC;6\n"))
    assert warm.node_features.equals(cold.node_features) and warm.rejected.equals(cold.rejected)
    with pytest.raises(AcglError, match="pip install rdkit"):
        read_graphs(["CCN"])


def test_a_damaged_or_unwritable_cache_is_passed_over(tmp_path):
    expected = edge_lists(read_graphs(["CCO"]))
    (stored,) = (cache_folder() / "molecules").iterdir()
    content = stored.read_bytes()
    stored.write_bytes(content[:20] + b"junk" + content[24:])
    assert edge_lists(read_graphs(["CCO"])) == expected
    assert stored.read_bytes() == content
    assert edge_lists(read_graphs(["CCO"], cache=write(tmp_path / "a-file", "") / "cache")) == expected


def test_workers_give_the_same_molecules(tmp_path, monkeypatch):
    monkeypatch.setattr(molecules, "_WORTH_PROCESSES", 1)
    monkeypatch.setattr(molecules, "_BLOCK", 3)
    smiles = ["C" * length + "O" if length % 4 else "?" for length in range(1, 11)]
    one, two = (read_graphs(smiles, jobs=jobs, cache=tmp_path / str(jobs)) for jobs in (1, 2))
    assert edge_lists(one) == edge_lists(two)
    assert one.node_features.equals(two.node_features) and one.rejected.equals(two.rejected)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_stream_counts_rows_over_the_whole_input(tmp_path, suffix):
    frame = pl.DataFrame({"smiles": ["C"] * CHUNK_ROWS + ["CC", "C1CC", "CO"]})
    getattr(frame, f"write_{suffix[1:]}")(tmp_path / f"m{suffix}")
    first, second = read_chunks(tmp_path / f"m{suffix}", jobs=1)
    assert len(first) == CHUNK_ROWS
    assert second.rows.tolist() == second.graph_ids.to_list() == [CHUNK_ROWS, CHUNK_ROWS + 2]
    assert second.rejected["row"].to_list() == [CHUNK_ROWS + 1]


def test_a_stream_reads_no_further_than_it_was_asked(tmp_path):
    chunks = read_chunks(write(tmp_path / "m.csv", "smiles,y\n" + ",1\n" * (CHUNK_ROWS + 5) + "C,1,2\n"), jobs=1)
    assert next(chunks).input_size == CHUNK_ROWS
    with pytest.raises(AcglError, match=f"line {CHUNK_ROWS + 7}: found 3 cells"):
        next(chunks)


def test_a_file_for_prediction_may_lack_the_training_files_columns(tmp_path):
    options = ReadOptions(target="y", id_column="name", smiles_column="structure", ignore="note", split_column="part")
    (chunk,) = read_chunks(write(tmp_path / "new.csv", 'smiles\nC/C=C\\C\n""\nCO\n'), options)
    assert (chunk.graph_ids.to_list(), chunk.rejected["row"].to_list(), chunk.notes) == ([0, 2], [1], ())


def test_a_smiles_list_has_names_and_no_header(tmp_path):
    graphs = read_graphs(write(tmp_path / "m.smi", "CCO ethyl alcohol\nC\tmethane\n\nCC\n"))
    assert graphs.graph_ids.to_list() == ["ethyl alcohol", "methane", "row 2"]


def sdf_record(smiles, title, **properties):
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    molecule.SetProp("_Name", title)
    fields = "".join(f">  <{key}>  (1) \n{value}\n\n" for key, value in properties.items())
    return f"{Chem.MolToMolBlock(molecule)}{fields}$$$$\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_sdf_gives_what_its_smiles_give_and_keeps_bad_records_in_place(tmp_path, line_end):
    text = sdf_record("OCC", "ethanol", logp=-0.3) + "junk\n$$$$\n" + sdf_record("c1ccccc1N", "", logp=0.9)
    cut_short = sdf_record("CCCC", "butane")[:200]
    graphs = read_graphs(write(tmp_path / "m.sdf", (text + cut_short).replace("\n", line_end)), purpose=Purpose.TRAIN)
    assert (graphs.graph_ids.to_list(), graphs.targets["logp"].to_list()) == (["ethanol", "row 2"], [-0.3, 0.9])
    assert graphs.rejected.select("row", "graph_id").rows() == [(1, "junk"), (3, "butane")]
    assert graphs.node_features.equals(read_graphs(["CCO", "Nc1ccccc1"]).node_features)


def test_scaffolds_strip_side_chains():
    found = molecules.scaffolds(pl.Series(["Cc1ccccc1", "OC(=O)c1ccccc1", "CCO", "C1CC", None]), 1)
    assert found.to_list() == ["c1ccccc1", "c1ccccc1", "", None, None]


@pytest.mark.parametrize(("name", "listed"), [("BBBP.csv", "'p_np'"), ("delaney-processed.csv", "'measured log")])
def test_benchmarks_with_several_candidates_ask_for_the_target(dataset, name, listed):
    with pytest.raises(AcglError, match=f"{listed}.*--target"):
        read_graphs(dataset(name), purpose=Purpose.TRAIN)


def test_esol_has_its_published_sizes_and_no_guessed_features(dataset):
    graphs = read_graphs(dataset("delaney-processed.csv"), ReadOptions(target="measured*"), purpose=Purpose.TRAIN)
    assert (len(graphs), graphs.structure.num_nodes, len(graphs.structure.edges)) == (1128, 14991, 15428)
    assert (graphs.targets.dtypes, graphs.graph_features.width) == ([pl.Float64], 0)


def test_tox21_is_twelve_tasks_with_blanks(dataset, tmp_path):
    head = "".join(dataset("tox21.csv").read_text().splitlines(keepends=True)[:200])
    graphs = read_graphs(write(tmp_path / "tox21.csv", head), purpose=Purpose.TRAIN)
    assert graphs.targets.dtypes == [pl.Int64] * 12
    assert graphs.targets.row(0) == (0, 0, 1, None, None, 0, 0, 1, 0, 0, 0, 0)


def test_of_two_smiles_columns_the_one_with_stereochemistry_is_read():
    table = pl.DataFrame({"CanonicalSMILES": ["CC(N)O"], "IsomericSMILES": ["C[C@H](N)O"]})
    assert "@" in read_graphs(table).annotations["smiles"][0]


def test_the_one_column_that_mentions_smiles_holds_them_unless_the_rows_are_edges(tmp_path):
    assert len(read_graphs(write(tmp_path / "m.csv", "Structure (SMILES),y\nCCO,1\nCC,0\n"))) == 2
    edges = write(tmp_path / "e.csv", "graph,source,target,parent smiles\na,0,1,CC\na,1,2,CC\n")
    assert len(read_graphs(edges, purpose=Purpose.STRUCTURE)) == 1
    with pytest.raises(AcglError, match="--smiles-column"):
        read_graphs(write(tmp_path / "two.csv", "old smiles,new smiles,y\nCCO,CC,1\n"))
