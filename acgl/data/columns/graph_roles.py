"""The roles of the columns with one value per graph: targets, features, groups and the split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from acgl.data.columns.bounds import check_pairing, relation_columns
from acgl.data.columns.cells import as_text, spread_vectors
from acgl.data.columns.features import as_days, settle_features
from acgl.data.columns.numerals import as_numbers, found_numbers, holds_quantities
from acgl.data.columns.patterns import ROWS_TO_JUDGE, holds_dates, is_id, is_whole, never_repeats
from acgl.data.columns.targets import sample_weights, settle_target
from acgl.data.graphset import PART_NAMES, Fold
from acgl.data.parsing.context import Purpose, Reading, known_column, named_by, named_outright
from acgl.data.parsing.raw_table import RawTable, counted, listing, plain
from acgl.errors import AcglError

LABEL_NAMES = ("label", "labels", "target", "class", "y", "graph_label")
_MASK_NAMES = {"train": ["train_mask"], "valid": ["val_mask", "valid_mask"], "test": ["test_mask"]}
_SPLIT_NAMES = ("split", "fold", "set", "subset", *(name for names in _MASK_NAMES.values() for name in names))
_NAMES_TO_JUDGE = 5
_ANNOTATIONS = ("group", "split", "time")


@dataclass(frozen=True)
class GraphColumns:
    """A table with one row per graph, sorted into the parts of a GraphSet."""

    targets: pl.DataFrame = field(default_factory=pl.DataFrame)
    features: pl.DataFrame = field(default_factory=pl.DataFrame)
    annotations: pl.DataFrame = field(default_factory=pl.DataFrame)
    split: Fold | None = None


def without_ignored(table: RawTable, reading: Reading) -> RawTable:
    """Return the table with vectors spread out and without the columns to ignore."""
    table = spread_vectors(table.without(*reading.select("ignore", table.columns)), reading)
    return table.without(*reading.select("ignore", table.columns))


def _is_label(column: str) -> bool:
    return known_column([column], LABEL_NAMES) is not None


def _is_binary(table: RawTable, column: str, reading: Reading) -> bool:
    numbers = found_numbers(table, column, reading)
    return numbers is not None and numbers.drop_nulls().is_in([0.0, 1.0]).all()


def _tells_rows_apart(table: RawTable, column: str, reading: Reading) -> bool:
    """Say whether a column's values mark it as an id: names that never repeat, or numbers that count the rows."""
    values = table.frame[column]
    if not never_repeats(values, _NAMES_TO_JUDGE if _is_label(column) else ROWS_TO_JUDGE):
        return False
    numbers = found_numbers(table, column, reading)
    if numbers is None:
        return values.dtype != pl.String or not holds_quantities(values)
    return not _is_label(column) and (numbers.diff().drop_nulls().abs() == 1).all()


def _may_be_id(table: RawTable, column: str, reading: Reading) -> bool:
    """Say whether a column could be a measurement, but also an id: `num`, or whole numbers that never repeat."""
    if plain(column) == "num":
        return True
    if _is_label(column) or not never_repeats(table.frame[column]):
        return False
    numbers = found_numbers(table, column, reading)
    return numbers is not None and numbers.count() == table.frame[column].count() and is_whole(numbers)


def _candidates(table: RawTable, columns: list[str], reading: Reading) -> list[str]:
    """Return the columns that could be a target."""
    return [
        column
        for column in columns
        if table.frame[column].count()
        and not (is_id(column) or known_column([column], _SPLIT_NAMES) or _tells_rows_apart(table, column, reading))
    ]


def _holds_numbers(table: RawTable, column: str, reading: Reading) -> bool:
    values = table.frame[column]
    return found_numbers(table, column, reading) is not None or (values.dtype == pl.String and holds_quantities(values))


def named_targets(table: RawTable, free: list[str], reading: Reading) -> list[str]:
    """Return what --target names. A glob pattern takes numeric candidates only."""
    reading.select("target", free)
    targets = []
    for pattern in reading.options.target:
        matches = named_by(pattern, free)
        if not named_outright([pattern], free):
            matches = [match for match in _candidates(table, matches, reading) if _holds_numbers(table, match, reading)]
        if not matches:
            raise AcglError(
                f"{table.label} has no column to predict that matches {pattern!r} "
                f"(candidates: {listing(_candidates(table, free, reading), 30)}). Name the right one with --target."
            )
        targets += matches
    return list(dict.fromkeys(targets))


