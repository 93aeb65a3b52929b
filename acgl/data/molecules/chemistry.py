"""Molecules as atoms and bonds, through RDKit. Worker processes import this file, so it stays light."""

import threading
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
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


class _Getter(NamedTuple):
    """How to get one number from an atom or a bond."""

    get: Callable[[Any], int]
    known: Sequence[int] = ()
    """The values that have a code of their own. All others share the next."""
    marks: str = ""
    """If a SMILES has none of these characters, the number is 0 in all of its molecule."""


@cache
def _getters() -> tuple[list[_Getter], list[_Getter]]:
    """Return the features of atoms, and those of bonds followed by their two ends.

    Values are numbered as in the Open Graph Benchmark, so that one model serves both inputs.
    """
    from rdkit.Chem import Atom, Bond, BondStereo, BondType, HybridizationType

    orbitals = [int(HybridizationType.names[name]) for name in ("SP", "SP2", "SP3", "SP3D", "SP3D2")]
    kinds = [int(BondType.names[name]) for name in ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")]
    stereo = [int(BondStereo.names[f"STEREO{name}"]) for name in ("NONE", "Z", "E", "CIS", "TRANS", "ANY")]
    of_atoms = [
        _Getter(Atom.GetAtomicNum, range(1, 119)),
        _Getter(Atom.GetChiralTag, range(4), "@"),
        _Getter(Atom.GetTotalDegree, range(11)),
        _Getter(Atom.GetFormalCharge, range(-5, 6), "+-"),
        _Getter(Atom.GetTotalNumHs, range(9)),
        _Getter(Atom.GetNumRadicalElectrons, range(5), "["),
        _Getter(Atom.GetHybridization, orbitals),
        _Getter(Atom.GetIsAromatic, range(2)),
        _Getter(Atom.IsInRing, range(2)),
    ]
    of_bonds = [
        _Getter(Bond.GetBondType, kinds),
        _Getter(Bond.GetStereo, stereo, "/\\"),
        _Getter(Bond.GetIsConjugated, range(2)),
        _Getter(Bond.GetBeginAtomIdx),
        _Getter(Bond.GetEndAtomIdx),
    ]
    return of_atoms, of_bonds


@cache
def _lookup() -> NDArray[np.uint8]:
    """Return [features, 256]: the code of each value, modulo 256, for the features of atoms and then of bonds."""
    features = [getter.known for getters in _getters() for getter in getters if getter.known]
    lookup = np.empty((len(features), 256), np.uint8)
    for codes, known in zip(lookup, features, strict=True):
        codes[:] = len(known)
        codes[np.array(known)] = np.arange(len(known))
    return lookup


class _Numbers:
    """The numbers of the atoms, or of the bonds, of one molecule after another."""

    def __init__(self, getters: list[_Getter]) -> None:
        self.getters = getters
        self.columns = [array("i") for _ in getters]
        self.offsets = [0]

    def add(self, items: list[Any], smiles: str | None) -> None:
        """Add a molecule's atoms or bonds. Calls into RDKit are the cost, so `smiles` saves those that it can."""
        characters = set(smiles or "")
        for (get, _, marks), column in zip(self.getters, self.columns, strict=True):
            is_zero = marks and smiles and characters.isdisjoint(marks)
            column.extend(array("i", [0]) * len(items) if is_zero else map(get, items))
        self.offsets.append(self.offsets[-1] + len(items))

    def rows(self) -> NDArray[np.intc]:
        return np.frombuffer(b"".join(self.columns), np.intc).reshape(len(self.columns), -1).T

    def pieces(self, rows: NDArray[Any]) -> list[bytes]:
        return [rows[start:end].tobytes() for start, end in pairwise(self.offsets)]


class _Graphs:
    """Gathers the graphs of molecules one by one, so that each molecule can be freed at once."""

    def __init__(self) -> None:
        self.atoms, self.bonds = map(_Numbers, _getters())

    def add(self, molecule: Any, smiles: str | None = None) -> None:
        """Add a molecule, which has no atoms if it is None. `smiles` is what RDKit writes for it, if that is known."""
        atoms = bonds = []
        if molecule is not None:  # Indexing makes far fewer calls than RDKit's iterators do.
            atoms = list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))
            bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
        self.atoms.add(atoms, smiles)
        self.bonds.add(bonds, smiles)

    def columns(self) -> Columns:
        """Return as bytes each molecule's `atoms` and `bonds` (uint8 codes) and `ends` (int32 pairs)."""
        lookup = _lookup()
        features = np.arange(len(lookup))
        bonds = self.bonds.rows()
        return {
            "atoms": self.atoms.pieces(lookup[features[: len(ATOM_FEATURES)], self.atoms.rows() % 256]),
            "bonds": self.bonds.pieces(lookup[features[len(ATOM_FEATURES) :], bonds[:, :-2] % 256]),
            "ends": self.bonds.pieces(bonds[:, -2:].astype("<i4")),
        }


