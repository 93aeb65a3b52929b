"""From RDKit's molecules to the codes of their atoms and bonds, numbered as in the Open Graph Benchmark."""

from array import array
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rdkit.Chem import Atom, Bond, BondStereo, BondType, HybridizationType, Mol


class _Feature(NamedTuple):
    get: Callable[[Any], int]
    known: Sequence[int]
    """The values that have a code of their own. All others share the next."""
    marks: str = ""
    """If a canonical SMILES has none of these characters, the value is 0 throughout its molecule."""


_ATOMS = (
    _Feature(Atom.GetAtomicNum, range(1, 119)),
    _Feature(Atom.GetChiralTag, range(4), "@"),
    _Feature(Atom.GetTotalDegree, range(11)),
    _Feature(Atom.GetFormalCharge, range(-5, 6), "["),
    _Feature(Atom.GetTotalNumHs, range(9)),
    _Feature(Atom.GetNumRadicalElectrons, range(5), "["),
    _Feature(Atom.GetHybridization, [HybridizationType.names[name] for name in ("SP", "SP2", "SP3", "SP3D", "SP3D2")]),
    _Feature(Atom.GetIsAromatic, range(2)),
    _Feature(Atom.IsInRing, range(2)),
)
_STEREO = [BondStereo.names[f"STEREO{name}"] for name in ("NONE", "Z", "E", "CIS", "TRANS", "ANY")]
_BONDS = (
    _Feature(Bond.GetBondType, [BondType.names[name] for name in ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")]),
    _Feature(Bond.GetStereo, _STEREO, "/\\"),
    _Feature(Bond.GetIsConjugated, range(2)),
)
_ZERO = array("i", [0])


def _lookup(features: Sequence[_Feature]) -> NDArray[np.uint8]:
    """Return [features, 256]: the code of each value, modulo 256."""
    lookup = np.empty((len(features), 256), np.uint8)
    for codes, feature in zip(lookup, features, strict=True):
        codes[:] = len(feature.known)
        codes[list(map(int, feature.known))] = np.arange(len(feature.known))
    return lookup


_ATOM_CODES = _lookup(_ATOMS)
_BOND_CODES = _lookup(_BONDS)


class _Values:
    """The features of the atoms, or of the bonds, of one molecule after another."""

    def __init__(self, features: Sequence[_Feature]) -> None:
        self.features = features
        self.columns = [array("i") for _ in features]
        self.offsets = [0]

    def add(self, items: list[Any], smiles: str | None) -> None:
        """Add a molecule's atoms or bonds. Calls into RDKit are the cost, so `smiles` saves those that it can."""
        for (get, _, marks), column in zip(self.features, self.columns, strict=True):
            is_zero = marks and smiles and not any(map(smiles.__contains__, marks))
            column.extend(_ZERO * len(items) if is_zero else map(get, items))
        self.offsets.append(self.offsets[-1] + len(items))

    def codes(self, lookup: NDArray[np.uint8]) -> NDArray[np.uint8]:
        values = np.frombuffer(b"".join(self.columns), np.intc).reshape(len(lookup), -1).T
        return lookup[np.arange(len(lookup)), values.astype(np.uint8)]

    def pieces(self, rows: NDArray[Any]) -> list[bytes]:
        return [rows[start:end].tobytes() for start, end in pairwise(self.offsets)]


class MoleculeCodes:
    """Gathers the graphs of molecules one by one, so that each molecule can be freed at once."""

    def __init__(self) -> None:
        self._atoms = _Values(_ATOMS)
        self._bonds = _Values(_BONDS)
        self._ends = array("i"), array("i")

    def add(self, molecule: Mol | None, smiles: str | None = None, order: Sequence[int] | None = None) -> None:
        """Add a molecule, with its atoms in `order` if that is given. None is a graph without nodes."""
        molecule = Mol() if molecule is None else molecule
        order = order or range(molecule.GetNumAtoms())
        # Indexing makes far fewer calls than RDKit's iterators do.
        bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
        self._atoms.add(list(map(molecule.GetAtomWithIdx, order)), smiles)
        self._bonds.add(bonds, smiles)
        nodes = sorted(range(len(order)), key=order.__getitem__)
        for ends, get in zip(self._ends, (Bond.GetBeginAtomIdx, Bond.GetEndAtomIdx), strict=True):
            ends.extend(map(nodes.__getitem__, map(get, bonds)))

    def columns(self) -> dict[str, list[Any]]:
        """Return as bytes each molecule's `atoms` and `bonds` (uint8 codes) and `ends` (int32 pairs).

        Bonds are in the order of a `Structure`'s edges, since sorting them in a table takes longer.
        """
        first, second = (np.frombuffer(ends, np.intc) for ends in self._ends)
        ends = np.array([np.minimum(first, second), np.maximum(first, second)], "<i4").T
        molecules = np.searchsorted(self._bonds.offsets, np.arange(len(ends)), side="right")
        order = np.lexsort((ends[:, 1], ends[:, 0], molecules))
        return {
            "atoms": self._atoms.pieces(self._atoms.codes(_ATOM_CODES)),
            "bonds": self._bonds.pieces(self._bonds.codes(_BOND_CODES)[order]),
            "ends": self._bonds.pieces(ends[order]),
        }
