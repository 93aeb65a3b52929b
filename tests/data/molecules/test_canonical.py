"""A molecule is one graph, whatever its spelling, file format or salt."""

import random
import sys

import numpy as np
import polars as pl
import pytest
import rdkit
from rdkit import Chem
from rdkit.Chem import rdDistGeom

from acgl.config.read_options import ReadOptions
from acgl.data.molecules import canonical
from acgl.data.molecules import parsed as molecules
from acgl.data.read import read_graphs
from acgl.data.schema import Schema
from acgl.reporting.drawing.molecules import formula_of
from acgl.runtime.paths import cache_folder
from tests.data.samples import read_chunks, write

DRUGS = [
    "CC(C)Cc1ccc(cc1)[C@H](C)C(=O)O",
    "CN1CCC[C@H]1c1cccnc1",
    "CC(C)[C@@H]1CC[C@@H](C)C[C@H]1O",
    "CC/C(=C(\\c1ccccc1)c1ccc(OCCN(C)C)cc1)c1ccccc1",
    "NC[C@H]1CC[C@@H](CC1)C(=O)O",
    "NC(=O)C[S@](=O)Cc1ccccc1",
    "OC[C@H](NC(=O)C(Cl)Cl)[C@H](O)c1ccc(cc1)[N+](=O)[O-]",
    "C[N+](C)(C)C[C@H](O)CC(=O)[O-]",
    "CC(=N)NCc1c[nH]cn1",
    "ClC[C@H](O)[C@@H](O)[C@H](O)CCl",
]
COMPANIONS = ["Cl", "O.O", "CCO", "[Na+].[Cl-]", "OC(=O)/C=C\\C(=O)O", "Cc1ccc(cc1)S(=O)(=O)O", "OS(=O)(=O)O"]


def contents(graphs):
    """Return all that a model could see of each graph, in order, and its structure."""
    return [
        (
            graph.annotations["smiles"][0],
            graph.node_features.rows(),
            graph.structure.edges.tolist(),
            graph.edge_features.rows(),
        )
        for graph in (graphs.take(np.array([position])) for position in range(len(graphs)))
    ]


def shuffled(smiles, chance):
    molecule = Chem.MolFromSmiles(smiles)
    return Chem.RenumberAtoms(molecule, chance.sample(range(molecule.GetNumAtoms()), molecule.GetNumAtoms()))


def respelled(smiles, chance):
    molecule = shuffled(smiles, chance)
    if chance.random() < 0.3:
        molecule = Chem.AddHs(molecule)
    if chance.random() < 0.3:
        for atom in molecule.GetAtoms():
            atom.SetAtomMapNum(chance.randrange(40))
    return Chem.MolToSmiles(molecule, canonical=False, kekuleSmiles=chance.random() < 0.5)


def write_sdf(path, structures, **options):
    return write(path, "".join(f"{Chem.MolToMolBlock(molecule, **options)}$$$$\n" for molecule in structures))


@pytest.mark.parametrize("as_written", [False, True])
def test_random_spellings_give_one_graph(as_written):
    chance = random.Random(0)
    smiles = [*DRUGS, "[Na+].CC(=O)[O-].O", "C[C@H]([NH3+])C(=O)[O-]"]
    options = ReadOptions(as_written=as_written)
    spellings = [respelled(text, chance) for text in smiles * 8]
    assert len(set(spellings)) > 6 * len(smiles)
    assert contents(read_graphs(spellings, options)) == contents(read_graphs(smiles, options)) * 8


def test_random_salts_and_solvates_give_the_parents_graph():
    chance = random.Random(1)
    salts = [respelled(".".join([text, *chance.sample(COMPANIONS, 2)]), chance) for text in DRUGS * 4]
    graphs = read_graphs(salts)
    assert contents(graphs) == contents(read_graphs(DRUGS)) * 4
    assert "from 40 of 40 molecules" in graphs.notes[0]


@pytest.mark.parametrize("v3000", [False, True])
@pytest.mark.parametrize("dimensions", [2, 3])
def test_an_sdf_file_gives_the_graphs_of_its_smiles(tmp_path, dimensions, v3000):
    chance = random.Random(2)
    structures = [shuffled(text, chance) for text in DRUGS]
    if dimensions == 3:
        structures = list(map(Chem.AddHs, structures))
        for molecule in structures:
            assert rdDistGeom.EmbedMolecule(molecule, randomSeed=1) == 0
    path = write_sdf(tmp_path / "m.sdf", structures, forceV3000=v3000)
    graphs = read_graphs(path)
    assert contents(graphs) == contents(read_graphs(DRUGS))
    in_file = [structures[graph].GetAtomWithIdx(atom).GetAtomicNum() for graph, atom in graphs.node_table().iter_rows()]
    assert (graphs.node_features["element"] + 1).to_list() == in_file


