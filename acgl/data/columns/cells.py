"""What cells mean: ids, categories, labels and vectors."""

import re
from dataclasses import replace

import polars as pl

from acgl.data.columns.numerals import MISSING, as_numbers, null_where, parse
from acgl.data.frames import SHORT, distinct
from acgl.data.parsing.context import Reading
from acgl.data.parsing.raw_table import RawTable, counted, listing, numbered
from acgl.errors import AcglError

_WHOLE_AS_FLOAT = r"^-?((0|[1-9]\d*)[.,]0{1,2}|[1-9](\.\d+)?e\+\d+)$"
# `none` and `-` are left out, since they are often classes.
_MISSING_LABELS = ["na", "n/a", "#n/a", "n.a.", "nan", "null", "?"]
_MAY_BE_RESPELLED = re.compile(r"[^\x00-\x7f]|[.,]0$|True|TRUE|False|FALSE")
_SHORT_WORDS = ["y", "n", "no", "t", "f", "m", "ok", "on"]


def as_integers(numbers: pl.Series) -> pl.Series:
    """Return floats as integers if that loses nothing."""
    numbers = numbers.fill_nan(None)
    return numbers.cast(pl.Int64) if ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all() else numbers


def as_text(values: pl.Series) -> pl.Series:
    """Return ids as typed. A float that is a whole number loses the `.0` that nobody typed."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def as_ids(values: pl.Series) -> pl.Series:
    """Return ids as integers where the input stores numbers, and otherwise as text."""
    values = as_integers(values) if values.dtype.is_float() else values
    return values if values.dtype.is_integer() else as_text(values)


def as_keys(values: pl.Series) -> pl.Series:
    """Return ids for joining tables. Programs write 2 as `2.0` and 100000 as `1e+05`, but never 7 as `007`."""
    ids = as_ids(values)
    if ids.dtype != pl.String or not ids.str.contains(_WHOLE_AS_FLOAT).any():
        return ids
    numbers = ids.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    is_whole = ids.str.contains(_WHOLE_AS_FLOAT) & (numbers % 1 == 0) & (numbers.abs() < 2**53)
    return numbers.cast(pl.Int64, strict=False).cast(pl.String).zip_with(is_whole.fill_null(False), ids)


def as_categories(values: pl.Series) -> pl.Series:
    """Return categories, spelled alike whichever program saved them: `1.0` as `1`, `TRUE` as `true`."""
    if values.dtype.is_integer():
        return values
    text = as_text(values)
    if len(text) <= SHORT and not any(map(_MAY_BE_RESPELLED.search, filter(None, distinct(text)))):
        return text
    text = text.str.normalize("NFC").str.replace(r"^(-?\d+)[.,]0$", "${1}")
    return text.replace({spelling: spelling.lower() for spelling in ("True", "TRUE", "False", "FALSE")})


def note_lookalikes(values: pl.Series, reading: Reading) -> None:
    """Point out categories that may be slips: `Co` beside `CO`, or `NA`. Either may be meant, so they stay."""
    categories = values.drop_nulls().unique(maintain_order=True)
    folded = categories.str.normalize("NFKC").str.to_lowercase()
    if len(odd := categories.filter(folded.is_in(MISSING) | folded.str.strip_suffix(".").is_duplicated())):
        reading.note(
            f"Each of these values of {values.name!r} is a category of its own: {listing(map(repr, odd), 6)}. "
            "Only an empty cell counts as missing there."
        )


def as_labels(table: RawTable, column: str, reading: Reading) -> pl.Series:
    """Return a target: Int64 for whole numbers, Float64 for other numbers, else text with one spelling per class."""
    values = table.frame[column]
    if values.dtype.is_integer():
        return values.cast(pl.Int64)
    zero_padded = values.dtype == pl.String and values.str.contains(r"^0\d+$").any()
    if not zero_padded and (read := as_numbers(table, column, reading)):
        if read[1].unit:
            reading.schema.target_units[column] = read[1].unit
        return as_integers(read[0].cast(pl.Float64))
    return as_classes(table, values, reading)


def as_classes(table: RawTable, values: pl.Series, reading: Reading) -> pl.Series:
    """Return a table's labels as text, with one spelling per class and null for what is missing."""
    labels = as_text(values).str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars().replace("", None)
    return _one_spelling_each(table, _without_missing_labels(labels, reading), reading)


