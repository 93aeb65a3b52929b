"""Predictions for molecules do not depend on how they are written."""

import random

import polars as pl
from numpy.testing import assert_allclose
from rdkit import Chem

import acgl
from tests.api.conftest import QUICK
from tests.data.molecules.test_canonical import COMPANIONS, DRUGS, respelled, shuffled, write_sdf


def predicted(run, data):
    return acgl.predict(run, data, jobs=1).select(pl.selectors.float()).to_numpy()


def test_respelling_a_molecule_changes_no_prediction(molecule_run, tmp_path):
    chance = random.Random(0)
    expected = predicted(molecule_run, DRUGS)
    assert len(set(expected[:, 0])) > len(DRUGS) // 2
    for data in (
        [respelled(text, chance) for text in DRUGS],
        [respelled(f"{text}.{chance.choice(COMPANIONS)}", chance) for text in DRUGS],
        write_sdf(tmp_path / "drugs.sdf", [shuffled(text, chance) for text in DRUGS]),
    ):
        assert_allclose(predicted(molecule_run, data), expected, atol=1e-6)


def test_handedness_is_learnt_from_any_spelling(tmp_path):
    chance = random.Random(1)
    rows = []
    for chain in ("C" * length + end for length in range(1, 7) for end in ("", "F", "Cl")):
        for centre in ("@", "@@"):
            smiles = f"O[C{centre}H](N){chain}"
            ((_, hand),) = Chem.FindMolChiralCenters(Chem.MolFromSmiles(smiles))
            rows.append({"smiles": respelled(smiles, chance), "label": hand})
    pl.DataFrame(rows).write_csv(tmp_path / "hands.csv")
    run = acgl.train(tmp_path / "hands.csv", **QUICK | {"epochs": 40})
    new = ["N[C@H](O)CCCCCCCF", "N[C@@H](O)CCCCCCCF"]
    hands = [Chem.FindMolChiralCenters(Chem.MolFromSmiles(text))[0][1] for text in new]
    found = acgl.predict(run, [respelled(text, chance) for text in new * 6], jobs=1)
    assert found["prediction"].to_list() == hands * 6


def test_a_run_trained_as_written_keeps_salts_when_it_predicts(molecules):
    run = acgl.train(molecules, target="size", as_written=True, **QUICK)
    acid, salt, reordered = predicted(run, ["OC(=O)CCl", "[Na+].[O-]C(=O)CCl", "ClCC(=O)O[Na]"])[:, 0]
    assert_allclose(salt, reordered, rtol=1e-7)
    assert abs(acid - salt) > 1e-4
