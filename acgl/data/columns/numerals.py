"""Numbers as people write them: with decimal commas, thousands separators and units."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from acgl.data.parsing.context import Purpose, Reading
from acgl.data.parsing.raw_table import CHUNK_ROWS, RawTable, counted
from acgl.data.schema import Feature

MISSING = ["na", "n/a", "#n/a", "n.a.", "nan", "null", "none", "-", "--", "–", "—", "?", "."]
FEW_VALUES = 10
"""A column with up to this many distinct values may well hold categories."""

_SPACES_AND_APOSTROPHES = "[ \u00a0\u202f'’]"
_NUMBER = r"[-+−]?(\d{1,3}([., ]\d{3})+|\d+)([.,]\d+)?([eE][-+]?\d+)?"
# A cell's shape is its text with # for each number, such as `># nM`.
_QUANTITY_SHAPE = r"^[(\[<>≤≥~≈=$€£¥\s-]*#($|[^#/:.,_-])"
_UNIT_SHAPE = r"^([$€£¥]\s?#|#\s?[%°$€£¥\p{L}][^#]*)$"
_MOST_SHAPES = 6


@dataclass(frozen=True)
class Parsed:
    """A column of text as numbers."""

    numbers: pl.Series
    unreadable: pl.Series
    """Which cells are filled, but hold no number."""
    ambiguous: pl.Series
    """Which cells would be another number with the other decimal mark, where nothing says which is meant."""
    notation: Feature


def null_where(wrong: pl.Series, values: pl.Series) -> pl.Series:
    return values.set(wrong.fill_null(False), None) if wrong.any() else values


def without_missing(text: pl.Series) -> pl.Series:
    return null_where(text.str.to_lowercase().is_in(MISSING), text)


def _with_mark(text: pl.Series, decimal: str, thousands: str) -> pl.Series:
    """Parse numbers written with the given marks. Anything else becomes null."""
    grouping = f"(?:[{thousands}]|{_SPACES_AND_APOSTROPHES})"
    grouped = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}({grouping}\d{{3}})+([{decimal}]\d*)?$")
    bare = text.str.replace_all(grouping, "").zip_with(grouped.fill_null(False), text)
    bare = null_where(bare.str.contains(thousands, literal=True), bare)
    return bare.str.replace(decimal, ".", literal=True).cast(pl.Float64, strict=False)


def _by_mark(text: pl.Series) -> dict[str, pl.Series]:
    """Return the numbers that each decimal mark gives."""
    return {"point": _with_mark(text, ".", ","), "comma": _with_mark(text, ",", ".")}


def _best_mark(by_mark: dict[str, pl.Series]) -> str | None:
    point, comma = by_mark["point"].count(), by_mark["comma"].count()
    if point == comma:
        return None
    return "point" if point > comma else "comma"


def _mark_of_table(table: RawTable, reading: Reading) -> str | None:
    """Return the decimal mark that the table's unambiguous columns agree on."""
    if table.label not in reading.decimal_marks:
        marks = {_best_mark(_by_mark(column.head(CHUNK_ROWS))) for column in table.frame if column.dtype == pl.String}
        marks.discard(None)
        reading.decimal_marks[table.label] = marks.pop() if len(marks) == 1 else None
    return reading.decimal_marks[table.label]


