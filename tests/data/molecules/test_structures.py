"""Every way to a molecule's graph gives the same one: the short path, the full path, and RDKit's own objects."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from rdkit import Chem, rdBase

from acgl.data.molecules.codes import MoleculeCodes
from acgl.data.molecules.structures import from_smiles, if_plain, standardised
from acgl.data.read import Purpose, read_graphs
from acgl.errors import AcglError

PLAIN = [
    "CC(C)NC[C@H](O)COc1cccc2ccccc12",
    "C/C=C/C=C\\CC(/C)=N/O",
    "C[C@H]1CC[C@@H](C)CC1",
    "c1cc2cc3ccc(cc4ccc(cc5ccc(cc1n2)[nH]5)n4)[nH]3",
    "c1ccc2c(c1)-c1ccccc1-2",
    "O=[N+]([O-])c1ccc(C[NH+](C)C)cc1",
    "[NH3+][C@@H](C)C(=O)[O-]",
    "Cn1cc[nH+]c1",
    "C[NH+]C",
]
OTHERS = ["CC(=O)[O-]C", "C[NH+](=O)=O", "CN=N#N", "C[N+](C)(C)CC(=O)[O-]", "CCO.Cl", "[CH3:1]O", "c1cccc1", "C(", ""]


def graph_of(standard):
    codes = MoleculeCodes()
    codes.add(standard.molecule, standard.smiles, standard.order)
    columns = {name: pieces[0] for name, pieces in codes.columns().items()}
    ends = np.sort(np.frombuffer(columns["ends"], "<i4").reshape(-1, 2)).tolist()
    bonds = np.frombuffer(columns["bonds"], np.uint8).reshape(-1, 3).tolist()
    return (
        standard.smiles,
        standard.changed,
        list(standard.origins),
        columns["atoms"],
        sorted(zip(ends, bonds, strict=True)),
    )


@pytest.mark.parametrize("smiles", PLAIN)
def test_the_short_path_gives_what_every_step_gives(smiles):
    assert if_plain(smiles, False)
    for text in [smiles, *Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 6, randomSeed=1)]:
        for as_written in (False, True):
            if short := if_plain(text, as_written):
                assert graph_of(short) == graph_of(standardised(from_smiles(text), text, as_written)), text


def test_the_short_path_leaves_all_else_alone():
    assert [text for text in OTHERS if if_plain(text, False)] == []


def read(source, **details):
    return read_graphs(source, None, Purpose.FEATURES, jobs=1, use_cache=False, **details)


def kekulised(molecule):
    Chem.Kekulize(molecule, clearAromaticFlags=True)
    return molecule


def without_slashes(molecule):
    for bond in molecule.GetBonds():
        bond.SetBondDir(Chem.BondDir.NONE)
    return molecule


def through_sdf(molecule):
    return Chem.MolFromMolBlock(Chem.MolToMolBlock(molecule))


@pytest.mark.parametrize("prepare", [Chem.Mol, Chem.AddHs, kekulised, without_slashes, through_sdf])
def test_rdkits_molecules_are_read_as_their_smiles(prepare):
    texts = [*PLAIN[:2], "Cl.NCC(=O)c1ccccn1"]
    expected = read([None, *texts])
    graphs = read([None, *(prepare(Chem.MolFromSmiles(text)) for text in texts)])
    assert graphs.annotations["smiles"].equals(expected.annotations["smiles"])
    assert graphs.node_features.equals(expected.node_features)
    assert graphs.edge_features.equals(expected.edge_features)
    assert graphs.node_ids.equals(expected.node_ids)
    assert graphs.rejected["row"].to_list() == [0]


def test_a_molecules_properties_are_its_columns():
    molecule = Chem.MolFromSmiles("CCO")
    molecule.SetProp("_Name", "ethanol")
    molecule.SetDoubleProp("logp", -0.25)
    graphs = read_graphs(molecule, None, Purpose.TRAIN, jobs=1)
    assert (graphs.graph_ids.to_list(), graphs.targets.rows()) == (["ethanol"], [(-0.25,)])


def test_the_keys_of_a_dictionary_are_not_taken_for_smiles():
    with pytest.raises(AcglError, match="a list of its values"):
        read({"CO": "[C-]#[O+]"})


def test_threads_read_alike_and_leave_nothing_behind(tmp_path):
    schema = read(PLAIN).schema
    logs = rdBase.LogStatus()
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda text: read([text], known=schema, cache=tmp_path).annotations[0, 0], PLAIN * 8))
    assert found == read(PLAIN).annotations["smiles"].to_list() * 8
    assert (list(tmp_path.iterdir()), gc.isenabled(), rdBase.LogStatus()) == ([], True, logs)