def _parse_structure(structure: str | bytes) -> tuple[Any, str | None]:
    """Return the molecule in an SDF record, or in the bytes that RDKit made of one, or why there is none."""
    from rdkit import Chem

    if isinstance(structure, str):
        molecule = Chem.MolFromMolBlock(structure)
    else:
        try:
            molecule = Chem.RemoveHs(Chem.Mol(structure))  # This also sanitises it, as parsing would have.
        except (ValueError, RuntimeError) as problem:
            return None, f"RDKit does not accept the molecule ({' '.join(str(problem).split())})"
    return (molecule, None) if molecule is not None and molecule.GetNumAtoms() else (None, NO_STRUCTURE)


class _Record(NamedTuple):
    error: str | None = None
    smiles: str | None = None
    origins: bytes = b""
    changed: bool = False


def _standardised(text: Any, molblock: bool, as_written: bool) -> tuple[Any, _Record]:
    from acgl.data.molecules.canonical import canonical, if_plain, with_charges_placed, with_cip_labels
    from acgl.data.molecules.salts import differs_from_parent, parent

    molecule, error = _parse_structure(text) if molblock else _parse(text)
    if molecule is None or not molecule.GetNumAtoms():
        return None, _Record(error)
    changed = False
    try:
        if not molblock and (used := if_plain(molecule, text)):
            labelled = used.molecule
        else:
            drawn = canonical(molecule, text)
            used = with_charges_placed(drawn) if as_written else parent(drawn)
            changed = not as_written and differs_from_parent(drawn, used)
            labelled = with_cip_labels(used)
    except (ValueError, RuntimeError) as problem:
        return None, _Record(f"RDKit cannot standardise the structure ({' '.join(str(problem).split())})")
    return labelled, _Record(None, used.smiles, np.array(used.origins, "<i4").tobytes(), changed)


def canonical_graphs(texts: Sequence[str | bytes], *, molblocks: bool, as_written: bool) -> Columns:
    """Return each molecule's graph, which no spelling changes, or its `error`.

    Texts are SMILES, or else SDF structures or the bytes of RDKit's molecules. `smiles` is the structure used, whose
    atom i is node i. `origins` holds each node's index in the text's own atoms (int32). `changed` says whether a salt,
    solvent or charge was removed, which `as_written` prevents.
    """
    graphs = _Graphs()
    records = []
    with _silently():
        for text in texts:
            molecule, record = _standardised(text, molblocks, as_written)
            graphs.add(molecule, record.smiles)
            records.append(record)
    return graphs.columns() | {name: [getattr(record, name) for record in records] for name in _Record._fields}


def parse_smiles(texts: Sequence[str]) -> Columns:
    """Return each molecule's graph as it is spelled, or its `error`. Runs before format 3 were trained on these."""
    graphs = _Graphs()
    errors = []
    with _silently():
        for molecule, error in map(_parse, texts):
            graphs.add(molecule)
            errors.append(error)
    return {"error": errors} | graphs.columns()


def molblock_smiles(blocks: Sequence[str | bytes]) -> Columns:
    """Return the `smiles` of each structure of an SDF file for `parse_smiles`, or None where RDKit rejects it."""
    from rdkit import Chem

    with _silently():
        return {"smiles": [mol if mol is None else Chem.MolToSmiles(mol) for mol, _ in map(_parse_structure, blocks)]}


def murcko_scaffolds(texts: Sequence[str]) -> Columns:
    """Return each molecule's `scaffold` as SMILES without stereochemistry, or None where RDKit rejects it."""
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    with _silently():
        molecules = (_parse(text)[0] for text in texts)
        return {"scaffold": [mol if mol is None else MurckoScaffoldSmiles(mol=mol) for mol in molecules]}
