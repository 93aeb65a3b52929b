"""One spelling for each molecule, so that neither its atom order nor its drawing style reaches a model."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from rdkit import Chem
from rdkit.Chem import rdCIPLabeler, rdqueries
from rdkit.Chem.MolStandardize import rdMolStandardize
from rdkit.Chem.rdMolDescriptors import CalcMolFormula

_POLAR_OXIDE = Chem.MolFromSmarts("[#15,#16,#33,#34;+,+2]-[OX1-]")
# Nitro groups and N-oxides, the commonest charges, have their one form from RDKit's parser.
_MOVABLE_CHARGE = Chem.MolFromSmarts("[!+0;!$([#7+]-[OX1-]);!$([OX1-]-[#7+])]")
_AZOLIUM = Chem.MolFromSmarts("[nX3+;r5;!$(n[O-])]:[c;r5]:[nX3+0;r5]")
_NORMALIZERS = (
    rdMolStandardize.NormalizerFromData(
        "Azide and diazo\t[#6,#7;-:1]-[NX2+:2]#[NX1+0:3]>>[*+0:1]=[*+:2]=[*-:3]", rdMolStandardize.CleanupParameters()
    ),
    rdMolStandardize.Normalizer(),
)
_BOUND_SALT_METAL = Chem.MolFromSmarts("[Li,Na,K,Rb,Cs,Mg,Ca,Sr,Ba,Al,Zn,Ag;!D0]")
# RDKit's default would take cisplatin apart too. These are the bonds that stand for an ionic one.
_DISCONNECTOR = rdMolStandardize.MetalDisconnector()
_DISCONNECTOR.SetMetalNof(Chem.MolFromSmarts("[Li,Na,K,Rb,Cs,Mg,Ca,Sr,Ba]~[#7,#8,#16,F,Cl,Br,I]"))
_DISCONNECTOR.SetMetalNon(Chem.MolFromSmarts("[Al,Zn,Ag]-!@[#7,#8,#16,F,Cl,Br,I]"))
_HYDROGENS = Chem.RemoveHsParameters()
_HYDROGENS.removeDefiningBondStereo = True  # a 3D file fixes the side of an imine's hydrogen, which flips freely

_CIP_STEPS = 200_000  # Symmetric cages can take hours; a protein takes under a thousand steps.
_CHIRALITY = {label: Chem.ChiralType.values[code] for code, label in enumerate("RSrs", start=1)}
_STEREO = {"Z": Chem.BondStereo.STEREOZ, "E": Chem.BondStereo.STEREOE}
_HAS_LABEL = rdqueries.HasPropQueryAtom("_CIPCode")
_TETRAHEDRAL = (Chem.ChiralType.CHI_TETRAHEDRAL_CW, Chem.ChiralType.CHI_TETRAHEDRAL_CCW)


class Canonical(NamedTuple):
    """A molecule as RDKit reads its canonical SMILES, so that all of it follows from that text."""

    molecule: Chem.Mol
    smiles: str
    origins: Sequence[int]
    """Each atom's index in the user's structure."""

    @classmethod
    def of(cls, molecule: Chem.Mol, origins: Sequence[int], read_from: str = "", before: Self | None = None) -> Self:
        """Return the canonical form of a molecule. It is not parsed again if it was `read_from` that, or `before`."""
        smiles = Chem.MolToSmiles(molecule)
        if smiles == read_from:
            return cls(molecule, smiles, origins)
        reread = before.molecule if before and before.smiles == smiles else Chem.MolFromSmiles(smiles)
        if reread is None or reread.GetNumAtoms() != len(origins):
            raise ValueError(f"it cannot read back {smiles!r}")
        return cls(reread, smiles, [origins[index] for index in written_order(molecule)])

    def edited(self, molecule: Chem.Mol) -> Self:
        """Return the canonical form of a copy whose bonds or charges were changed, and whose atoms kept their order."""
        Chem.SanitizeMol(molecule)
        Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)  # an amine without its proton is not chiral
        return self.of(molecule, self.origins, before=self)


def written_order(molecule: Chem.Mol) -> list[int]:
    """Return the atoms in the order of the SMILES that was last written for the molecule."""
    return list(map(int, molecule.GetProp("_smilesAtomOutputOrder").strip("[,]").split(",")))


def _atoms(molecule: Chem.Mol) -> list[Chem.Atom]:
    return list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))


def _without_stereo_groups(molecule: Chem.Mol) -> Chem.Mol:
    """Settle on one drawing of a racemate, which CXSMILES and SDF may give as either enantiomer."""
    for group in molecule.GetStereoGroups():
        if group.GetGroupType() != Chem.StereoGroupType.STEREO_ABSOLUTE and len(group.GetAtoms()) == 1:
            group.GetAtoms()[0].SetChiralTag(Chem.ChiralType.CHI_UNSPECIFIED)
    Chem.CanonicalizeEnhancedStereo(molecule)
    editable = Chem.RWMol(molecule)
    editable.SetStereoGroups([])
    return editable.GetMol()


def _without_marks(molecule: Chem.Mol, origins: Sequence[int]) -> Canonical:
    """Drop atom maps, drawn hydrogens, and the shapes other than tetrahedra that come with 3D coordinates."""
    for atom, origin in zip(_atoms(molecule), origins, strict=True):
        atom.SetAtomMapNum(0)
        atom.SetIntProp("origin", origin)
        if atom.GetChiralTag() not in _TETRAHEDRAL:
            atom.SetChiralTag(Chem.ChiralType.CHI_UNSPECIFIED)
    molecule = Chem.RemoveHs(molecule, _HYDROGENS)
    Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)  # map numbers can make a centre look chiral
    return Canonical.of(molecule, [atom.GetIntProp("origin") for atom in _atoms(molecule)])


def _with_ions(drawn: Canonical) -> Canonical:
    """Write a salt as ions, even if a bond was drawn to its sodium."""
    return drawn.edited(_DISCONNECTOR.Disconnect(drawn.molecule))


def _without_polar_oxides(drawn: Canonical) -> Canonical:
    """Write S=O and P=O for S+ O- and P+ O-. RDKit's normaliser prefers the charges, but most molecules skip it."""
    if not drawn.molecule.HasSubstructMatch(_POLAR_OXIDE):
        return drawn
    molecule = Chem.Mol(drawn.molecule)
    while match := molecule.GetSubstructMatch(_POLAR_OXIDE):
        centre, oxygen = map(molecule.GetAtomWithIdx, match)
        centre.SetFormalCharge(centre.GetFormalCharge() - 1)
        oxygen.SetFormalCharge(0)
        molecule.GetBondBetweenAtoms(*match).SetBondType(Chem.BondType.DOUBLE)
    return drawn.edited(molecule)


