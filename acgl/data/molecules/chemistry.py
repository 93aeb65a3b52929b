"""Molecules as atoms and bonds, through RDKit. Worker processes import this file, so it stays light."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

ATOM_FEATURES = (
    "element",
    "chirality",
    "degree",
    "formal_charge",
    "hydrogens",
    "radical_electrons",
    "hybridization",
    "aromatic",
    "in_ring",
)
BOND_FEATURES = ("bond_type", "stereo", "conjugated")
NO_STRUCTURE = "the record holds no structure that RDKit accepts"

Columns = dict[str, list[Any]]


_LOG_LOCK = threading.Lock()


@contextmanager
def _silently() -> Iterator[None]:
    """Block RDKit's log. The process has only one, so threads take turns, or they would leave it blocked."""
    from rdkit import rdBase

    with _LOG_LOCK, rdBase.BlockLogs():
        yield


def canonical_graphs(texts: Sequence[str | bytes], *, molblocks: bool, as_written: bool) -> Columns:
    """Return each molecule's graph, which no spelling changes, or its `error`.

    Texts are SMILES, or else SDF structures or the bytes of RDKit's molecules. `smiles` is the structure used, whose
    atom i is node i. `origins` holds each node's index in the text's own atoms (int32). `changed` says whether a salt,
    solvent or charge was removed, which `as_written` prevents.
    """
    from acgl.data.molecules.codes import MoleculeCodes
    from acgl.data.molecules.structures import from_record, from_smiles, if_plain, standardised

    graphs = MoleculeCodes()
    columns: Columns = {"error": [], "smiles": [], "origins": [], "changed": []}
    with _silently():
        for text in texts:
            if molblocks or isinstance(text, bytes):
                used = standardised(from_record(text), "", as_written)
            else:
                used = if_plain(text, as_written) or standardised(from_smiles(text), text, as_written)
            graphs.add(used.molecule, used.smiles, used.order)
            columns["error"].append(used.error)
            columns["smiles"].append(used.smiles)
            columns["origins"].append(np.array(used.origins, "<i4").tobytes())
            columns["changed"].append(used.changed)
    return graphs.columns() | columns


def parse_smiles(texts: Sequence[str]) -> Columns:
    """Return each molecule's graph as it is spelled, or its `error`. Runs before format 3 were trained on these."""
    from acgl.data.molecules.codes import MoleculeCodes
    from acgl.data.molecules.structures import from_smiles

    graphs = MoleculeCodes()
    errors = []
    with _silently():
        for molecule, error in map(from_smiles, texts):
            graphs.add(molecule)
            errors.append(error)
    return {"error": errors} | graphs.columns()


def molblock_smiles(blocks: Sequence[str | bytes]) -> Columns:
    """Return the `smiles` of each structure of an SDF file for `parse_smiles`, or None where RDKit rejects it."""
    from rdkit import Chem

    from acgl.data.molecules.structures import from_record

    with _silently():
        return {"smiles": [mol if mol is None else Chem.MolToSmiles(mol) for mol, _ in map(from_record, blocks)]}


def murcko_scaffolds(texts: Sequence[str]) -> Columns:
    """Return each molecule's `scaffold` as SMILES without stereochemistry, or None where RDKit rejects it."""
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    from acgl.data.molecules.structures import from_smiles

    with _silently():
        molecules = (from_smiles(text)[0] for text in texts)
        return {"scaffold": [mol if mol is None else MurckoScaffoldSmiles(mol=mol) for mol in molecules]}
