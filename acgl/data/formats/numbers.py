"""Files of comma-separated numbers without a header, as TU and OGB use them."""

import codecs
from collections.abc import Sequence
from functools import partial

import polars as pl

from acgl.data.members import Member
from acgl.data.table import Table, counted, numbered
from acgl.errors import AcglError


def _line_of(member: Member, row: int) -> str:
    """Find a row's line again, which is worth doing only for a message."""
    filled = [number for number, line in enumerate(member.read().splitlines(), 1) if line.strip()]
    return f"line {filled[row]}"


def _split(table: Table, content: bytes, names: Sequence[str], keep_blank: bool) -> pl.DataFrame:
    """Return the cells as text. Slower than parsing numbers directly, but it can say which line is wrong."""
    lines = pl.Series(content.decode(errors="replace").splitlines(), dtype=pl.String).str.strip_chars()
    cells = (lines if keep_blank else lines.filter(lines != "")).str.split(",")
    counts = cells.list.len()
    table.refuse(
        (counts != len(names)) & (cells.list.join("") != ""),
        lambda row: f"found {counted(counts[row], 'value')} where {len(names)} should be.",
    )
    texts = [cells.list.get(index, null_on_oob=True).str.strip_chars('" \t') for index in range(len(names))]
    return pl.DataFrame({name: text.replace("", None) for name, text in zip(names, texts, strict=True)})


def _parse(table: Table, text: pl.Series, whole: bool) -> pl.Series:
    numbers = text.cast(pl.Float64, strict=False)
    if whole:
        integers = numbers.cast(pl.Int64, strict=False)
        wrong = integers.is_null() | (integers != numbers)
        table.refuse(wrong, lambda row: f"found {text[row] or ''!r} where a whole number should be.")
        return integers
    table.refuse(numbers.is_null() & text.is_not_null(), lambda row: f"found {text[row]!r} where a number should be.")
    return numbers


def read_numbers(member: Member, name: str, *, whole: bool, width: int | None = None) -> Table:
    """Return a file's numbers in columns called `name` or `name_0` and so on. Blank lines do not count."""
    content = member.read().removeprefix(codecs.BOM_UTF8).strip()
    names = numbered(name, width or content[: 1 << 20].split(b"\n", 1)[0].split(b"\r", 1)[0].count(b",") + 1)
    table = Table(member.label, place=partial(_line_of, member), codes=frozenset(names if whole else ()))
    try:
        schema = dict.fromkeys(names, pl.Int64 if whole else pl.Float64)
        frame = pl.read_csv(content, has_header=False, schema=schema, raise_if_empty=False)
        if not any(column.has_nulls() for column in frame):
            return table.holding(frame)
    except pl.exceptions.PolarsError:
        pass
    return table.holding(pl.DataFrame([_parse(table, text, whole) for text in _split(table, content, names, False)]))


def read_labels(member: Member, name: str, count: int | None = None) -> Table:
    """Return a file's cells as text, since labels may be words. Given a `count`, a blank line is a missing label."""
    content = member.read().removeprefix(codecs.BOM_UTF8)
    names = numbered(name, content.lstrip().split(b"\n", 1)[0].split(b"\r", 1)[0].count(b",") + 1)
    if count is None:
        table = Table(member.label, place=partial(_line_of, member))
        return table.holding(_split(table, content, names, False))
    table = Table(member.label, place=lambda row: f"line {row + 1}")
    return table.holding(_split(table, content, names, True).head(max(count, len(content.rstrip().splitlines()))))


def check_length(table: Table, count: int, noun: str, source: Member) -> Table:
    """Refuse a file that does not have one line for each graph, node or edge that `source` lists."""
    lines = table.frame.height
    if lines != count:
        where = f", {table.place(count)}" if lines > count else ""
        raise AcglError(
            f"{table.label}{where}: the file has {counted(lines, 'line')} of values, but {source.path.name} lists "
            f"{counted(count, noun)}. One of the two is cut short or belongs to another dataset."
        )
    return table
