"""What cells mean: ids, numbers, categories, labels and vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from acgl.data.reading import Reading
from acgl.data.table import CHUNK_ROWS, Table, counted, listing, numbered
from acgl.errors import AcglError

_MISSING = ["na", "n/a", "#n/a", "n.a.", "nan", "null", "none", "-", "--", "–", "—", "?", "."]
_SPACES_AND_APOSTROPHES = "[ \u00a0\u202f'’]"


def _null_where(wrong: pl.Series, values: pl.Series) -> pl.Series:
    return values.set(wrong.fill_null(False), None) if wrong.any() else values


def _with_mark(text: pl.Series, decimal: str, thousands: str) -> pl.Series:
    """Parse numbers written with the given marks. Anything else becomes null."""
    grouping = f"(?:[{thousands}]|{_SPACES_AND_APOSTROPHES})"
    grouped = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}({grouping}\d{{3}})+([{decimal}]\d*)?$")
    bare = text.str.replace_all(grouping, "").zip_with(grouped.fill_null(False), text)
    bare = _null_where(bare.str.contains(thousands, literal=True), bare)
    return bare.str.replace(decimal, ".", literal=True).cast(pl.Float64, strict=False)


def _readings(text: pl.Series) -> dict[str, pl.Series]:
    """Return the numbers that each decimal mark gives."""
    return {"point": _with_mark(text, ".", ","), "comma": _with_mark(text, ",", ".")}


def _best_mark(readings: dict[str, pl.Series]) -> str | None:
    point, comma = readings["point"].count(), readings["comma"].count()
    return None if point == comma else "point" if point > comma else "comma"


def _mark_of_table(table: Table) -> str | None:
    """Return the decimal mark that the table's unambiguous columns agree on."""
    marks = {_best_mark(_readings(column.head(CHUNK_ROWS))) for column in table.frame if column.dtype == pl.String}
    marks.discard(None)
    return marks.pop() if len(marks) == 1 else None


def _parse(table: Table, column: str, reading: Reading) -> tuple[pl.Series, pl.Series, pl.Series]:
    """Return a text column's numbers, which cells hold something else, and which are open to two readings."""
    text = table.frame[column]
    commas_likely = table.separator in (";", "\t")
    numbers, ambiguous = text.cast(pl.Float64, strict=False), pl.repeat(False, len(text), eager=True)
    if numbers.count() == text.count() and reading.options.decimal != "comma" and not commas_likely:
        return numbers, ambiguous, ambiguous
    text = _null_where(text.str.to_lowercase().is_in(_MISSING), text).str.replace("−", "-", literal=True)
    readings = _readings(text)
    mark = reading.options.decimal or _best_mark(readings)
    if mark is None and (differs := readings["point"].fill_nan(None) != readings["comma"]).any():
        has_commas = text.str.contains(",", literal=True).any()
        mark = _mark_of_table(table) if has_commas or commas_likely else None
        if mark is None and has_commas:
            mark, ambiguous = ("comma", ambiguous) if table.separator == ";" else ("point", differs)
    numbers = readings[mark or "point"]
    return numbers, numbers.is_null() & text.is_not_null(), ambiguous


def found_numbers(table: Table, column: str, reading: Reading) -> pl.Series | None:
    """Return the numbers in a column if it holds more of them than of anything else. Nothing is refused."""
    values = table.frame[column]
    if values.dtype != pl.String:
        return values.cast(pl.Float64).fill_nan(None) if values.dtype.is_numeric() else None
    numbers, other, _ = _parse(table, column, reading)
    return numbers.fill_nan(None) if numbers.count() > other.sum() else None


def as_numbers(table: Table, column: str, reading: Reading) -> pl.Series | None:
    """Return a column as floats, with null for what is missing, or None if it does not hold numbers."""
    values = table.frame[column]
    if values.dtype == pl.String:
        numbers, other, ambiguous = _parse(table, column, reading)
        if other.any() and numbers.count() <= other.sum():
            return None
        table.refuse(
            other,
            lambda row: (
                f"{column!r} holds {values[row]!r} among numbers. "
                f"Correct or empty the cell, or pass --categorical {column!r} if the values are categories."
            ),
        )
        table.refuse(
            ambiguous,
            lambda row: (
                f"the comma of {values[row]!r} in {column!r} could mark decimals or thousands. "
                "Pass --decimal comma or --decimal point."
            ),
        )
    elif values.dtype.is_numeric() or values.dtype == pl.Null:
        numbers = values if values.dtype.is_float() else values.cast(pl.Float64)
    else:
        return None
    if infinite := int(numbers.is_infinite().sum()):
        reading.note(f"Took {counted(infinite, 'infinite value')} in {column!r} as missing.")
    return _null_where(~numbers.is_finite(), numbers)


def _whole(numbers: pl.Series) -> pl.Series:
    """Return floats as integers if that loses nothing."""
    numbers = numbers.fill_nan(None)
    return numbers.cast(pl.Int64) if ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all() else numbers


def _plain_value(value: Any) -> Any:
    """Return a Python scalar, or a flat list of them, with None for what is missing."""
    if isinstance(value, list | tuple) or hasattr(value, "tolist"):
        flat = np.asarray(value.tolist() if hasattr(value, "tolist") else value, dtype=object).ravel().tolist()
        value = flat if len(flat) > 1 else flat[0] if flat else None
    return None if isinstance(value, float) and np.isnan(value) else value


