"""From the rows that list edges to one edge per pair: direction, repeats and the strongest pairs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from acgl.data.assembly.listed import Arrows, Listed
from acgl.data.frames import dropping, frame_of, gather
from acgl.data.parsing.chunks import CannotStreamError
from acgl.data.parsing.context import Purpose, Reading
from acgl.data.parsing.raw_table import counted
from acgl.data.schema import EdgeSchema, Weights
from acgl.data.structure import Floats, Indices, Structure
from acgl.errors import AcglError

ROW_COUNT = "row count"
"""The edge feature that says how many rows listed a pair. No column can have its name, since theirs have no spaces."""

_VALUE, _GROUP = "\0value", "\0group"
# A symmetric matrix that was computed or saved in single precision differs from its transpose by about this much.
_EQUAL = 1e-6

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class EdgeRows:
    """Listed edges, with their nodes numbered graph after graph."""

    sources: Indices
    destinations: Indices
    places: Indices
    """Where each row was in the input."""
    table: pl.DataFrame
    """The rows' features and, if they have weights or lengths, those."""

    @classmethod
    def of(cls, sources: Indices, destinations: Indices, features: pl.DataFrame, values: Floats | None) -> Self:
        table = features if values is None else frame_of([*features, pl.Series(_VALUE, values)])
        return cls(sources, destinations, np.arange(len(sources)), table)

    def __len__(self) -> int:
        return len(self.sources)

    def take(self, rows: Indices) -> Self:
        return type(self)(self.sources[rows], self.destinations[rows], self.places[rows], gather(self.table, rows))

    def without(self, dropped: Mask) -> Self:
        return self.take(np.flatnonzero(~dropped)) if dropped.any() else self

    def with_reverses(self, chosen: Mask) -> Self:
        """Return the rows, and after them the chosen ones turned round."""
        rows = self.take(np.concatenate([np.arange(len(self)), np.flatnonzero(chosen)]))
        rows.sources[len(self) :] = self.destinations[chosen]
        rows.destinations[len(self) :] = self.sources[chosen]
        return rows


def _merged(table: pl.DataFrame, groups: Indices, weights: Weights | None) -> pl.DataFrame:
    """Return a row per group, whatever the order of its rows.

    Strengths add and the least length counts. Other numbers give their mean, and categories their first in order.
    """
    merging = []
    for column in table:
        values = pl.col(column.name) if column.name[0] != "^" else pl.nth(table.get_column_index(column.name))
        if not column.dtype.is_float() or (column.name == _VALUE and weights and weights.are_lengths):
            merging.append(values.min())
        else:  # sorted, since rounding depends on the order of a sum
            merging.append(values.sort().sum() if column.name == _VALUE else values.sort().mean())
    return table.group_by(pl.Series(_GROUP, groups)).agg(merging).sort(_GROUP).drop(_GROUP)


def _reverses(rows: EdgeRows, nodes: int, weights: Weights | None) -> tuple[Mask, Mask]:
    """Say of each row whether its pair is listed the other way too, and whether it has equal values there."""
    if (rows.sources < rows.destinations).all():
        return np.zeros(len(rows), bool), np.zeros(len(rows), bool)
    arcs, first, arc_of_row, counts = np.unique(rows.sources * nodes + rows.destinations, True, True, True)
    turned = rows.destinations[first] * nodes + rows.sources[first]
    reverse = arcs.searchsorted(turned).clip(max=len(arcs) - 1)
    has_reverse = arcs[reverse] == turned
    equal = has_reverse & (counts == counts[reverse])
    if equal.any() and rows.table.width:
        for column in gather(rows.table, first) if len(arcs) == len(rows) else _merged(rows.table, arc_of_row, weights):
            if column.dtype.is_float():
                values = column.to_numpy()
                if (values != values[reverse]).any():
                    equal &= np.isclose(values, values[reverse], _EQUAL, 0, equal_nan=True)
            elif column.dtype.is_integer() and not column.has_nulls():
                equal &= column.to_numpy() == column.to_numpy()[reverse]
            else:
                equal &= column.eq_missing(gather(column, reverse)).to_numpy()
    return has_reverse[arc_of_row], equal[arc_of_row]