def check_named_targets(table: RawTable, reading: Reading) -> None:
    """Refuse a --target that names no column, whatever the columns hold."""
    columns = without_ignored(table, reading).columns
    if not all(named_by(pattern, columns) for pattern in reading.options.target):
        named_targets(table, columns, reading)


def _guessed_targets(table: RawTable, free: list[str], usual: Sequence[str], reading: Reading) -> list[str]:
    """Return the targets when the user has named none. For training, refuse a choice that is not plain."""
    not_lifted = [column for column in free if column not in table.lifted]
    if defined := [column for name in usual for column in named_by(name, not_lifted)]:
        return defined
    candidates = _candidates(table, free, reading)
    # An empty label is still the label: training says so, and does not move on to another column.
    labels = [name for name in free if _is_label(name) and (name in candidates or not table.frame[name].count())]
    labels = [name for name in labels if name in candidates] or labels
    if len(labels := _own_first(labels, table)) == 1:
        return labels
    rivals = _own_first([column for column in free if column in candidates or plain(column) == "num"], table)
    doubtful = [column for column in rivals if _may_be_id(table, column, reading)]
    if len(rivals) == 1 and not doubtful:
        return rivals
    if rivals and all(_is_binary(table, column, reading) for column in rivals):
        reading.note(f"Took all {len(rivals)} columns of 0 and 1 as tasks. Choose among them with --target.")
        return rivals
    if reading.purpose is not Purpose.TRAIN:
        return []
    if len(rivals) > len(doubtful):
        raise AcglError(
            f"Several columns of {table.label} could be the target: {listing(map(repr, rivals), 30)}. "
            f"Name one or more with --target.{_first_fault(table, rivals, reading)}"
        )
    others = f"names or ids, by the look of them: {listing(free, 30)}" if free else "it has no other columns"
    raise AcglError(
        f"{table.label} has no labels to learn from ({others}). "
        "Give each graph a label, and name that column with --target."
    )


def _own_first(columns: list[str], table: RawTable) -> list[str]:
    """Return the columns of the graphs' own table, or if there are none, those found among nodes or edges."""
    return [column for column in columns if column not in table.lifted] or columns


def _first_fault(table: RawTable, columns: list[str], reading: Reading) -> str:
    """Return a sentence about the first of the columns that cannot be read as labels, if any."""
    try:
        for column in columns:
            settle_target(table, column, {}, reading)
    except AcglError as error:
        return f" One of them cannot be read as it stands. {error}"
    return ""


def _weight_column(table: RawTable, reading: Reading) -> str | None:
    """Return the column of the graphs' weights, which has no other role."""
    if column := reading.column(table, "sample_weight"):
        table.check(column)
        for option in ("target", "feature"):
            if column in named_outright(reading.patterns(option), table.columns):
                raise AcglError(f"{column!r} cannot be both --sample-weight and --{option}.")
    return column


def _check_relations(relations: Mapping[str, str], targets: list[str], named: list[str], reading: Reading) -> None:
    """Refuse a target's relations as a feature, and point out those that belong to another column."""
    for column, relation in relations.items():
        if column in targets and relation in named:
            raise AcglError(f"{relation!r} is part of the label in {column!r}, so it cannot be a --feature.")
        if column not in targets and relation not in (*named, *targets) and set(targets) - set(relations):
            reading.note(f"Not used: {relation!r}, which says where {column!r} is a bound, and that is no target.")


def _named_features(table: RawTable, reading: Reading) -> list[str]:
    columns = named_outright(reading.options.feature, table.columns)
    if both := [column for column in columns if plain(column) in map(plain, reading.options.target)]:
        raise AcglError(f"{both[0]!r} cannot be both --target and --feature.")
    return columns


def _parts_named(values: pl.Series) -> pl.Series | None:
    """Return a column as `train`, `valid` and `test`, if it holds nothing else."""
    if values.dtype != pl.String or values.head(1000).n_unique() > 20:
        return None
    parts = values.str.strip_chars().str.to_lowercase().replace_strict(PART_NAMES, default="other")
    found = set(parts.filter(values.is_not_null()).unique())
    return parts if "train" in found and len(found) > 1 and "other" not in found else None


def _masks(table: RawTable, free: list[str]) -> tuple[list[str], dict[str, pl.Series]]:
    columns = {part: column for part, names in _MASK_NAMES.items() if (column := known_column(free, names))}
    texts = {part: as_text(table.frame[column]).str.to_lowercase() for part, column in columns.items()}
    masks = {part: text.is_in(["true", "1", "1.0"]) for part, text in texts.items()}
    return list(columns.values()), masks