def column_of(name: str, values: Sequence[Any]) -> pl.Series:
    """Return Python values as a column of the narrowest kind that holds them all: numbers, vectors or text."""
    values = [value if type(value) in (int, str) else _plain_value(value) for value in values]
    kinds = {type(value) for value in values} - {type(None)}
    try:
        if kinds <= {int, float}:
            return pl.Series(name, values, dtype=pl.Float64 if float in kinds else pl.Int64)
        if list in kinds and kinds <= {list, int, float}:
            vectors = [each if each is None else np.array(each, np.float64, ndmin=1).tolist() for each in values]
            return pl.Series(name, vectors, dtype=pl.List(pl.Float64))
    except (ValueError, TypeError, OverflowError):
        pass
    if dict in kinds:  # Such as a drawing's styles. A struct is left out with a note.
        return pl.Series(name, [{"text": str(value)} for value in values])
    return pl.Series(name, [None if value in (None, "") else str(value) for value in values], dtype=pl.String)


def as_text(values: pl.Series) -> pl.Series:
    """Return ids as typed. A float that is a whole number loses the `.0` that nobody typed."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def as_ids(values: pl.Series) -> pl.Series:
    """Return ids as integers where the input stores numbers, and otherwise as text."""
    values = _whole(values) if values.dtype.is_float() else values
    return values if values.dtype.is_integer() else as_text(values)


def as_categories(values: pl.Series) -> pl.Series:
    """Return categories, spelled alike whichever program saved them: `1.0` as `1`, `TRUE` as `true`."""
    if values.dtype.is_integer():
        return values
    text = as_text(values).str.normalize("NFC").str.replace(r"^(-?\d+)[.,]0$", "${1}")
    return text.replace({spelling: spelling.lower() for spelling in ("True", "TRUE", "False", "FALSE")})


def note_lookalikes(values: pl.Series, reading: Reading) -> None:
    """Point out categories that may be slips: `Yes` beside `yes`, or `NA`. Either may be meant, so they stay."""
    distinct = values.drop_nulls().unique(maintain_order=True)
    folded = distinct.str.normalize("NFKC").str.to_lowercase()
    if len(odd := distinct.filter(folded.is_in(_MISSING) | folded.str.strip_suffix(".").is_duplicated())):
        reading.note(
            f"Each of these values of {values.name!r} is a category of its own: {listing(map(repr, odd), 6)}. "
            "Only an empty cell counts as missing there."
        )


def as_labels(table: Table, column: str, reading: Reading) -> pl.Series:
    """Return a target as typed: Int64 for whole numbers, Float64 for other numbers, else text."""
    values = table.frame[column]
    if values.dtype.is_integer():
        return values.cast(pl.Int64)
    zero_padded = values.dtype == pl.String and values.str.contains(r"^0\d+$").any()
    numbers = None if zero_padded else as_numbers(table, column, reading)
    if numbers is not None:
        return _whole(numbers.cast(pl.Float64))
    note_lookalikes(labels := as_text(values), reading)
    return labels


def _as_vectors(table: Table, column: str, reading: Reading) -> pl.Series | None:
    """Return a column of lists, or of text such as `0.1, 0.2` or `[0.1, 0.2]`, as lists."""
    values = table.frame[column]
    if isinstance(values.dtype, pl.Array):
        return values.arr.to_list()
    if isinstance(values.dtype, pl.List):
        return values
    if values.dtype != pl.String or not values.count() or not values.str.contains(r",|^\[.*\]$").all():
        return None
    parts = values.str.strip_chars("[]").str.split(",")
    vectors = parts.list.eval(pl.element().str.strip_chars().cast(pl.Float64, strict=False))
    if (vectors.list.drop_nulls().list.len() != parts.list.len()).any() or not _parse(table, column, reading)[1].any():
        return None
    return vectors


def spread_vectors(table: Table, reading: Reading) -> Table:
    """Give each position of a vector column a column of its own: `feat` becomes `feat_0`, `feat_1` and so on."""
    columns: list[pl.Series] = []
    for column in table.columns:
        vectors = _as_vectors(table, column, reading)
        if vectors is None:
            columns.append(table.frame[column])
        elif vectors.list.len().max():
            columns += _spread(table, vectors)
    unusable = [values.name for values in columns if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary)]
    if unusable:
        reading.note(f"Left out of {table.label}, as neither numbers, text nor vectors: {listing(unusable)}.")
    if len({values.name for values in columns}) < len(columns):
        raise AcglError(f"{table.label} has a vector column and also columns named like its parts. Rename one.")
    return table.holding(pl.DataFrame(columns).drop(unusable))


def _spread(table: Table, vectors: pl.Series) -> list[pl.Series]:
    lengths = vectors.list.len()
    width = lengths.drop_nulls()[0]
    table.refuse(
        lengths != width,
        lambda row: f"{vectors.name!r} has {counted(lengths[row], 'value')} here but {width} in earlier rows.",
    )
    return [vectors.list.get(index).alias(name) for index, name in enumerate(numbered(vectors.name, width))]
