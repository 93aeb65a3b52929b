"""Molecules as atoms and bonds, through RDKit. Worker processes import this file, so it stays light."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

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
NO_STRUCTURE = "the record holds no structure that RDKit accepts"

Columns = dict[str, list[Any]]


_LOG_LOCK = threading.Lock()


@contextmanager
def _silently() -> Iterator[None]:
    """Block RDKit's log. The process has only one, so threads take turns, or they would leave it blocked."""
    from rdkit import rdBase

    with _LOG_LOCK, rdBase.BlockLogs():
        yield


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


def _graphs(molecules: list[Any]) -> Columns:
    """Return as bytes each molecule's `atoms` and `bonds` (uint8 codes) and `ends` (int32 pairs). None has no atoms."""
    from rdkit import Chem

    molecules = [Chem.Mol() if molecule is None else molecule for molecule in molecules]
    atom_counts = [molecule.GetNumAtoms() for molecule in molecules]
    bond_counts = [molecule.GetNumBonds() for molecule in molecules]
    # Calls into RDKit are the cost here, and indexing makes far fewer than its iterators do.
    atoms = [atom for mol in molecules for atom in map(mol.GetAtomWithIdx, range(mol.GetNumAtoms()))]
    bonds = [bond for mol in molecules for bond in map(mol.GetBondWithIdx, range(mol.GetNumBonds()))]
    ends = [np.fromiter(map(get, bonds), "<i4") for get in (Chem.Bond.GetBeginAtomIdx, Chem.Bond.GetEndAtomIdx)]
    return {
        "atoms": _pieces(_atom_codes(atoms), atom_counts),
        "bonds": _pieces(_bond_codes(bonds), bond_counts),
        "ends": _pieces(np.stack(ends, axis=1), bond_counts),
    }


def _parse_molblock(block: str) -> tuple[Any, str | None]:
    from rdkit import Chem

    molecule = Chem.MolFromMolBlock(block)
    return (molecule, None) if molecule is not None and molecule.GetNumAtoms() else (None, NO_STRUCTURE)


class _Record(NamedTuple):
    molecule: Any = None
    error: str | None = None
    smiles: str | None = None
    origins: bytes = b""
    changed: bool = False


def _record(text: str, molblock: bool, as_written: bool) -> _Record:
    from acgl.data.molecules.canonical import canonical, with_charges_placed, with_cip_labels
    from acgl.data.molecules.salts import parent

    molecule, error = _parse_molblock(text) if molblock else _parse(text)
    if molecule is None or not molecule.GetNumAtoms():
        return _Record(error=error)
    try:
        drawn = canonical(molecule, text)
        written = with_charges_placed(drawn)
        used = written if as_written else parent(drawn)
    except (ValueError, RuntimeError) as problem:
        return _Record(error=f"RDKit cannot standardise the structure ({' '.join(str(problem).split())})")
    origins = np.array(used.origins, "<i4").tobytes()
    return _Record(with_cip_labels(used), None, used.smiles, origins, used.smiles != written.smiles)


def canonical_graphs(texts: Sequence[str], *, molblocks: bool, as_written: bool) -> Columns:
    """Return each molecule's graph, which no spelling changes, or its `error`. Texts are SMILES or SDF structures.

    `smiles` is the structure used, whose atom i is node i. `origins` holds each node's index in the text's own atoms
    (int32). `changed` says whether a salt, solvent or charge was removed, which `as_written` prevents.
    """
    with _silently():
        records = [_record(text, molblocks, as_written) for text in texts]
    columns = {name: [getattr(record, name) for record in records] for name in _Record._fields}
    return _graphs(columns.pop("molecule")) | columns


def parse_smiles(texts: Sequence[str]) -> Columns:
    """Return each molecule's graph as it is spelled, or its `error`. Runs before format 3 were trained on these."""
    with _silently():
        parsed = [_parse(text) for text in texts]
    return {"error": [error for _, error in parsed]} | _graphs([molecule for molecule, _ in parsed])


def molblock_smiles(blocks: Sequence[str]) -> Columns:
    """Return the `smiles` of each structure of an SDF file for `parse_smiles`, or None where RDKit rejects it."""
    from rdkit import Chem

    with _silently():
        return {"smiles": [mol if mol is None else Chem.MolToSmiles(mol) for mol in map(Chem.MolFromMolBlock, blocks)]}


def murcko_scaffolds(texts: Sequence[str]) -> Columns:
    """Return each molecule's `scaffold` as SMILES without stereochemistry, or None where RDKit rejects it."""
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    with _silently():
        molecules = (_parse(text)[0] for text in texts)
        return {"scaffold": [mol if mol is None else MurckoScaffoldSmiles(mol=mol) for mol in molecules]}
