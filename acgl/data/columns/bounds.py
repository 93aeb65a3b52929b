"""Labels that are bounds: `>10` in a target's own cell, or `>` in a column of relations beside it."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from acgl.data.columns.numerals import (
    FEW_VALUES,
    as_numbers,
    checked_numbers,
    found_numbers,
    holds_quantities,
    null_where,
    parse,
    shared_unit,
    without_missing,
)
from acgl.data.parsing.context import Reading
from acgl.data.parsing.raw_table import RawTable, plain
from acgl.data.schema import Feature
from acgl.errors import AcglError

_SIDES = {
    **dict.fromkeys((">=", "=>", ">>", ">", "≥", "≧", "⩾", "＞"), 1),
    **dict.fromkeys(("<=", "=<", "<<", "<", "≤", "≦", "⩽", "＜"), -1),
    **dict.fromkeys(("==", "=", "~", "≈", "∼"), 0),
}
# An apostrophe keeps a spreadsheet from taking `=4.2` for a formula.
_SIGNED = rf"^'?({'|'.join(_SIDES)})\s*([-+−$€£¥]?[.,]?\d.*)$"
_RELATION_WORD = re.compile(r"relation(ship)?|qualifier|operator|modifier|prefix|(?<![a-z])(sign|rel|mod|op)(?![a-z])")
_NEGATIVE_LOGARITHM = re.compile(r"p_?([a-z]{2}50|k[id]|chembl|mic|activity)|(-|neg_?)log")


def _signs(cells: pl.Series) -> pl.Series:
    """Return a column of relations without the quotes that ChEMBL puts around them."""
    return without_missing(cells.str.strip_chars("'\" ").replace("", None))


def _are_numbers(cells: pl.Series) -> bool:
    """Rule out most columns at little cost, since a table may have hundreds."""
    return cells.cast(pl.Float64, strict=False).count() == cells.count()


def holds_relations(cells: pl.Series) -> bool:
    """Say whether a column holds signs such as `>` and `=`: only those, or mostly those under a name that says so."""
    if cells.dtype != pl.String or _are_numbers(cells) or cells.head(1000).n_unique() > len(_SIDES):
        return False
    is_sign = _signs(cells).drop_nulls().is_in(list(_SIDES))
    if _RELATION_WORD.search(plain(cells.name)):
        return 2 * is_sign.sum() > len(is_sign)
    return is_sign.any() and is_sign.all()


def _stem(column: str) -> str:
    """Return what `Standard Relation` and `Standard Value`, or `IC50 qualifier` and `IC50 (nM)`, have in common."""
    name = _RELATION_WORD.sub("", plain(column))
    return re.sub(r"[(\[].*[)\]]|value|(?<![a-z])[munpµμ]m$|[\W_]", "", name)


def relation_columns(table: RawTable, reading: Reading) -> dict[str, str]:
    """Return the column of relations for each column of numbers that has one: its namesake, or else its neighbour."""
    columns = table.columns
    relations = [column for column in columns if holds_relations(table.frame[column])]
    if not relations:
        return {}
    numeric = [column for column in columns if found_numbers(table, column, reading) is not None]
    paired: dict[str, str] = {}
    for relation in relations:
        if namesake := next((column for column in numeric if _stem(column) == _stem(relation)), None):
            paired.setdefault(namesake, relation)
    # A relation stands before its number, unless the table has it the other way round.
    steps = (1, -1) if all(_beside(columns, relation, 1) in numeric for relation in relations) else (-1, 1)
    for step in steps:
        for relation in relations:
            if relation not in paired.values() and (neighbour := _beside(columns, relation, step)) in numeric:
                paired.setdefault(neighbour, relation)
    if len(relations) == len(numeric) == 1:
        paired.setdefault(numeric[0], relations[0])
    return paired


def check_pairing(table: RawTable, relations: Mapping[str, str], targets: Sequence[str]) -> None:
    """Refuse relations that stand between a target and other numbers, if no name says whose they are."""
    for column, relation in relations.items():
        before = _beside(table.columns, relation, -1)
        if before in targets and before not in relations and _stem(column) != _stem(relation):
            raise AcglError(
                f"The signs in {relation!r} of {table.label} could belong to {before!r} or to {column!r}. "
                f"Call that column '{before} relation' or '{column} relation'."
            )


def _beside(columns: Sequence[str], column: str, step: int) -> str:
    place = columns.index(column) + step
    return columns[place] if 0 <= place < len(columns) else ""


def _without_named_unit(bare: pl.Series, signs: pl.Series) -> pl.Series:
    """Drop the unit of `>10 uM` among plain numbers, if the column's name says that those are in that unit too."""
    unit = shared_unit(bare.filter(signs.is_not_null()))
    spelled = re.sub("[uµμ]", "[uµμ]", re.escape(unit))
    if unit and re.search(rf"(?<![^\W_]){spelled}(?![^\W_])", bare.name, re.IGNORECASE):
        return bare.str.strip_suffix(unit).str.strip_chars()
    return bare