def _own_split(table: RawTable, free: list[str], reading: Reading) -> tuple[list[str], Fold | None]:
    """Return the split that a column of train, valid and test gives, or else DGL's masks, and those columns."""
    named = {column: parts for column in free if (parts := _parts_named(table.frame[column])) is not None}
    columns, masks = _masks(table, free)
    if named:
        columns = list(named)
        chosen = columns[0] if len(columns) == 1 else known_column(columns, ["split"])
        if chosen is None:
            reading.note(f"Several columns hold a split: {listing(columns)}. To use one, name it with --split-column.")
            return columns, None
        masks = {part: named[chosen] == part for part in _MASK_NAMES}
    rows = {part: np.flatnonzero(mask.fill_null(False).to_numpy()) for part, mask in masks.items() if mask.any()}
    if "train" not in rows or len(rows) < 2:
        return columns, None
    listed = np.concatenate(list(rows.values()))
    table.refuse(np.bincount(listed) > 1, lambda _: "the masks put this graph in two parts of the split.")
    if unlisted := table.frame.height - len(listed):
        reading.note(f"The split in {listing(columns)} leaves out {counted(unlisted, 'graph')}.")
    test = rows.pop("test") if "test" in rows else rows.pop("valid")
    return columns, Fold(rows["train"], test, rows.get("valid"))


def _annotation(table: RawTable, role: str, column: str, reading: Reading) -> pl.Series:
    """Return groups and parts of a split as text, and times as numbers."""
    if role != "time":
        return as_text(table.frame[column])
    numbers = None if holds_dates(table.frame[column]) else as_numbers(table, column, reading)
    return as_days(table, column) if numbers is None else numbers[0].cast(pl.Float64)


def graph_columns(table: RawTable, reading: Reading, usual: Sequence[str] = ()) -> GraphColumns:
    """Sort a table with one row per graph. A column is a feature only when an option says so.

    `usual` names the targets where the format defines them.
    """
    if not reading.settles_roles:
        return GraphColumns()
    table = without_ignored(table, reading)
    annotated = {role: column for role in _ANNOTATIONS if (column := reading.column(table, f"{role}_column"))}
    for column in annotated.values():
        table.check(column)
    matched, named = reading.select("feature", table.columns), _named_features(table, reading)
    weights = _weight_column(table, reading)
    free = [column for column in table.columns if column not in (*annotated.values(), *named, weights)]
    asked = named_outright(reading.options.target, free)
    relations = relation_columns(table.without(*{*annotated.values(), weights}), reading)
    free = [column for column in free if column in asked or column not in relations.values()]
    split_columns, split = _own_split(table, [column for column in free if column not in asked], reading)
    free = [column for column in free if column not in split_columns]

    if reading.purpose is Purpose.FEATURES:
        targets = []
    elif reading.options.target:
        targets = named_targets(table, free, reading)
    else:
        targets = _guessed_targets(table, [c for c in free if c not in matched or _is_label(c)], usual, reading)
    check_pairing(table, relations, targets)
    _check_relations(relations, targets, named, reading)
    settled = [settle_target(table, column, relations, reading) for column in targets]
    labels = [column for column, _ in settled]
    if reading.purpose is Purpose.TRAIN and labels and not any(column.count() for column in labels):
        raise AcglError(f"{table.label} has no labels to learn from: {listing(targets)} is empty.")

    free = [column for column in free if column not in targets]
    guessed = [c for c in matched if c in free and not (is_id(c) or _tells_rows_apart(table, c, reading))]
    features = [column for column in matched if column in named or column in guessed]
    unused = [column for column in free if column not in features and table.frame[column].count()]
    if unused and reading.purpose is not Purpose.FEATURES:
        reading.note(f"Not used: {listing(unused, 8)}. To use one, name it with --target, --feature or --id-column.")
    annotations = [_annotation(table, role, name, reading).alias(role) for role, name in annotated.items()]
    annotations += [bounds for _, bounds in settled if bounds is not None]
    if weights:
        annotations.append(sample_weights(table, weights, pl.DataFrame(labels), reading).alias("sample_weight"))
    return GraphColumns(
        targets=pl.DataFrame(labels),
        features=settle_features(table, features, "graph", reading),
        annotations=pl.DataFrame(annotations),
        split=split,
    )
