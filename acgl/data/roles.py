"""Which columns are features, which are targets, and which are neither."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from acgl.data.reading import Reading, known_column, named_by
from acgl.data.table import Table, listing, plain
from acgl.data.values import as_categories, as_labels, as_numbers, as_text, looks_numeric, spread_vectors
from acgl.errors import AcglError

LABEL_NAMES = ("label", "labels", "target", "class", "y", "graph_label")
_SPLIT_NAMES = ("split", "fold", "set", "subset", "train_mask", "val_mask", "valid_mask", "test_mask")
_ID_NAME = re.compile(r"(.*[_.-])?(id|idx|index|uuid|name)|(mol|node|edge|graph|c|s)id|num|no\.?|#|row|unnamed:.*")


def is_id(column: str) -> bool:
    """Say whether a column's name marks it as an identifier or a row counter."""
    return bool(_ID_NAME.fullmatch(plain(column)) or re.search(r"[a-z]I[dD]$", column))


def _kept(table: Table, reading: Reading) -> Table:
    """Return the table with vectors spread out and without the columns to ignore."""
    table = spread_vectors(table.without(*reading.select("ignore", table.columns)), reading)
    return table.without(*reading.select("ignore", table.columns))


def _features(table: Table, columns: Sequence[str], reading: Reading) -> pl.DataFrame:
    categorical = {*table.codes, *reading.select("categorical", table.columns)}
    spellings = Counter(map(plain, columns))
    features = []
    for column in columns:
        numbers = None if column in categorical else as_numbers(table, column, reading)
        values = as_categories(table.frame[column]) if numbers is None else numbers
        # Plain names let a model find its columns in a file whose header is cased differently.
        features.append(values.alias(plain(column) if spellings[plain(column)] == 1 else column))
    return pl.DataFrame(features)


def part_features(table: Table, reading: Reading) -> pl.DataFrame:
    """Return the features of nodes or edges: every column but the ids and those to ignore."""
    table = _kept(table, reading)
    wanted = reading.select("categorical", table.columns)
    ids = [column for column in table.columns if is_id(column) and column not in wanted]
    if ids:
        reading.note(f"Left out as ids: {listing(ids)}. To use one as a feature, name it with --categorical.")
    return _features(table, [column for column in table.columns if column not in ids], reading)


def _is_binary(table: Table, column: str, reading: Reading) -> bool:
    return as_categories(table.frame[column]).cast(pl.String).drop_nulls().str.contains(r"^[01]$|^\D+$").all() and (
        looks_numeric(table, column, reading)
    )


def _named_targets(table: Table, free: list[str], candidates: list[str], reading: Reading) -> list[str]:
    targets = []
    reading.select("target", free)
    for pattern in reading.options.target:
        matches = named_by(pattern, free)
        if any(wildcard in pattern for wildcard in "*?") and pattern not in matches:
            matches = [column for column in matches if column in candidates and looks_numeric(table, column, reading)]
        if not matches:
            raise AcglError(
                f"{table.label} has no column to predict that matches {pattern!r} "
                f"(candidates: {listing(candidates, 30)}). Name the right one with --target."
            )
        targets += matches
    return list(dict.fromkeys(targets))


def _guessed_targets(table: Table, candidates: list[str], reading: Reading) -> list[str]:
    labels = [column for column in candidates if known_column([column], LABEL_NAMES)]
    if len(labels) == 1:
        return labels
    if len(candidates) == 1:
        return candidates
    if candidates and all(_is_binary(table, column, reading) for column in candidates):
        reading.note(f"Took all {len(candidates)} columns of 0 and 1 as tasks. Choose among them with --target.")
        return candidates
    if candidates and reading.need_targets:
        raise AcglError(
            f"Several columns of {table.label} could be the target: {listing(map(repr, candidates), 30)}. "
            "Name one or more with --target."
        )
    return []


def _targets(table: Table, free: list[str], usual: Sequence[str], reading: Reading) -> list[str]:
    if reading.options.predicting:
        return []
    filled = [column for column in free if table.frame[column].count()]
    # A numeric column is never passed over for its name alone: `num` may count rows or be what is to be predicted.
    candidates = [column for column in filled if not is_id(column) and not known_column([column], _SPLIT_NAMES)]
    if reading.options.target:
        return _named_targets(table, free, candidates, reading)
    if defined := [column for name in usual for column in named_by(name, filled)]:
        return defined
    counters = [column for column in filled if plain(column) in ("num", "no", "no.")]
    targets = _guessed_targets(table, [c for c in filled if c in candidates or (candidates and c in counters)], reading)
    if not targets and reading.need_targets:
        raise AcglError(
            f"{table.label} has no labels to learn from (other columns: {listing(free, 30)}). "
            "Add a column of labels, one per graph, and name it with --target."
        )
    return targets


def graph_columns(table: Table, reading: Reading, usual: Sequence[str] = ()) -> dict[str, pl.DataFrame]:
    """Sort a table with one row per graph into a GraphSet's `targets`, `graph_features` and `annotations`.

    `usual` names the targets where the format defines them. A column is a feature only when an option says so.
    """
    table = _kept(table, reading)
    annotated = {role: column for role in ("group", "split") if (column := reading.column(table, f"{role}_column"))}
    free = [column for column in table.columns if column not in annotated.values()]
    features = reading.select("feature", table.columns)
    # Between the two options, a column's own name wins over a pattern.
    named = {plain(pattern) for pattern in reading.options.feature}
    if reading.options.target and "*" not in reading.options.target:
        features = [c for c in features if plain(c) in named or c not in reading.select("target", free)]
    if both := [c for c in features if plain(c) in map(plain, reading.options.target)]:
        raise AcglError(f"{both[0]!r} cannot be both --target and --feature.")
    features = [column for column in features if plain(column) in named or (column in free and not is_id(column))]
    free = [column for column in free if column not in features]
    targets = _targets(table, free, usual, reading)
    if (unused := [column for column in free if column not in targets]) and not reading.options.predicting:
        reading.note(f"Not used: {listing(unused, 8)}. Name a column with --target or --feature to use it.")
    as_typed = reading.select("categorical", table.columns)
    labels = [
        as_text(table.frame[column])
        if column in as_typed and table.frame[column].dtype == pl.String
        else as_labels(table, column, reading)
        for column in targets
    ]
    return {
        "targets": pl.DataFrame(labels),
        "graph_features": _features(table, features, reading),
        "annotations": pl.DataFrame({role: as_text(table.frame[column]) for role, column in annotated.items()}),
    }