def signed_numbers(
    table: RawTable, column: str, reading: Reading, is_quantity: bool = False
) -> tuple[pl.Series, Feature, pl.Series] | None:
    """Return a target's numbers, their notation and their sides, if some of its cells start with a sign.

    Returns None if none does, or if the cells are the names of a few classes, such as `<=50K` and `>50K`.
    """
    cells = table.frame[column]
    if cells.dtype != pl.String or _are_numbers(cells):
        return None
    signs = cells.str.strip_chars().str.extract(_SIGNED, 1)
    if not signs.count():
        return None
    sides = signs.replace_strict(_SIDES, default=0, return_dtype=pl.Int8)
    bare = cells.str.strip_chars().str.replace(_SIGNED, "${2}").replace("", None)
    if not (unit := shared_unit(bare)):
        bare = _without_named_unit(bare, signs)
    parsed = parse(table.holding(table.frame.with_columns(bare)), column, reading, unit)
    if not is_quantity:
        exact = parsed.numbers.filter(sides == 0).count()
        is_few = without_missing(cells).drop_nulls().n_unique() <= FEW_VALUES
        mostly_text = parsed.unreadable.any() and 2 * exact <= cells.count() and not holds_quantities(cells)
        if (is_few and not exact) or mostly_text:
            return None
    return checked_numbers(table, cells, parsed, reading), parsed.notation, sides


def with_relations(table: RawTable, relation: str, numbers: pl.Series, sides: pl.Series | None) -> pl.Series:
    """Return the sides that a column of relations gives to a target's numbers, with those of its own cells."""
    table.check(relation)
    cells = table.frame[relation]
    signs = null_where(numbers.is_null(), _signs(cells))
    table.refuse(
        ~signs.is_in(list(_SIDES)),
        lambda row: f"{relation!r} holds {cells[row]!r}, which is no relation. Write =, <, >, <=, >= or ~.",
    )
    stated = signs.replace_strict(_SIDES, default=0, return_dtype=pl.Int8)
    _check_direction(table, relation, numbers, stated)
    if sides is None:
        return stated
    table.refuse(
        sides * stated < 0,
        lambda row: f"{numbers.name!r} holds {table.frame[numbers.name][row]!r}, but {relation!r} {cells[row]!r}.",
    )
    return (sides + stated).sign()


def _check_direction(table: RawTable, relation: str, numbers: pl.Series, sides: pl.Series) -> None:
    """Refuse the relations of an IC50 beside its pIC50, for which they point the wrong way."""
    if not _NEGATIVE_LOGARITHM.match(plain(numbers.name)) or _stem(relation) == _stem(numbers.name):
        return
    exact = numbers.filter(sides == 0).median()
    if exact is not None and ((numbers - exact).sign() * sides).sum() < 0:
        raise table.error(
            int((sides != 0).arg_true()[0]),
            f"{relation!r} seems to be about the concentration, since its > marks low values of {numbers.name!r}. "
            f"Swap < and > in it. If it is right as it stands, call it '{numbers.name} relation'.",
        )


def as_quantity(table: RawTable, column: str, reading: Reading) -> tuple[pl.Series, Feature, pl.Series | None]:
    """Return what `signed_numbers` does, for a target that is known to be a quantity."""
    if signed := signed_numbers(table, column, reading, is_quantity=True):
        return signed
    cells = table.frame[column]
    if cells.dtype != pl.String and (read := as_numbers(table, column, reading)):
        return *read, None
    cells = cells.cast(pl.String)
    parsed = parse(table.holding(table.frame.with_columns(cells)), column, reading, shared_unit(cells))
    table.refuse(parsed.unreadable, lambda row: f"the run predicts a quantity, but {column!r} holds {cells[row]!r}.")
    return checked_numbers(table, cells, parsed, reading), parsed.notation, None