@pytest.mark.parametrize("as_written", [False, True])
@pytest.mark.parametrize(
    "spellings",
    [
        ["CCN(=O)=O", "[O-][N+](=O)CC"],
        ["CC[S@](C)=O", "CC[S@+](C)[O-]"],
        ["CS(C)(=O)=O", "C[S+2]([O-])([O-])C"],
        ["CN=[N+]=[N-]", "C[N-][N+]#N", "CN=N#N"],
        ["CCn1cc[n+](C)c1", "CC[n+]1ccn(C)c1"],
        ["CCC(=O)O[K]", "[K+].CCC(=O)[O-]"],
        ["CC(C)O", "C[C@H]([CH3:1])O"],
        ["F[C@H](Cl)Br", "F[C@H](Cl)Br |a:1|", "F[C@H](Cl)Br |$first;;;$|"],
        ["FC(Cl)Br", "F[C@H](Cl)Br |&1:1|", "F[C@@H](Cl)Br |&1:1|"],
        ["C[C@H](N)[C@H](O)F |&1:1,3|", "C[C@@H](N)[C@@H](O)F |&1:1,3|"],
    ],
    ids=lambda spellings: spellings[0],
)
def test_drawing_styles_give_one_graph(spellings, as_written):
    found = contents(read_graphs(spellings, ReadOptions(as_written=as_written)))
    assert found == found[:1] * len(spellings)


@pytest.mark.parametrize(
    "isomers",
    [
        ["F[C@H](Cl)Br", "F[C@@H](Cl)Br", "FC(Cl)Br"],
        ["F/C=C/Cl", "F/C=C\\Cl", "FC=CCl"],
        ["O[C@H]1CC[C@H](F)CC1", "O[C@H]1CC[C@@H](F)CC1", "OC1CCC(F)CC1"],
        ["OC[C@H](O)[C@H](O)[C@H](O)CO", "OC[C@H](O)[C@@H](O)[C@H](O)CO"],
        ["CC[S@](C)=O", "CC[S@@](C)=O"],
    ],
    ids=lambda isomers: isomers[0],
)
def test_stereoisomers_differ_even_to_a_model_that_ignores_order(isomers):
    seen = {repr((sorted(atoms), sorted(bonds))) for _, atoms, _, bonds in contents(read_graphs(isomers))}
    assert len(seen) == len(isomers)


def test_chirality_is_the_cip_label():
    # L-alanine and L-serine are S, but L-cysteine is R, since sulfur outranks oxygen.
    graphs = read_graphs(["N[C@@H](C)C(=O)O", "OC[C@H](N)C(=O)O", "N[C@@H](CS)C(=O)O"])
    assert [code for code in graphs.node_features["chirality"] if code] == [2, 2, 1]


def test_stereoisomers_stay_apart_where_the_labeller_gives_up(monkeypatch):
    monkeypatch.setattr(canonical, "_CIP_STEPS", 1)
    cis, trans = "C[C@H]1CC[C@@H](C)CC1", "C[C@H]1CC[C@H](C)CC1"
    first, again, other = contents(read_graphs([cis, respelled(cis, random.Random(3)), trans]))
    assert first == again and first[1] != other[1]
    assert {atom[1] for atom in first[1]} <= {0, 1, 2}


PARENTS = {
    "NCCF.Cc1ccc(cc1)S(=O)(=O)O": "NCCF",
    "NCCF.NCCF.OC(=O)c1cc2ccccc2c(Cc2c(O)c(cc3ccccc23)C(=O)O)c1O": "NCCF",
    "[NH3+]CCF.CCCCCCCCCCCCCCCCCC(=O)[O-]": "NCCF",
    "NCCCCC(N)C(=O)O.Cc1ccc(cc1)S(=O)(=O)O": "NCCCCC(N)C(=O)O",
    "CCCCCC(C)CCCCCCN.FCCO": "CCCCCC(C)CCCCCCN",
    "FCC(=O)O[Ca]OC(=O)CF": "FCC(=O)O",
    "CC(=O)[O-].[Na+].O.O.O": "CC(=O)O",
    "[NH3+]CC(=O)[O-]": "NCC(=O)O",
    "CC(=[NH2+])NC.[Cl-]": "CC(=N)NC",
    "CC[N@H+](C)CCC": "CCN(C)CCC",
    "C[N+](C)(C)CCF.[Br-]": "C[N+](C)(C)CCF",
    "C[N+](C)(C)CC(=O)O.[Cl-]": "C[N+](C)(C)CC(=O)[O-]",
    "C[n+]1cc([O-])on1": "C[n+]1cc([O-])on1",
    "[K]Br.O": "[K+].[Br-]",
    "[Na+].[Na+].[O-]C([O-])=O": "[Na+].[Na+].[O-]C([O-])=O",
    "O": "O",
    "N.N.Cl[Pt]Cl": "N.N.Cl[Pt]Cl",
    "[Fe+2].[cH-]1cccc1.[cH-]1cccc1": "[Fe+2].[cH-]1cccc1.[cH-]1cccc1",
    "Nc1ccncc1.Oc1ccc(F)cc1.Cl": "Nc1ccncc1.Oc1ccc(F)cc1",
}


