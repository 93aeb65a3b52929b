"""From the chosen columns of a table to features: settled in training, or read as a run's schema says."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from acgl.data.columns.cells import as_categories, as_vectors, note_lookalikes, vector_parts
from acgl.data.columns.numerals import as_numbers
from acgl.data.columns.patterns import comparable, holds_dates
from acgl.data.frames import frame_of
from acgl.data.parsing.context import Reading
from acgl.data.parsing.raw_table import RawTable, listing, plain
from acgl.data.schema import Feature
from acgl.errors import AcglError

_DAYS = "days since 1970"


def as_days(table: RawTable, column: str) -> pl.Series:
    """Return dates as numbers. Only the order year, month, day is read, since 01/02/2024 has two meanings."""
    text = comparable(table.frame[column]).cast(pl.String).str.replace("t", " ", literal=True)
    days = text.str.extract(r"^(\d{4}-\d\d-\d\d)").str.to_date("%Y-%m-%d", strict=False)
    table.refuse(
        days.is_null() & text.is_not_null(),
        lambda row: f"{column!r} holds {table.frame[column][row]!r}. Write dates like 2024-05-31 or 2024-05-31 12:00.",
    )
    time = text.str.extract(r" (\d\d:\d\d)").str.to_time("%H:%M", strict=False).cast(pl.Int64).fill_null(0)
    return days.cast(pl.Float64) + time / 86_400e9


def settle_features(table: RawTable, columns: Sequence[str], level: str, reading: Reading) -> pl.DataFrame:
    """Return the columns as numbers or categories, whichever they hold, and enter each in the reading's schema."""
    categorical = {*table.codes, *reading.select("categorical", table.columns)}
    spellings = Counter(map(plain, columns))
    settled = reading.schema.features[level]
    features = []
    for column in columns:
        table.check(column)
        # Plain names let a model find its columns in a file whose header is cased differently.
        name = plain(column) if spellings[plain(column)] == 1 else column
        if column not in categorical and holds_dates(table.frame[column]):
            settled.setdefault(name, Feature(unit=_DAYS))
            features.append(as_days(table, column).alias(name))
            continue
        read = None if column in categorical else as_numbers(table, column, reading)
        if read and name in settled and not settled[name].categorical and read[1] != settled[name]:
            read = as_numbers(table, column, reading, settled[name])  # as in the earlier pieces of a stream
        values, feature = read or (as_categories(table.frame[column]), Feature(categorical=True))
        if values.dtype == pl.String:
            note_lookalikes(values, reading)
        settled.setdefault(name, feature)
        features.append(values.alias(name))
    return pl.DataFrame(features)


def find_features(table: RawTable, wanted: Mapping[str, Feature], reading: Reading) -> RawTable:
    """Return the `wanted` features that a table has, under the schema's names. No other column is looked at."""
    if table.columns == list(wanted) and all(kind.is_numeric() for kind in table.frame.dtypes):
        return table
    found: dict[str, pl.Series] = {}
    for column in table.columns:
        name = column if column in wanted or f"{column}_0" in wanted else plain(column)
        is_vector = name not in wanted and f"{name}_0" in wanted
        if name not in wanted and not is_vector:
            continue
        parts = [table.frame[column].alias(name)]
        may_be_vector = is_vector or parts[0].dtype != pl.String or not wanted[name].categorical
        if may_be_vector and (vectors := as_vectors(table, column, reading, is_vector)) is not None:
            parts = vector_parts(table, vectors.alias(name))
        found |= {part.name: part for part in parts if part.name in wanted and not part.dtype.is_nested()}
    return table.holding(frame_of(list(found.values())))


def _is_ready(numbers: pl.Series, feature: Feature) -> bool:
    return numbers.dtype.is_float() and feature.unit != _DAYS and bool(np.isfinite(numbers.to_numpy()).all())


def read_features(table: RawTable, wanted: Mapping[str, Feature], reading: Reading) -> pl.DataFrame:
    """Read the columns that `find_features` returned just as training read them."""
    kinds = zip(table.columns, table.frame.dtypes, strict=True)
    if all(
        kind.is_integer() if wanted[name].categorical else _is_ready(table.frame[name], wanted[name])
        for name, kind in kinds
    ):
        return table.frame
    features = []
    for column in table.columns:
        if wanted[column].unit == _DAYS:
            features.append(as_days(table, column))
            continue
        read = None if wanted[column].categorical else as_numbers(table, column, reading, wanted[column])
        features.append(as_categories(table.frame[column]) if read is None else read[0])
    return frame_of(features)


def check_present(found: Sequence[str], wanted: Mapping[str, Feature], level: str, table: RawTable, name: str) -> None:
    """Refuse a dataset of this `name` that lacks a feature which the model was trained with."""
    if missing := [feature for feature in wanted if feature not in found]:
        raise AcglError(
            f"The model was trained with the {level} features {listing(missing)}, which {name} lacks "
            f"(found: {listing(table.columns, 30)})."
        )
