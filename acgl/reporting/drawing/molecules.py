"""A molecule as RDKit draws it, with a coloured disc under each atom.

RDKit's lines and letters become matplotlib paths, so that one figure serves every file format and stays sharp.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path

from acgl.data.structure import Floats
from acgl.reporting.drawing.colours import Colouring, add_discs
from acgl.reporting.drawing.layout import Edges

_CANVAS = (480, 300)
_LONGEST_BOND = 42
_DISC_PER_BOND = 0.8
_PATH_CODES = {"M": Path.MOVETO, "L": Path.LINETO, "Q": Path.CURVE3, "C": Path.CURVE4, "Z": Path.CLOSEPOLY}
_CIP_STEPS = 200_000


@dataclass(frozen=True)
class Formula:
    """A structural formula whose atom i is node i of its graph."""

    molecule: Any
    elements: list[str]

    def draw(self, axes: Axes, colouring: Colouring | None, points: float, numbers: list[str] | None = None) -> None:
        """Draw on axes that are `points` high. `numbers` go beside the atoms, in place of their R and S."""
        from rdkit import Chem
        from rdkit.Chem.Draw import rdMolDraw2D

        molecule = Chem.Mol(self.molecule)
        for index, number in enumerate(numbers or ()):
            molecule.GetAtomWithIdx(index).SetProp("atomNote", number)
        drawer = rdMolDraw2D.MolDraw2DSVG(*_CANVAS)
        options = drawer.drawOptions()
        options.useBWAtomPalette()  # a red oxygen or a blue nitrogen would pass for a contribution
        options.prepareMolsBeforeDrawing = False
        options.addStereoAnnotation = numbers is None
        options.fixedBondLength = _LONGEST_BOND / 1.5  # RDKit's bonds are 1.5 long
        options.padding = 0.08
        drawer.DrawMolecule(molecule)
        drawer.FinishDrawing()
        places = np.array([tuple(drawer.GetDrawCoords(index)) for index in range(len(self.elements))])
        bond = self._bond_length(places)
        if colouring is not None:
            add_discs(axes, places, _DISC_PER_BOND * bond, colouring, outline=0)
        axes.add_collection(_as_paths(drawer.GetDrawingText(), axes, bond / _LONGEST_BOND * points / _CANVAS[1]))
        axes.set(xlim=(0, _CANVAS[0]), ylim=(_CANVAS[1], 0), aspect="equal")
        axes.set_axis_off()

    def _bond_length(self, places: Floats) -> float:
        ends = [pair for pair in _bonded_pairs(self.molecule) if pair[1] < len(places)]
        lengths = [np.linalg.norm(places[first] - places[second]) for first, second in ends]
        return float(np.median(lengths)) if lengths else _LONGEST_BOND


def formula_of(smiles: str, size: int = 0, edges: Edges | None = None) -> Formula | None:
    """Return the formula of a SMILES, or None if RDKit rejects it. Without RDKit's drawing, raise `ImportError`.

    Given a graph, also return None unless the atoms and bonds are its `size` nodes and its edges, in the same order.
    A benchmark may list its nodes otherwise than its SMILES does, and the colours would fall on the wrong atoms.
    """
    from rdkit import Chem, rdBase
    from rdkit.Chem import rdCIPLabeler, rdDepictor
    from rdkit.Chem.Draw import rdMolDraw2D

    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(smiles)
        if molecule is None or not molecule.GetNumAtoms():
            return None
        if edges is not None and (
            molecule.GetNumAtoms() != size or _bonded_pairs(molecule) != sorted(np.sort(edges).tolist())
        ):
            return None
        elements = [atom.GetSymbol() for atom in molecule.GetAtoms()]
        # RDKit's quick labels confuse R and S at some centres, but symmetric cages can take the exact ones hours.
        with suppress(RuntimeError):
            rdCIPLabeler.AssignCIPLabels(molecule, maxRecursiveIterations=_CIP_STEPS)
        rdDepictor.Compute2DCoords(molecule, useRingTemplates=True)
        rdDepictor.StraightenDepiction(molecule)
        # Hydrogens that show a ring's stereochemistry are added after the other atoms.
        return Formula(rdMolDraw2D.PrepareMolForDrawing(molecule), elements)


def _bonded_pairs(molecule: Any) -> list[list[int]]:
    return sorted(sorted((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx())) for bond in molecule.GetBonds())


def _as_paths(svg: str, axes: Axes, scale: float) -> PathCollection:
    """Turn RDKit's SVG into paths: lines for bonds, and filled shapes for wedges, letters and radicals.

    `scale` turns its widths of lines into points.
    """
    paths, fills, widths = [], [], []
    for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}path"):
        style = element.get("style", "")
        paths.append(_path(element.attrib["d"]))
        fills.append("none" if "fill:none" in style else "black")
        stroke = re.search(r"stroke-width:([\d.]+)", style)
        widths.append(scale * float(stroke[1]) if stroke else 0)
    return PathCollection(
        paths,
        facecolors=fills,
        edgecolors="black",
        linewidths=widths,
        capstyle="round",
        transform=axes.transData,
        zorder=3,
    )


def _path(outline: str) -> Path:
    vertices: list[Floats] = []
    codes = []
    for command, numbers in re.findall(r"([MLQCZ])([^MLQCZ]*)", outline):
        points = (
            np.zeros((1, 2)) if command == "Z" else np.array(numbers.replace(",", " ").split(), float).reshape(-1, 2)
        )
        vertices.extend(points)
        codes += [_PATH_CODES[command]] * len(points)
    return Path(np.array(vertices), codes)
