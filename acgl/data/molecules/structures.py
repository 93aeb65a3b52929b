"""From a user's SMILES, SDF record or RDKit molecule to the structure that a model sees, or to why there is none."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rdkit import Chem

from acgl.data.molecules.canonical import canonical, label_stereo, with_charges_placed, with_cip_labels, written_order
from acgl.data.molecules.chemistry import NO_STRUCTURE
from acgl.data.molecules.salts import differs_from_parent, parent

_PARSER = Chem.SmilesParserParams()
_PARSER.parseName = False  # Otherwise `CC O` would pass as ethane, named O.
_LENIENT_PARSER = Chem.SmilesParserParams()
_LENIENT_PARSER.parseName = _LENIENT_PARSER.sanitize = _LENIENT_PARSER.removeHs = False

# One piece of ordinary atoms. In brackets stand only neutral nitrogen or oxygen, a chiral carbon and a nitro group.
_PLAIN = re.compile(
    r"(?:O=\[N\+\]\(\[O-\]\)|\[N\+\]\(=O\)\[O-\]|[-=#/\\()%\dBCNPSFIlrcnos]++|O|\[(?:[NnO]|C@@?)H?2?\])*+"
)
_MOST_PLAIN_RINGS = 6  # In cages and large fused systems, what RDKit takes as aromatic may depend on the atoms' order.
_RING_BOND = re.compile(r"%\d\d|\d(?!\])")
_PLAIN_CHECKS = Chem.SANITIZE_ALL ^ Chem.SANITIZE_CLEANUP_ORGANOMETALLICS
# The ions of screening libraries, which are drawn at pH 7. Neutralising them moves a proton and nothing else.
_NEUTRAL = {
    "[NH+]": "[N]",
    "[NH2+]": "[NH]",
    "[NH3+]": "[NH2]",
    "[nH+]": "[n]",
    "C(=O)[O-]": "C(=O)[OH]",
    "O=C([O-])": "O=C([OH])",
}
_COMMON_ION = re.compile("|".join(map(re.escape, _NEUTRAL)))

Parsed = tuple[Chem.Mol | None, str | None]


class Standard(NamedTuple):
    """A standardised molecule with CIP labels, or else an error."""

    molecule: Chem.Mol | None = None
    smiles: str | None = None
    origins: Sequence[int] = ()
    """For each atom of `smiles`, its index in the user's structure."""
    order: Sequence[int] | None = None
    """For each atom of `smiles`, its index in `molecule`, unless they are in the same order."""
    changed: bool = False
    error: str | None = None


def _one_line(problem: object) -> str:
    return " ".join(str(problem).split())


def from_smiles(smiles: str) -> Parsed:
    """Return a molecule, or why there is none."""
    if not smiles:
        return None, "the SMILES is empty"
    # RDKit skips non-ASCII characters at either end, which would change the molecule unnoticed.
    molecule = Chem.MolFromSmiles(smiles, _PARSER) if smiles.isascii() else None
    if molecule is not None:
        return molecule, None
    unchecked = Chem.MolFromSmiles(smiles, _LENIENT_PARSER)
    problems = [] if unchecked is None else Chem.DetectChemistryProblems(unchecked)
    cause = f" ({_one_line(problems[0].Message())})" if len(problems) else ""
    return None, f"{smiles!r} is not valid SMILES{cause}"


def from_record(structure: str | bytes) -> Parsed:
    """Return the molecule in an SDF record, or in the bytes that RDKit made of one, or why there is none."""
    if isinstance(structure, str):
        molecule = Chem.MolFromMolBlock(structure)
    else:
        try:
            molecule = Chem.RemoveHs(Chem.Mol(structure))  # This also sanitises it, as parsing would have.
            Chem.SetDoubleBondNeighborDirections(molecule)  # or an E or Z that a program set would be lost
        except (ValueError, RuntimeError) as problem:
            return None, f"RDKit does not accept the molecule ({_one_line(problem)})"
    return (molecule, None) if molecule is not None and molecule.GetNumAtoms() else (None, NO_STRUCTURE)


def standardised(parsed: Parsed, read_from: str, as_written: bool) -> Standard:
    """Take a molecule through every step. `read_from` is its SMILES, if it has one."""
    molecule, error = parsed
    if molecule is None or not molecule.GetNumAtoms():
        return Standard(error=error)
    try:
        drawn = canonical(molecule, read_from)
        used = with_charges_placed(drawn) if as_written else parent(drawn)
        changed = not as_written and differs_from_parent(drawn, used)
    except (ValueError, RuntimeError) as problem:
        return Standard(error=f"RDKit cannot standardise the structure ({_one_line(problem)})")
    return Standard(with_cip_labels(used), used.smiles, used.origins, changed=changed)


def if_plain(written: str, as_written: bool) -> Standard | None:
    """Return what `standardised` would, with one parsing, if the SMILES shows that no other step would change it.

    That holds for most drug-like molecules. For all others, return None.
    """
    text = written if as_written else _COMMON_ION.sub(lambda ion: _NEUTRAL[ion[0]], written)
    if not _PLAIN.fullmatch(text) or len(_RING_BOND.findall(text)) > 2 * _MOST_PLAIN_RINGS:
        return None
    # The parser's own sanitising also looks for hydrogens and metals, of which there are none.
    if not text or (molecule := Chem.MolFromSmiles(text, _LENIENT_PARSER)) is None:
        return None
    try:
        Chem.SanitizeMol(molecule, _PLAIN_CHECKS)
        Chem.AssignStereochemistry(molecule, cleanIt=True)
        smiles = Chem.MolToSmiles(molecule)
        if smiles.count("+") != text.count("+"):  # Sanitising turns a five-valent nitrogen and the like into charges.
            return None
        order = range(molecule.GetNumAtoms()) if smiles == text else written_order(molecule)
        return Standard(molecule, smiles, order, order, text != written) if label_stereo(molecule, smiles) else None
    except (ValueError, RuntimeError):
        return None