def _unstated_direction(listed: Listed, rows: EdgeRows, has_reverse: Mask, equal: Mask, reading: Reading) -> str:
    """Return why edges of no stated direction are undirected, or refuse them if they may well not be."""
    if len(rows):
        reading.listings.setdefault("both ways" if has_reverse[0] else "once", listed.edge_name(rows.places[0]))
    if has_reverse.any() and not has_reverse.all():
        for how, row in (("both ways", has_reverse.argmax()), ("once", has_reverse.argmin())):
            reading.listings.setdefault(how, listed.edge_name(rows.places[row]))
    if (differing := has_reverse & ~equal).any():
        doubt = f"{listed.edge_name(rows.places[differing.argmax()])} differs from the edge back"
    elif len(reading.listings) > 1:
        doubt = f"{reading.listings['both ways']} is listed both ways, but {reading.listings['once']} only one way"
    else:
        how = next(iter(reading.listings), "once")
        return f"undirected, since each pair is listed {how} (pass --directed if the edges have a direction)"
    question = f"It is not clear whether {reading.name} is directed: {doubt}. Pass --directed or --undirected."
    if reading.purpose is not Purpose.INSPECT:
        raise AcglError(question)
    reading.note(question)
    return "of unclear direction, and shown as undirected"


def _direction(listed: Listed, rows: EdgeRows, weights: Weights | None, reading: Reading) -> tuple[bool, str, Mask]:
    """Return whether the graphs are directed, the reason in words, and which rows have an equal one the other way."""
    asked, arrows = reading.options.directed, listed.arrows
    if asked and listed.smiles is not None:
        raise AcglError("The bonds of a molecule have no direction. Drop --directed.")
    if reading.known:
        directed, why = reading.known.edges.directed, "as in training"
        if asked not in (None, directed):
            raise AcglError(f"The run was trained on {'' if directed else 'un'}directed graphs, and reads no others.")
    elif asked is not None:
        directed, why = asked, "as you asked"
    elif listed.from_matrices:
        directed, why = False, "since they are symmetric"  # unless the rows below show that they are not
    else:
        directed, why = not isinstance(arrows, Arrows) and bool(arrows.any()), "as the format says"
    if directed or arrows is Arrows.NEVER or (reading.known and reading.known.as_listed):
        return directed, f"{'' if directed else 'un'}directed, {why}", np.zeros(len(rows), bool)
    has_reverse, equal = _reverses(rows, len(listed.node_ids), weights)
    if reading.known or asked is not None or not isinstance(arrows, Arrows):
        return False, f"undirected, {why}", equal
    if arrows is Arrows.UNSTATED:
        return False, _unstated_direction(listed, rows, has_reverse, equal, reading), equal
    if equal.all():
        return False, "undirected, since they are symmetric", equal
    return True, "directed, since they are not symmetric (pass --undirected if they have no direction)", equal


def _strongest(structure: Structure, share: float) -> Mask:
    """Mark each graph's strongest edges, up to a share of its pairs of nodes, and all that tie with one of them."""
    if structure.weights is None:
        raise AcglError("--keep-edges keeps the strongest edges, so it needs weights. Name their column with --weight.")
    pairs = structure.node_counts * (structure.node_counts - 1) / (1 if structure.directed else 2)
    wanted = np.maximum(np.floor(share * pairs + 0.5), 1).astype(np.int64)
    kept = np.ones(len(structure.edges), bool)
    for graph in np.flatnonzero(wanted < structure.edge_counts):
        edges = slice(*structure.edge_offsets[graph : graph + 2])
        kept[edges] = structure.weights[edges] >= np.partition(structure.weights[edges], -wanted[graph])[-wanted[graph]]
    return kept


def _keeping(structure: Structure, features: pl.DataFrame, kept: Mask) -> tuple[Structure, pl.DataFrame]:
    if kept.all() or structure.weights is None:
        return structure, features
    rows = np.flatnonzero(kept)
    offsets = rows.searchsorted(structure.edge_offsets)
    structure = replace(structure, edge_offsets=offsets, edges=structure.edges[rows], weights=structure.weights[rows])
    return structure, gather(features, rows)


def _one_edge_per_pair(
    rows: EdgeRows, node_offsets: Indices, directed: bool, weights: Weights | None, reading: Reading
) -> tuple[Structure, pl.DataFrame, Indices]:
    """Return the structure, a row of the table for each of its edges, and how many rows listed each."""
    structure, first = Structure.from_pairs(node_offsets, rows.sources, rows.destinations, directed)
    table = gather(rows.table, first)
    if len(first) == len(rows) or (reading.known and reading.known.as_listed):
        return structure, table, np.ones(len(first), np.int64)
    ends = rows.sources, rows.destinations
    low, high = ends if directed else (np.minimum(*ends), np.maximum(*ends))
    pairs = low * node_offsets[-1] + high
    edge_of_row = pairs[first].searchsorted(pairs)
    if _VALUE in table.columns or not gather(table, edge_of_row).equals(rows.table):
        table = _merged(rows.table, edge_of_row, weights)
    return structure, table, np.bincount(edge_of_row)


