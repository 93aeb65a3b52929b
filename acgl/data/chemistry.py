"""Molecules as atoms and bonds, through RDKit. Worker processes import this file, so it stays light."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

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

Columns = dict[str, list[Any]]


def _parse(smiles: str) -> tuple[Any, str | None]:
    """Return a molecule, or why there is none."""
    from rdkit import Chem

    if not smiles:
        return None, "the SMILES is empty"
    settings = Chem.SmilesParserParams()
    settings.parseName = False  # Otherwise `CC O` would pass as ethane, named O.
    # RDKit skips non-ASCII characters at either end, which would change the molecule unnoticed.
    molecule = Chem.MolFromSmiles(smiles, settings) if smiles.isascii() else None
    if molecule is not None:
        return molecule, None
    settings.sanitize = settings.removeHs = False
    unchecked = Chem.MolFromSmiles(smiles, settings)
    problems = [] if unchecked is None else Chem.DetectChemistryProblems(unchecked)
    cause = f" ({' '.join(problems[0].Message().split())})" if len(problems) else ""
    return None, f"{smiles!r} is not valid SMILES{cause}"


def _codes(known: Sequence[int]) -> NDArray[np.uint8]:
    """Return a lookup from a value, modulo 256, to its place among the known ones. All others share the next code."""
    lookup = np.full(256, len(known), np.uint8)
    lookup[np.array(known)] = np.arange(len(known))
    return lookup


def _encoded(items: list[Any], features: list[tuple[Callable[[Any], int], Sequence[int]]]) -> NDArray[np.uint8]:
    columns = [_codes(known)[np.fromiter(map(get, items), np.int64, len(items)) % 256] for get, known in features]
    return np.stack(columns, axis=1)


def _atom_codes(atoms: list[Any]) -> NDArray[np.uint8]:
    """Number each feature's values as the Open Graph Benchmark does, so that one model serves both inputs."""
    from rdkit.Chem import Atom, HybridizationType

    orbitals = [int(HybridizationType.names[name]) for name in ("SP", "SP2", "SP3", "SP3D", "SP3D2")]
    return _encoded(
        atoms,
        [
            (Atom.GetAtomicNum, range(1, 119)),
            (Atom.GetChiralTag, range(4)),
            (Atom.GetTotalDegree, range(11)),
            (Atom.GetFormalCharge, range(-5, 6)),
            (Atom.GetTotalNumHs, range(9)),
            (Atom.GetNumRadicalElectrons, range(5)),
            (Atom.GetHybridization, orbitals),
            (Atom.GetIsAromatic, range(2)),
            (Atom.IsInRing, range(2)),
        ],
    )


def _bond_codes(bonds: list[Any]) -> NDArray[np.uint8]:
    from rdkit.Chem import Bond, BondStereo, BondType

    kinds = [int(BondType.names[name]) for name in ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")]
    stereo = [int(BondStereo.names[f"STEREO{name}"]) for name in ("NONE", "Z", "E", "CIS", "TRANS", "ANY")]
    return _encoded(bonds, [(Bond.GetBondType, kinds), (Bond.GetStereo, stereo), (Bond.GetIsConjugated, range(2))])


def _pieces(rows: NDArray[Any], counts: list[int]) -> list[bytes]:
    return [rows[start:end].tobytes() for start, end in pairwise(accumulate(counts, initial=0))]


def parse_smiles(texts: Sequence[str]) -> Columns:
    """Return each molecule's `error`, or as bytes its `atoms` and `bonds` (uint8 codes) and `ends` (int32 pairs)."""
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        parsed = [_parse(text) for text in texts]
    molecules = [Chem.Mol() if molecule is None else molecule for molecule, _ in parsed]
    atom_counts = [molecule.GetNumAtoms() for molecule in molecules]
    bond_counts = [molecule.GetNumBonds() for molecule in molecules]
    # Calls into RDKit are the cost here, and indexing makes far fewer than its iterators do.
    atoms = [atom for each in molecules for atom in map(each.GetAtomWithIdx, range(each.GetNumAtoms()))]
    bonds = [bond for each in molecules for bond in map(each.GetBondWithIdx, range(each.GetNumBonds()))]
    ends = [np.fromiter(map(get, bonds), "<i4") for get in (Chem.Bond.GetBeginAtomIdx, Chem.Bond.GetEndAtomIdx)]
    return {
        "error": [error for _, error in parsed],
        "atoms": _pieces(_atom_codes(atoms), atom_counts),
        "bonds": _pieces(_bond_codes(bonds), bond_counts),
        "ends": _pieces(np.stack(ends, axis=1), bond_counts),
    }


def molblock_smiles(blocks: Sequence[str]) -> Columns:
    """Return the `smiles` of each structure of an SDF file, or None where RDKit rejects it."""
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        return {
            "smiles": [each if each is None else Chem.MolToSmiles(each) for each in map(Chem.MolFromMolBlock, blocks)]
        }


def murcko_scaffolds(texts: Sequence[str]) -> Columns:
    """Return each molecule's `scaffold` as SMILES without stereochemistry, or None where RDKit rejects it."""
    from rdkit import rdBase
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    with rdBase.BlockLogs():
        molecules = (_parse(text)[0] for text in texts)
        return {"scaffold": [each if each is None else MurckoScaffoldSmiles(mol=each) for each in molecules]}
