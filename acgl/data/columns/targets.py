"""From the chosen columns of a table to targets, with their bounds and the graphs' weights."""

from collections.abc import Mapping, Sequence

import polars as pl

from acgl.data.columns.bounds import as_quantity, check_pairing, relation_columns, signed_numbers, with_relations
from acgl.data.columns.cells import as_categories, as_classes, as_labels
from acgl.data.columns.numerals import checked_numbers, parse
from acgl.data.graphset import bounds_column
from acgl.data.parsing.context import Reading
from acgl.data.parsing.raw_table import RawTable, listing
from acgl.errors import AcglError


def _is_as_typed(table: RawTable, column: str, reading: Reading) -> bool:
    return table.frame[column].dtype == pl.String and column in reading.select("categorical", table.columns)


def _bounds(
    table: RawTable, labels: pl.Series, sides: pl.Series | None, relation: str | None, reading: Reading
) -> pl.Series | None:
    """Return the sides of a target's labels, from its cells and its column of relations, unless all are exact."""
    if relation:
        sides = with_relations(table, relation, labels, sides)
    if sides is None or not (sides := sides * labels.is_not_null().cast(pl.Int8)).abs().max():
        return None
    count = "Some" if reading.known else f"{(sides != 0).sum():,} of the {labels.count():,}"
    source = f", as {relation!r} says" if relation else ""
    reading.note(f"{count} labels of {labels.name!r} are bounds, not exact values{source}.")
    return sides.alias(bounds_column(labels.name))


def settle_target(
    table: RawTable, column: str, relations: Mapping[str, str], reading: Reading
) -> tuple[pl.Series, pl.Series | None]:
    """Return a target as classes or numbers, whichever it holds, and its labels' sides if some are bounds."""
    table.check(column)
    if _is_as_typed(table, column, reading):
        return table.frame[column], None
    if signed := signed_numbers(table, column, reading):
        labels, notation, sides = signed
        if notation.unit:
            reading.schema.target_units[column] = notation.unit
    else:
        labels, sides = as_labels(table, column, reading), None
    if not labels.dtype.is_numeric() or column in reading.select("categorical", table.columns):
        return labels, None
    bounds = _bounds(table, labels, sides, relations.get(column), reading)
    return labels if bounds is None else labels.cast(pl.Float64), bounds


def read_targets(table: RawTable, columns: Sequence[str], reading: Reading) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the labels of a run's targets under the run's names, and the sides of those that have bounds."""
    wanted, schema = reading.targets, reading.known
    assert wanted is not None
    assert schema is not None
    if len(columns) != len(wanted.names):
        raise AcglError(f"The run predicts {listing(wanted.names)}, so --target must name as many columns, in order.")
    table = table.without(*set(reading.select("ignore", table.columns)) - set(columns))
    relations = relation_columns(table, reading)
    check_pairing(table, relations, columns)
    targets, bounds = [], []
    for column, name, classifies in zip(columns, wanted.names, wanted.classifies, strict=True):
        table.check(column)
        if classifies:
            cells = table.frame[column]
            if not _is_as_typed(table, column, reading):
                cells = as_classes(table, as_categories(cells), reading)
            targets.append(cells.alias(name))
            continue
        labels, notation, sides = as_quantity(table, column, reading)
        trained_unit = schema.target_units.get(name)
        if notation.unit and trained_unit and notation.unit != trained_unit:
            raise AcglError(f"{column!r} is in {notation.unit}, but the run was trained on {trained_unit}. Convert it.")
        targets.append(labels.cast(pl.Float64).alias(name))
        if (sides := _bounds(table, labels, sides, relations.get(column), reading)) is not None:
            bounds.append(sides.alias(bounds_column(name)))
    return pl.DataFrame(targets), pl.DataFrame(bounds)


def sample_weights(table: RawTable, column: str, targets: pl.DataFrame, reading: Reading) -> pl.Series:
    """Return each graph's weight in training. A graph without a label may have none, and then gets 0."""
    cells = table.frame[column]
    parsed = parse(table.holding(table.frame.with_columns(cells.cast(pl.String))), column, reading)
    numbers = cells.cast(pl.Float64) if cells.dtype.is_numeric() else parsed.numbers
    table.refuse(
        parsed.unreadable | numbers.is_infinite() | (numbers < 0),
        lambda row: f"{column!r} holds {cells[row]!r}, but a graph's weight must be a finite number, 0 or more.",
    )
    weights = numbers.fill_nan(None) if cells.dtype.is_numeric() else checked_numbers(table, cells, parsed, reading)
    if targets.width:
        labelled = targets.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        table.refuse(
            labelled & weights.is_null(),
            lambda _: f"this graph has a label, but no weight in {column!r}. Write 1 for the usual weight.",
        )
        if labelled.any() and not weights.filter(labelled).sum():
            raise AcglError(
                f"{column!r} of {table.label} is 0 for every labelled graph, so none would be learned from."
            )
    return weights.fill_null(0.0)