def _settle(found: EdgeSchema, reading: Reading) -> EdgeSchema:
    """Return how the edges are read: as the run did, or as the first piece was, or else as found."""
    if reading.known:
        return reading.known.edges
    if not reading.edge_reading:
        reading.schema = replace(reading.schema, edges=found)
    settled = reading.schema.edges
    is_new = found.signed > settled.signed or found.counts_rows > settled.counts_rows
    if is_new or (found.directed, found.weights) != (settled.directed, settled.weights):
        raise CannotStreamError("its first graphs do not show whether edges are directed, weighted or repeated")
    return settled


def connect(
    listed: Listed, rows: EdgeRows, node_offsets: Indices, weights: Weights | None, reading: Reading
) -> tuple[Structure, pl.DataFrame]:
    """Return the graphs' structure and the features of its edges. Their reading is entered in `reading`."""
    loops = rows.sources == rows.destinations
    rows = rows.without(loops | (rows.table[_VALUE].to_numpy() == 0) if weights else loops)
    directed, why, mirrored = _direction(listed, rows, weights, reading)
    if not directed:  # the two listings of an undirected edge are one row
        rows = rows.without(mirrored & (rows.sources > rows.destinations))
    elif not isinstance(listed.arrows, Arrows) and reading.options.directed is None:
        rows = rows.with_reverses(~listed.arrows[rows.places])
    elif listed.smiles is not None:
        raise AcglError("The run was trained on directed graphs, and the bonds of a molecule have no direction.")

    if listed.arrows is Arrows.NEVER and not rows.table.width:
        structure = Structure.from_pairs(node_offsets, rows.sources, rows.destinations, directed)[0]
        features, counts = rows.table, np.ones(len(structure.edges), np.int64)
    else:
        structure, features, counts = _one_edge_per_pair(rows, node_offsets, directed, weights, reading)
    repeats = 0 if listed.arrows is Arrows.NEVER else int(counts.sum()) - len(counts)
    signed = False
    if weights:
        values = features[_VALUE].to_numpy()
        structure = replace(structure, weights=1 / values if weights.are_lengths else values.copy())
        features = dropping(features, _VALUE) if features.width > 1 else pl.DataFrame()
    varies = bool(repeats) and counts.min() < counts.max() and not reading.select("ignore", [ROW_COUNT])
    counts_rows = varies and reading.settles_roles
    if counts_rows or (reading.known or reading.schema).edges.counts_rows:
        features = frame_of([*features, pl.Series(ROW_COUNT, counts, pl.Float32)])
    if structure.weights is not None:
        structure, features = _keeping(structure, features, structure.weights != 0)  # opposite signs may cancel
    if reading.options.keep_edges is not None:
        structure, features = _keeping(structure, features, _strongest(structure, reading.options.keep_edges))
    if structure.weights is not None:
        signed = bool((structure.weights < 0).any())

    schema = _settle(EdgeSchema(directed, weights, signed, counts_rows), reading)
    reading.edge_reading = reading.edge_reading or _in_words(why, schema, reading)
    _note_dropped(int(loops.sum()), repeats, reading)
    return structure, features


def _in_words(direction: str, schema: EdgeSchema, reading: Reading) -> str:
    parts = [direction]
    if schema.weights is None:
        parts.append("no weights")
    else:
        parts.append(f"{'lengths' if schema.weights.are_lengths else 'weights'} from {schema.weights.column!r}")
    if schema.signed:
        parts.append("the measures use the positive edges")
    if reading.options.keep_edges is not None:
        parts.append(f"the strongest {100 * reading.options.keep_edges:g}% of pairs kept")
    return "; ".join(parts)


def _note_dropped(loops: int, repeats: int, reading: Reading) -> None:
    """Say what was left out or merged. In a stream the counts would differ from piece to piece."""
    if loops:
        reading.note(f"Ignored {'self-loops' if reading.streaming else counted(loops, 'self-loop')}.")
    if repeats:
        rows = "repeated rows" if reading.streaming else counted(repeats, "repeated row")
        reading.note(f"Merged {rows} into one edge per pair of nodes.")
