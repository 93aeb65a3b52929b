"""The parent of a salt or solvate: the compound itself, without counter-ions, solvents or avoidable charges."""

from functools import cache, lru_cache

from rdkit import Chem
from rdkit.Chem.MolStandardize import rdMolStandardize
from rdkit.Chem.rdMolDescriptors import CalcMolFormula

from acgl.data.molecules.canonical import Canonical, with_charges_placed

# These add to RDKit's list. All are neutral where they can be, and without stereochemistry.
_SOLVENTS = {
    "alcohols": "CO CCO CCCO CC(C)O CCCCO CC(C)(C)O OCCO CC(O)CO OCC(O)CO",
    "ethers": "CCOCC COC(C)(C)C C1CCOC1 C1COCCO1",
    "polar": "CC(C)=O CCC(C)=O CCOC(C)=O CC#N CN(C)C=O CC(=O)N(C)C CN1CCCC1=O CS(C)=O",
    "nonpolar": "ClCCl ClC(Cl)Cl c1ccccc1 Cc1ccccc1 CCCCCC CCCCCCC C1CCCCC1",
}
_SALT_FORMERS = {
    "mesylate, esylate, isethionate, edisylate": "CS(=O)(=O)O CCS(=O)(=O)O OCCS(=O)(=O)O OS(=O)(=O)CCS(=O)(=O)O",
    "besylate, tosylate, closylate": "OS(=O)(=O)c1ccccc1 Cc1ccc(cc1)S(=O)(=O)O Clc1ccc(cc1)S(=O)(=O)O",
    "napsylate, napadisylate": "OS(=O)(=O)c1ccc2ccccc2c1 OS(=O)(=O)c1cccc2c(cccc12)S(=O)(=O)O",
    "camsylate": "CC1(C)C2CCC1(CS(=O)(=O)O)C(=O)C2",
    "alkyl sulfates": "COS(=O)(=O)O CCOS(=O)(=O)O CCCCCCCCCCCCOS(=O)(=O)O",
    "docusate": "CCCCC(CC)COC(=O)CC(C(=O)OCC(CC)CCCC)S(=O)(=O)O",
    "fluorinated": "OC(=O)C(F)(F)F OS(=O)(=O)C(F)(F)F FC(F)(F)S(=O)(=O)NS(=O)(=O)C(F)(F)F",
    "pamoate, xinafoate": "OC(=O)c1cc2ccccc2c(Cc2c(O)c(cc3ccccc23)C(=O)O)c1O OC(=O)c1ccc2ccccc2c1O",
    "picrate": "Oc1c(cc(cc1[N+](=O)[O-])[N+](=O)[O-])[N+](=O)[O-]",
    "formate, acetate, oxalate": "OC=O CC(=O)O OC(=O)C(=O)O",
}
_COMPOUNDS_OR_SALT_FORMERS = {
    "short acids": "CCC(=O)O OCC(=O)O CC(O)C(=O)O OC(=O)CC(=O)O OC(=O)C=CC(=O)O OC(=O)CCCCC(=O)O",
    "succinate, glutarate, malate": "OC(=O)CCC(=O)O OC(=O)CCCC(=O)O OC(=O)CC(O)C(=O)O",
    "tartrate, citrate": "OC(=O)C(O)C(O)C(=O)O OC(=O)CC(O)(CC(=O)O)C(=O)O",
    "benzoate, salicylate, ascorbate": "OC(=O)c1ccccc1 OC(=O)c1ccccc1O OCC(O)C1OC(=O)C(O)=C1O",
    "fatty acids": "CCCCCCCCCCCC(=O)O CCCCCCCCCCCCCCCC(=O)O CCCCCCCCCCCCCCCCCC(=O)O CCCCCCCCC=CCCCCCCCC(=O)O",
    "gluconate, gluceptate": "OCC(O)C(O)C(O)C(O)C(=O)O OCC(O)C(O)C(O)C(O)C(O)C(=O)O",
    "glucuronate, mucate": "OC1OC(C(=O)O)C(O)C(O)C1O OC(=O)C(O)C(O)C(O)C(O)C(=O)O",
    "lactobionate": "OCC(O)C(OC1OC(CO)C(O)C(O)C1O)C(O)C(O)C(=O)O",
    "mandelate, hippurate, gentisate": "OC(=O)C(O)c1ccccc1 OC(=O)CNC(=O)c1ccccc1 OC(=O)c1cc(O)ccc1O",
    "orotate, teoclate": "OC(=O)c1cc(=O)[nH]c(=O)[nH]1 Cn1c(=O)c2[nH]c(Cl)nc2n(C)c1=O",
    "saccharinate": "O=C1NS(=O)(=O)c2ccccc12",
    "amino acids": "NCCCCC(N)C(=O)O NC(N)=NCCCC(N)C(=O)O N=C(N)NCCCC(N)C(=O)O NC(CC(=O)O)C(=O)O NC(CCC(=O)O)C(=O)O",
    "amines": "CCNCC CCN(CC)CC CC(C)N CC(C)(C)N NCCN C1CNCCN1 C1COCCN1 c1ccncc1 NC1CCCCC1 C1CCC(CC1)NC1CCCCC1",
    "amino alcohols": "NCCO OCCNCCO OCCN(CCO)CCO OCCN1CCCC1 NC(CO)(CO)CO CNCC(O)C(O)C(O)C(O)CO",
    "benzathine": "c1ccc(CNCCNCc2ccccc2)cc1",
    "ammonium ions": "C[N+](C)(C)CCO C[N+](C)(C)C CC[N+](CC)(CC)CC CCCC[N+](CCCC)(CCCC)CCCC",
}
_LISTS = (_SOLVENTS, _SALT_FORMERS, _COMPOUNDS_OR_SALT_FORMERS)
"""From the least to the most likely to be the compound, where every part of a salt is on a list."""
_UNLISTED = len(_LISTS)

