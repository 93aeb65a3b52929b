"""Which columns are features, which are targets, and which are neither."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from acgl.data.reading import Reading, known_column, named_by
from acgl.data.table import Table, listing, plain
from acgl.data.values import (
    as_categories,
    as_labels,
    as_numbers,
    as_text,
    found_numbers,
    note_lookalikes,
    spread_vectors,
)
from acgl.errors import AcglError

LABEL_NAMES = ("label", "labels", "target", "class", "y", "graph_label")
_SPLIT_NAMES = ("split", "fold", "set", "subset", "train_mask", "val_mask", "valid_mask", "test_mask")
_ROWS_TO_JUDGE = 10
_ID_NAME = re.compile(
    r"(.*[_.-])?(id|uuid)|(mol|node|edge|graph|c|s)id|num|no\.?|#|row|unnamed:.*|_index_level_\d_"
    r"|((graph|node|edge|row|file|mol|molecule|compound|drug|iupac)_?)?(name|index|idx)"
)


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
        if values.dtype == pl.String:
            note_lookalikes(values, reading)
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
    numbers = found_numbers(table, column, reading)
    return numbers is not None and numbers.drop_nulls().is_in([0.0, 1.0]).all()


def _tells_rows_apart(table: Table, column: str, reading: Reading) -> bool:
    """Say whether a column's values mark it as an id: text that never repeats, or numbers that count the rows."""
    values = table.frame[column]
    if len(values) < _ROWS_TO_JUDGE or values.n_unique() < len(values):
        return False
    numbers = found_numbers(table, column, reading)
    return numbers is None or (numbers.diff().drop_nulls() == 1).all()


def _candidates(table: Table, columns: list[str], reading: Reading) -> list[str]:
    """Return the columns that could be a target."""
    return [
        column
        for column in columns
        if table.frame[column].count()
        and not (is_id(column) or known_column([column], _SPLIT_NAMES))
        and (known_column([column], LABEL_NAMES) or not _tells_rows_apart(table, column, reading))
    ]


def _is_glob(pattern: str, columns: list[str]) -> bool:
    return any(wildcard in pattern for wildcard in "*?") and plain(pattern) not in map(plain, columns)


def _named_targets(table: Table, free: list[str], reading: Reading) -> list[str]:
    """Return what --target names. A glob pattern takes numeric candidates only."""
    reading.select("target", free)
    targets = []
    for pattern in reading.options.target:
        matches = named_by(pattern, free)
        if _is_glob(pattern, free):
            matches = [c for c in _candidates(table, matches, reading) if found_numbers(table, c, reading) is not None]
        if not matches:
            raise AcglError(
                f"{table.label} has no column to predict that matches {pattern!r} "
                f"(candidates: {listing(_candidates(table, free, reading), 30)}). Name the right one with --target."
            )
        targets += matches
    return list(dict.fromkeys(targets))


def check_named_targets(table: Table, reading: Reading) -> None:
    """Refuse a --target that names no column, whatever the columns hold."""
    columns = _kept(table, reading).columns
    if not all(named_by(pattern, columns) for pattern in reading.options.target):
        _named_targets(table, columns, reading)


def _guessed_targets(table: Table, free: list[str], usual: Sequence[str], reading: Reading) -> list[str]:
    if defined := [column for name in usual for column in named_by(name, free)]:
        return defined
    candidates = _candidates(table, free, reading)
    labels = [column for column in candidates if known_column([column], LABEL_NAMES)]
    if len(labels) == 1:
        return labels
    # `num` probably counts rows and is never guessed, but it may be a measurement, so it leaves the choice open.
    rivals = [column for column in free if column in candidates or (candidates and plain(column) == "num")]
    if len(rivals) == 1:
        return rivals
    if rivals and all(_is_binary(table, column, reading) for column in rivals):
        reading.note(f"Took all {len(rivals)} columns of 0 and 1 as tasks. Choose among them with --target.")
        return rivals
    if rivals and reading.need_targets:
        raise AcglError(
            f"Several columns of {table.label} could be the target: {listing(map(repr, rivals), 30)}. "
            "Name one or more with --target."
        )
    if reading.need_targets:
        raise AcglError(
            f"{table.label} has no labels to learn from (other columns: {listing(free, 30)}). "
            "Give each graph a label, and name that column with --target."
        )
    return []


def _targets_and_features(
    table: Table, free: list[str], usual: Sequence[str], reading: Reading
) -> tuple[list[str], list[str]]:
    """Share out the columns: first those that --feature names outright, then the targets, then its patterns."""
    matched = reading.select("feature", table.columns)
    outright = [
        c for name in reading.options.feature if not _is_glob(name, free) for c in named_by(name, table.columns)
    ]
    if both := [column for column in outright if plain(column) in map(plain, reading.options.target)]:
        raise AcglError(f"{both[0]!r} cannot be both --target and --feature.")
    free = [column for column in free if column not in outright]
    if reading.options.predicting:
        targets = []
    elif reading.options.target:
        targets = _named_targets(table, free, reading)
    else:
        open_to_guess = [column for column in free if column not in matched or known_column([column], LABEL_NAMES)]
        targets = _guessed_targets(table, open_to_guess, usual, reading)
    left = [column for column in free if column not in targets and not is_id(column)]
    return targets, [column for column in matched if column in outright or column in left]


def graph_columns(table: Table, reading: Reading, usual: Sequence[str] = ()) -> dict[str, pl.DataFrame]:
    """Sort a table with one row per graph into a GraphSet's `targets`, `graph_features` and `annotations`.

    `usual` names the targets where the format defines them. A column is a feature only when an option says so.
    """
    table = _kept(table, reading)
    annotated = {role: column for role in ("group", "split") if (column := reading.column(table, f"{role}_column"))}
    free = [column for column in table.columns if column not in annotated.values()]
    targets, features = _targets_and_features(table, free, usual, reading)
    unused = [column for column in free if column not in (*targets, *features) and table.frame[column].count()]
    if unused and not reading.options.predicting:
        reading.note(f"Not used: {listing(unused, 8)}. To use one, name it with --target, --feature or --id-column.")
    as_typed = [c for c in reading.select("categorical", table.columns) if table.frame[c].dtype == pl.String]
    labels = [table.frame[column] if column in as_typed else as_labels(table, column, reading) for column in targets]
    if reading.need_targets and labels and not any(column.count() for column in labels):
        raise AcglError(f"{table.label} has no labels to learn from: {listing(targets)} is empty.")
    return {
        "targets": pl.DataFrame(labels),
        "graph_features": _features(table, features, reading),
        "annotations": pl.DataFrame({role: as_text(table.frame[column]) for role, column in annotated.items()}),
    }