def _normalised(drawn: Canonical) -> Canonical:
    """Apply RDKit's normaliser, unless it breaks a ring or adds hydrogens to one, as it does to a sydnone's."""
    molecule = Chem.Mol(drawn.molecule)
    try:
        for normalizer in _NORMALIZERS:
            normalizer.normalizeInPlace(molecule)
        result = _without_polar_oxides(drawn.edited(molecule))
    except ValueError:
        return drawn
    return result if CalcMolFormula(result.molecule) == CalcMolFormula(drawn.molecule) else drawn


def _with_charges_swapped(drawn: Canonical, first: int, second: int) -> Canonical:
    molecule = Chem.Mol(drawn.molecule)
    molecule.GetAtomWithIdx(first).SetFormalCharge(0)
    molecule.GetAtomWithIdx(second).SetFormalCharge(1)
    try:
        return drawn.edited(molecule)
    except ValueError:  # no arrangement of double bonds puts the charge there
        return drawn


def with_charges_placed(drawn: Canonical) -> Canonical:
    """Choose one resonance form for groups such as azides, amidinium and imidazolium ions.

    Neutralise first: a proton taken from a charge that has moved would leave another tautomer.
    """
    if "[" not in drawn.smiles or not drawn.molecule.HasSubstructMatch(_MOVABLE_CHARGE):
        return drawn
    result = _normalised(drawn)
    while True:
        forms = [_with_charges_swapped(result, *ends[::2]) for ends in result.molecule.GetSubstructMatches(_AZOLIUM)]
        first = min([result, *forms], key=lambda form: form.smiles)
        if first is result:
            return result
        result = first


def canonical(molecule: Chem.Mol, read_from: str) -> Canonical:
    """Return the same substance, with its salts and charges, in canonical order. `with_charges_placed` completes it."""
    if len(molecule.GetStereoGroups()):
        molecule = _without_stereo_groups(molecule)
    result = Canonical.of(molecule, range(molecule.GetNumAtoms()), read_from)
    if "[" not in result.smiles:  # SMILES puts every charge, metal, map number and stereocentre in brackets
        return result
    if any(mark in result.smiles for mark in (":", "[H]", "@SP", "@TB", "@OH")):
        result = _without_marks(result.molecule, result.origins)
    if result.molecule.HasSubstructMatch(_BOUND_SALT_METAL):
        result = _with_ions(result)
    return _without_polar_oxides(result)


def _has_stereo(smiles: str) -> bool:
    return "@" in smiles or "/" in smiles or "\\" in smiles


def label_stereo(molecule: Chem.Mol, smiles: str) -> bool:
    """Turn the chiral tags into R, S, r and s as 1 to 4, and mark double bonds Z or E. Say whether all got a label."""
    if not _has_stereo(smiles):
        return True
    rdCIPLabeler.AssignCIPLabels(molecule, maxRecursiveIterations=_CIP_STEPS)
    centres = 0
    for atom in molecule.GetAtomsMatchingQuery(_HAS_LABEL) if "@" in smiles else ():
        label = atom.GetProp("_CIPCode")
        atom.SetChiralTag(_CHIRALITY.get(label, atom.GetChiralTag()))
        centres += label in _CHIRALITY
    is_complete = centres == smiles.count("@") - smiles.count("@@")
    if "/" in smiles or "\\" in smiles:
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
            if bond.HasProp("_CIPCode"):
                bond.SetStereo(_STEREO.get(bond.GetProp("_CIPCode").upper(), bond.GetStereo()))
            elif bond.GetStereo():
                is_complete = False
    return is_complete


def with_cip_labels(structure: Canonical) -> Chem.Mol:
    """Return the molecule with R, S, r and s as chiral tags 1 to 4, and Z or E on its double bonds.

    RDKit's own tags say how the neighbours are listed, which tells a model little. Where the labeller gives up, the
    tags of the canonical SMILES stay: they too tell stereoisomers apart.
    """
    molecule = Chem.Mol(structure.molecule) if _has_stereo(structure.smiles) else structure.molecule
    try:
        label_stereo(molecule, structure.smiles)
    except RuntimeError:
        return structure.molecule
    return molecule