def _without_missing_labels(labels: pl.Series, reading: Reading) -> pl.Series:
    missing = labels.str.to_lowercase().is_in(_MISSING_LABELS)
    if not missing.any():
        return labels
    # Beside EU and AS, NA is a region, and beside K and Cl, Na is an element.
    others = labels.filter(~missing)
    for code, pattern in (("NA", "^[A-Z]{2}$"), ("Na", "^[A-Z][a-z]?$")):
        if len(others) and others.str.contains(pattern).all():
            missing &= labels != code
    if missing.any():
        spellings = listing(map(repr, labels.filter(missing).unique().sort()))
        reading.note(f"Took {spellings} in {labels.name!r} as missing. With --categorical it is a class.")
    return null_where(missing, labels)


def _one_spelling_each(table: RawTable, labels: pl.Series, reading: Reading) -> pl.Series:
    """Merge classes that differ only in letter case, under their commonest spelling."""
    spellings = labels.drop_nulls().alias("typed").value_counts().sort("count", "typed", descending=[True, True])
    folded = pl.col("typed").str.to_lowercase()
    changed = spellings.with_columns(usual=pl.col("typed").first().over(folded))
    changed = changed.filter(pl.col("typed") != pl.col("usual"))
    if changed.is_empty():
        return labels
    # In short codes, such as the genotypes AA, Aa and aa, the case may be the meaning.
    codes = changed.filter((folded.str.len_chars() <= 2) & ~folded.is_in(_SHORT_WORDS))
    usual = dict(changed.select("typed", "usual").iter_rows())
    table.refuse(
        labels.is_in(codes["typed"].implode()),
        lambda row: (
            f"{labels.name!r} holds {labels[row]!r}, and elsewhere {usual[labels[row]]!r}. Spell them alike, "
            f"or pass --categorical {labels.name!r} if they are two classes."
        ),
    )
    reading.note(f"In {labels.name!r}, took {listing((f'{one!r} as {other!r}' for one, other in usual.items()), 6)}.")
    return labels.replace(usual)


def as_vectors(table: RawTable, column: str, reading: Reading, expected: bool = False) -> pl.Series | None:
    """Return a column of lists, or of text such as `0.1, 0.2` or `[0.1, 0.2]`, as lists.

    `1,5` is a number, unless a vector is `expected`.
    """
    values = table.frame[column]
    if isinstance(values.dtype, pl.Array):
        return values.arr.to_list()
    if isinstance(values.dtype, pl.List):
        return values
    if values.dtype != pl.String or not values.count() or not values.str.contains(r",|^\[.*\]$").all():
        return None
    parts = values.str.strip_chars("[]").str.split(",")
    vectors = parts.list.eval(pl.element().str.strip_chars().cast(pl.Float64, strict=False))
    if (vectors.list.drop_nulls().list.len() != parts.list.len()).any():
        return None
    return vectors if expected or parse(table, column, reading).unreadable.any() else None


def vector_parts(table: RawTable, vectors: pl.Series) -> list[pl.Series]:
    """Give each position of a vector a column of its own: `feat` becomes `feat_0`, `feat_1` and so on."""
    lengths = vectors.list.len()
    if not lengths.max():
        return []
    width = lengths.drop_nulls()[0]
    table.refuse(
        lengths != width,
        lambda row: (
            f"{vectors.name!r} has {counted(lengths[row], 'value')} here but {width} in earlier rows. "
            f"Mend it, or leave it out with --ignore {vectors.name!r}."
        ),
    )
    return [vectors.list.get(index).alias(name) for index, name in enumerate(numbered(vectors.name, width))]


def spread_vectors(table: RawTable, reading: Reading) -> RawTable:
    """Replace each vector column by its parts. One of uneven lengths becomes a fault, in case it is used."""
    columns: list[pl.Series] = []
    faults = dict(table.faults)
    for column in table.columns:
        vectors = as_vectors(table, column, reading)
        try:
            columns += [table.frame[column]] if vectors is None else vector_parts(table, vectors)
        except AcglError as error:
            faults[column] = str(error)
            columns.append(table.frame[column].is_not_null().alias(column))
    unusable = [values.name for values in columns if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary)]
    if unusable:
        reading.note(f"Left out of {table.label}, as neither numbers, text nor vectors: {listing(unusable)}.")
    if len({values.name for values in columns}) < len(columns):
        raise AcglError(f"{table.label} has a vector column and also columns named like its parts. Rename one.")
    return replace(table, frame=pl.DataFrame(columns).drop(unusable), faults=faults)