@pytest.mark.parametrize(("salt", "parent"), PARENTS.items())
def test_the_parent_is_found_in_any_order(salt, parent):
    chance = random.Random(4)
    graphs = read_graphs([salt, *(respelled(salt, chance) for _ in range(4))])
    assert graphs.annotations["smiles"].to_list() == [Chem.CanonSmiles(parent)] * 5


def test_a_ring_whose_charge_cannot_move_is_still_read():
    assert read_graphs(["CC[n+]1c(-c2cnccn2)n(C)[nH]c1=S.[I-]"]).structure.num_nodes == 15


def test_as_written_keeps_salts_and_charges_and_has_its_own_cache():
    smiles = ["[Na+].[O-]C(=O)CF", "OC(=O)CF"]
    assert read_graphs(smiles).notes == (
        "Removed salts, solvents or charges from 1 of 2 molecules. To keep them, pass --as-written.",
    )
    kept = read_graphs(smiles, ReadOptions(as_written=True))
    assert (kept.annotations["smiles"].to_list(), kept.notes) == (list(map(Chem.CanonSmiles, smiles)), ())


def test_a_drawing_labels_the_nodes_of_the_structure_used():
    graphs = read_graphs(["[Na+].BrCC(Cl)S(=O)(=O)[O-]"])
    symbols = [Chem.GetPeriodicTable().GetElementSymbol(code + 1) for code in graphs.node_features["element"]]
    assert formula_of(graphs.annotations["smiles"][0], len(symbols), graphs.structure.edges).elements == symbols
    assert "Na" not in symbols


def test_runs_before_format_3_see_molecules_as_spelled(tmp_path):
    known = Schema(as_listed=True)
    smiles = ["[Na+].N[C@@H](C)C(=O)[O-]", "C[C@H](N)C(=O)O"]
    (graphs,) = read_chunks(smiles, known=known)
    assert graphs.annotations["smiles"].to_list() == smiles
    assert graphs.node_ids.to_list() == [*range(7), *range(6)]
    path = write_sdf(tmp_path / "m.sdf", [Chem.MolFromSmiles(smiles[0]), Chem.Mol()])
    (records,) = read_chunks(path, known=known)
    assert records.annotations["smiles"].to_list() == [Chem.CanonSmiles(smiles[0])]
    assert "no structure" in records.rejected["error"].item()


def test_the_cache_is_keyed_by_rdkits_version_and_names_it_without_rdkit(monkeypatch):
    for version in ("2024.03.1", "2025.09.2", "2024.03.1"):
        monkeypatch.setattr(rdkit, "__version__", version)
        read_graphs(["CCO"])
        assert molecules.rdkit_version() == version
    older, newer = sorted((cache_folder() / "molecules").iterdir())
    assert "2024.03.1" in older.name and "2025.09.2" in newer.name
    newer.unlink()
    monkeypatch.setitem(sys.modules, "rdkit", None)
    assert (len(read_graphs(["CCO"])), molecules.rdkit_version()) == (1, "2024.03.1")


def test_pubchems_numbers_are_ids(tmp_path):
    path = write(tmp_path / "m.csv", "PUBCHEM_CID,smiles,potency\n702,CCO,0.5\n887,CO,1.5\n")
    assert read_graphs(path).graph_ids.cast(pl.String).to_list() == ["702", "887"]


@pytest.mark.parametrize("name", ["BBBP.csv", "tox21.csv"])
def test_real_molecules_give_one_graph_however_spelled(dataset, name):
    chance = random.Random(5)
    sample = chance.sample(pl.read_csv(dataset(name))["smiles"].drop_nulls().to_list(), 200)
    smiles = [text for text in sample if Chem.MolFromSmiles(text)]
    expected = contents(read_graphs(smiles))
    assert len(expected) > 190
    assert contents(read_graphs([respelled(text, chance) for text in smiles])) == expected
