"""The edge columns that belong to the structure and are no features: weights or lengths, and Gephi's `Type`."""

from dataclasses import replace

import numpy as np

from acgl.data.assembly.listed import Arrows, Listed
from acgl.data.columns.numerals import as_numbers
from acgl.data.parsing.context import Reading, known_column, named_by
from acgl.data.parsing.raw_table import plain
from acgl.data.schema import Weights
from acgl.data.structure import Floats
from acgl.errors import AcglError

_WEIGHT_NAMES = ("weight", "edge_weight")
# Sums of such weights, and of their reciprocals, stay finite.
_LARGEST_WEIGHT = 1e100


def with_stated_arrows(listed: Listed, reading: Reading) -> Listed:
    """Take the edges' direction from a column `Type` of `Directed` and `Undirected`, as Gephi writes it."""
    column = known_column(listed.edges.columns, ["type"])
    if column is None or listed.arrows is not Arrows.UNSTATED or listed.edges.frame[column].dtype.is_nested():
        return listed
    kinds = listed.edges.frame[column].cast(str).str.to_lowercase()
    if kinds.has_nulls() or not kinds.is_in(["directed", "undirected"]).all():
        return listed
    edges = listed.edges if reading.known else listed.edges.without(column)  # an older run took it for a feature
    return replace(listed, arrows=(kinds == "directed").to_numpy(), edges=edges)


def _weight_column(listed: Listed, reading: Reading) -> str | None:
    edges = listed.edges
    options = reading.options
    known = reading.known and reading.known.edges.weights
    if known and options.weight == "none":
        raise AcglError(f"The run was trained with the weights in {known.column!r}. Drop --weight none.")
    if options.weight == "none" or (reading.known and not known) or (known and edges.frame.is_empty()):
        return None
    usual = [known.column] if known else []
    if options.length:
        return reading.column(edges, "length", usual)
    if (
        options.weight
        and named_by(options.weight, listed.graphs.columns)
        and not named_by(options.weight, edges.columns)
    ):
        raise AcglError(
            f"--weight names a column of edges, but {options.weight!r} has a value per graph. "
            "To weigh the graphs in training, pass --sample-weight."
        )
    if options.weight or known:
        return reading.column(edges, "weight", [*usual, *_WEIGHT_NAMES])
    column = known_column(edges.columns, _WEIGHT_NAMES)
    claims = ["ignore", "categorical", "target"]
    if not reading.select("sample_weight", listed.graphs.columns):
        claims.append("sample_weight")
    is_claimed = column and any(reading.select(option, [column]) for option in claims)
    return None if is_claimed else column


def take_weights(listed: Listed, reading: Reading) -> tuple[Listed, Floats | None, Weights | None]:
    """Return the graphs without their column of weights or lengths, its numbers, and how those were read."""
    edges = listed.edges
    settled = (reading.known or reading.schema).edges.weights
    column = _weight_column(listed, reading)
    if column is None:
        if settled and len(listed.sources):
            raise reading.no_column(edges, "length" if settled.are_lengths else "weight", settled.column)
        return listed, None if settled is None else np.empty(0), settled
    read = None
    if not edges.frame[column].dtype.is_nested():
        read = as_numbers(edges, column, reading, settled.notation if settled else None)
    if read is None and not (reading.options.weight or reading.options.length):
        return listed, None, None  # words such as `heavy` are a feature
    if read is None:
        raise edges.error(0, f"{column!r} should hold one number per edge, not {edges.frame[column][0]!r}.")
    weights = settled or Weights(plain(column), bool(reading.options.length), read[1])
    values = read[0].cast(float).to_numpy()
    _refuse_unusable(listed, column, values, weights.are_lengths)
    return replace(listed, edges=edges.without(column)), values, weights


def _refuse_unusable(listed: Listed, column: str, values: Floats, are_lengths: bool) -> None:
    used = listed.sources != listed.destinations
    listed.edges.refuse(
        used & np.isnan(values),
        lambda row: (
            f"{listed.edge_name(row)} has no finite {column!r}. Fill it in, remove the edge, "
            f"or read the graphs without weights: {'drop --length' if are_lengths else 'pass --weight none'}."
        ),
    )
    if are_lengths:
        listed.edges.refuse(
            used & (values <= 0),
            lambda row: f"{listed.edge_name(row)} has the length {values[row]:g}, but a length must be above 0.",
        )
    sizes = np.abs(values)
    listed.edges.refuse(
        used & (sizes > 0) & ((sizes > _LARGEST_WEIGHT) | (sizes < 1 / _LARGEST_WEIGHT)),
        lambda row: f"{column!r} is {values[row]:g}, but its size must lie between 1e-100 and 1e100, or be 0.",
    )