_NONMETALS = "#0,#1,#2,#5,#6,#7,#8,#9,#10,#14,#15,#16,#17,#18,#33,#34,#35,#36,#52,#53,#54"
_METAL = "&".join(f"!{element}" for element in _NONMETALS.split(","))
_ANY_METAL = Chem.MolFromSmarts(f"[{_METAL}]")
_COMPLEXED_METAL = Chem.MolFromSmarts(f"[{_METAL}&!$([Li,Na,K,Rb,Cs,Mg,Ca,Sr,Ba,Al,Zn,Ag;D0])]")
# The carbon of carbonate, cyanide, cyanate or thiocyanate does not make a fragment organic.
_ORGANIC_CARBON = Chem.MolFromSmarts("[#6;!$(C(=O)([OD1])[OD1]);!$([CD1]#N);!$([CX2](~[ND1])~[OD1,SD1])]")
_ACID_OXYGENS = [Chem.MolFromSmarts(f"[OX2H,OX1-;$(O-[{centre};+0]=O)]") for centre in "SPC"]  # strongest first
_ION = Chem.MolFromSmarts("[!+0;!$([#7+;H0]-[OX1-]);!$([OX1-]-[#7+;H0])]")
_UNCHARGER = rdMolStandardize.Uncharger()
_REMOVER = rdMolStandardize.FragmentRemover("", False)


@cache
def _list_positions() -> dict[str, int]:
    return {
        Chem.CanonSmiles(smiles): position
        for position, families in enumerate(_LISTS)
        for smiles in " ".join(families.values()).split()
    }


@lru_cache(4096)
def _standing(smiles: str) -> int:
    """Rank a neutral fragment by how likely it is to be the compound itself."""
    molecule = Chem.MolFromSmiles(smiles)
    plain = Chem.MolToSmiles(molecule, isomericSmiles=False)
    if plain in _list_positions():
        return _list_positions()[plain]
    return _UNLISTED if _REMOVER.remove(molecule).GetNumAtoms() else _UNLISTED - 1


def _set_charge(oxygen: Chem.Atom, charge: int) -> None:
    oxygen.SetFormalCharge(charge)
    oxygen.SetNoImplicit(True)
    oxygen.SetNumExplicitHs(1 + charge)
    oxygen.UpdatePropertyCache()