def _shapes(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the first distinct cells and their shapes."""
    cells = without_missing(text.unique(maintain_order=True).head(CHUNK_ROWS)).drop_nulls()
    return cells, cells.str.replace_all(_NUMBER, "#")


def holds_quantities(text: pl.Series) -> bool:
    """Say whether text is numbers with something beside them, such as `>10`, `(3.3)` or `5 nM`, and not categories."""
    cells, shapes = _shapes(text)
    fits = shapes.str.contains(_QUANTITY_SHAPE)
    if len(cells) > FEW_VALUES:
        commonest = shapes.filter(fits).unique_counts().top_k(_MOST_SHAPES)
        return commonest.sum() > len(cells) / 2
    return len(cells) > 2 and fits.all() and cells.str.contains(r"[(\[<>≤≥%]|\d[.,]\d").any()


def shared_unit(text: pl.Series) -> str:
    """Return what stands beside the number in every cell, such as `nM`, or nothing."""
    shapes = _shapes(text)[1].str.replace_all(r"\s*#\s*", "#").unique()
    return shapes[0].strip("#") if len(shapes) == 1 and shapes.str.contains(_UNIT_SHAPE).all() else ""


def _cleaned(text: pl.Series, unit: str) -> pl.Series:
    if unit:
        text = text.str.strip_prefix(unit).str.strip_suffix(unit).str.strip_chars()
    return without_missing(text).str.replace("−", "-", literal=True)


def _differs(by_mark: dict[str, pl.Series]) -> pl.Series:
    return (by_mark["point"].fill_nan(None) != by_mark["comma"]).fill_null(False)


def parse(table: RawTable, column: str, reading: Reading, unit: str = "") -> Parsed:
    """Read a column of text as numbers, and work out its notation from the column, or else from the table."""
    text = table.frame[column]
    commas_likely = table.separator in (";", "\t")
    numbers = text.cast(pl.Float64, strict=False)
    no_cell = pl.repeat(False, len(text), eager=True)
    if numbers.count() == text.count() and reading.options.decimal != "comma" and not commas_likely:
        return Parsed(numbers, no_cell, no_cell, Feature(decimal="point"))
    if not unit and not numbers.count() and holds_quantities(text):
        unit = shared_unit(text)
    text = _cleaned(text, unit)
    by_mark = _by_mark(text)
    mark = reading.options.decimal or _best_mark(by_mark)
    has_commas = text.str.contains(",", literal=True).any()
    if mark is None and (has_commas or commas_likely):
        mark = _mark_of_table(table, reading)
    if mark is None and has_commas and table.separator == ";":
        mark = "comma"
    ambiguous = _differs(by_mark) if mark is None and has_commas else no_cell
    numbers = by_mark[mark or "point"]
    return Parsed(numbers, numbers.is_null() & text.is_not_null(), ambiguous, Feature(False, mark or "point", unit))


def _parse_as(table: RawTable, column: str, notation: Feature, reading: Reading) -> Parsed:
    """Read a column in a notation that is already settled, so that no cell's value depends on the other cells.

    A file with the other decimal mark is read too, unless it has a cell that both marks can read.
    """
    if notation.decimal is None:
        return parse(table, column, reading)
    text = _cleaned(table.frame[column], notation.unit)
    by_mark = _by_mark(text)
    mark = reading.options.decimal or notation.decimal
    numbers = by_mark[mark]
    ambiguous = pl.repeat(False, len(text), eager=True)
    if not reading.options.decimal:
        numbers = numbers.fill_null(by_mark["comma" if mark == "point" else "point"])
        differs = _differs(by_mark)
        doubts = reading.decimal_doubts.setdefault(column, set())  # kept from piece to piece
        if numbers.count() > by_mark[mark].count():
            doubts.add("other mark")
        if mark == "point" and table.separator == ";" and text.str.contains(",", literal=True).any():
            doubts.add("other mark")
        if differs.any():
            doubts.add("either mark")
        if len(doubts) == 2:
            ambiguous = differs if differs.any() else by_mark[mark].is_null() & numbers.is_not_null()
    return Parsed(numbers, numbers.is_null() & text.is_not_null(), ambiguous, replace(notation, decimal=mark))


def found_numbers(table: RawTable, column: str, reading: Reading) -> pl.Series | None:
    """Return the numbers in a column if it holds more of them than of anything else. Nothing is refused."""
    values = table.frame[column]
    if values.dtype != pl.String:
        return values.cast(pl.Float64).fill_nan(None) if values.dtype.is_numeric() else None
    parsed = parse(table, column, reading)
    return parsed.numbers.fill_nan(None) if parsed.numbers.count() > parsed.unreadable.sum() else None


def as_numbers(
    table: RawTable, column: str, reading: Reading, notation: Feature | None = None
) -> tuple[pl.Series, Feature] | None:
    """Return a column as floats, with null for what is missing, and the notation in which it was written.

    Returns None for a column of categories. Given a `notation`, the column must hold numbers.
    """
    values = table.frame[column]
    if values.dtype.is_numeric() or values.dtype == pl.Null:
        numbers = values if values.dtype.is_float() else values.cast(pl.Float64)
        return _finite(numbers, reading), notation or Feature(decimal="point")
    if notation is not None:
        values = values.cast(pl.String)
        parsed = _parse_as(table.holding(table.frame.with_columns(values)), column, notation, reading)
    elif values.dtype == pl.String:
        parsed = parse(table, column, reading)
        mostly_text = parsed.unreadable.any() and parsed.numbers.count() <= parsed.unreadable.sum()
        if mostly_text and not holds_quantities(values):
            return None
    else:
        return None
    was_numeric = notation is not None and reading.purpose is Purpose.FEATURES
    return checked_numbers(table, values, parsed, reading, was_numeric), parsed.notation


def checked_numbers(
    table: RawTable, text: pl.Series, parsed: Parsed, reading: Reading, was_numeric: bool = False
) -> pl.Series:
    """Return the numbers that were parsed from `text`, or refuse its first cell that is unreadable or ambiguous."""

    def unreadable(row: int) -> str:
        if was_numeric:
            return f"{text.name!r} was numeric in training, but here it holds {text[row]!r}. Correct or empty the cell."
        return (
            f"{text.name!r} holds {text[row]!r} among numbers. Write a plain number or empty the cell, "
            f"or pass --categorical {text.name!r} if the values are categories."
        )

    table.refuse(parsed.unreadable, unreadable)
    table.refuse(
        parsed.ambiguous,
        lambda row: (
            f"the mark in {text[row]!r} in {text.name!r} could stand for decimals or thousands. "
            "Pass --decimal comma or --decimal point."
        ),
    )
    if parsed.notation.unit:
        reading.note(f"Read {text.name!r} as numbers in {parsed.notation.unit}.")
    return _finite(parsed.numbers, reading)


def _finite(numbers: pl.Series, reading: Reading) -> pl.Series:
    if np.isfinite(numbers.to_numpy()).all():
        return numbers
    if infinite := int(numbers.is_infinite().sum()):
        reading.note(f"Took {counted(infinite, 'infinite value')} in {numbers.name!r} as missing.")
    return null_where(~numbers.is_finite(), numbers)
