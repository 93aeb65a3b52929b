"""Molecules as atoms and bonds, through RDKit."""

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