def _acid_oxygens(molecule: Chem.Mol) -> list[Chem.Atom]:
    return [molecule.GetAtomWithIdx(index) for acid in _ACID_OXYGENS for (index,) in molecule.GetSubstructMatches(acid)]


def _neutral(fragment: Canonical) -> Canonical:
    """Add and remove protons. A charge that must stay, as on a quaternary nitrogen, ionises the strongest acid."""
    if not fragment.molecule.HasSubstructMatch(_ION):
        return fragment
    molecule = Chem.Mol(fragment.molecule)
    Chem.Kekulize(molecule, clearAromaticFlags=True)  # a proton can end a ring's aromaticity
    _UNCHARGER.unchargeInPlace(molecule)
    for oxygen in _acid_oxygens(molecule):
        _set_charge(oxygen, 0)
    result = fragment.edited(molecule)
    if (charge := Chem.GetFormalCharge(result.molecule)) <= 0:
        return result
    molecule = Chem.Mol(result.molecule)
    for oxygen in _acid_oxygens(molecule)[:charge]:
        _set_charge(oxygen, -1)
    return result.edited(molecule)


def _fragments(structure: Canonical) -> list[Canonical]:
    if "." not in structure.smiles:
        return [structure]
    indices = Chem.GetMolFrags(structure.molecule)
    molecules = Chem.GetMolFrags(structure.molecule, asMols=True)
    return [
        Canonical.of(molecule, [structure.origins[index] for index in atoms])
        for molecule, atoms in zip(molecules, indices, strict=True)
    ]


def _joined(fragments: list[Canonical]) -> Canonical:
    if len(fragments) == 1:
        return fragments[0]
    molecule = Chem.MolFromSmiles(".".join(fragment.smiles for fragment in fragments))
    return Canonical.of(molecule, [origin for fragment in fragments for origin in fragment.origins])


def _compounds(fragments: list[Canonical]) -> list[Canonical]:
    """Return the distinct neutral fragments that are no counter-ion or solvent: several for a mixture."""
    distinct = list({neutral.smiles: neutral for neutral in map(_neutral, fragments)}.values())
    if len(distinct) == 1:
        return distinct
    distinct.sort(key=lambda part: (_standing(part.smiles), len(part.origins), part.smiles), reverse=True)
    main, *others = distinct
    # No list is complete, so a much smaller companion counts as a counter-ion or solvent too.
    large = [part for part in others if 2 * len(part.origins) > len(main.origins)]
    return [main, *(part for part in large if _standing(part.smiles) == _UNLISTED)]


def _stripped(structure: Canonical) -> Canonical:
    if "." not in structure.smiles and not structure.molecule.HasSubstructMatch(_ION):
        return structure
    fragments = _fragments(structure)
    dry = [part for part in fragments if part.smiles != "O"] or fragments[:1]
    if structure.molecule.HasSubstructMatch(_COMPLEXED_METAL):
        return _joined(dry)
    if organic := [part for part in dry if part.molecule.HasSubstructMatch(_ORGANIC_CARBON)]:
        return _joined(_compounds(organic))
    return _joined(dry if structure.molecule.HasSubstructMatch(_ANY_METAL) else list(map(_neutral, dry)))


def parent(structure: Canonical) -> Canonical:
    """Return the compound in a salt or solvate, neutralised. A metal complex or inorganic salt loses only water."""
    stripped = _stripped(structure)
    placed = with_charges_placed(stripped)
    # A charge that has moved may now sit beside a proton that can leave.
    return placed if placed.smiles == stripped.smiles else with_charges_placed(_stripped(placed))


def differs_from_parent(structure: Canonical, its_parent: Canonical) -> bool:
    """Say whether `parent` removed a salt, a solvent or a charge, and did not just move a charge."""
    if its_parent.smiles == structure.smiles:
        return False
    if CalcMolFormula(its_parent.molecule) != CalcMolFormula(structure.molecule):
        return True
    return its_parent.smiles != with_charges_placed(structure).smiles
