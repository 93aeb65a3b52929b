"""Files of comma-separated numbers without a header, as TU and OGB use them."""

import codecs
from dataclasses import replace
from functools import partial

import polars as pl

from acgl.data.members import Member
from acgl.data.table import Table, counted, numbered
from acgl.errors import AcglError


def _lines(member: Member) -> pl.Series:
    with member.open_text() as file:
        return pl.Series(file.readlines(), dtype=pl.String).str.strip_chars()


def _line_of(member: Member, row: int) -> str:
    """Find a row's line again, which is worth doing only for a message."""
    return f"line {(_lines(member) != '').arg_true()[row] + 1}"


def _split(table: Table, lines: pl.Series, name: str, width: int | None = None) -> pl.DataFrame:
    """Return the cells as text. Slower than parsing numbers directly, but it can say which line is wrong."""
    cells = lines.str.split(",")
    names = numbered(name, width or next((line.count(",") + 1 for line in lines if line), 1))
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


def read_numbers(member: Member, name: str, *, whole: bool | None, width: int | None = None) -> Table:
    """Return a file's numbers in columns called `name` or `name_0` and so on. Blank lines do not count.

    With `whole` None, they are whole unless the file has a decimal point.
    """
    content = member.read().removeprefix(codecs.BOM_UTF8).strip()
    whole = b"." not in content if whole is None else whole
    first_line = content[: 1 << 20].partition(b"\n")[0].partition(b"\r")[0]
    table = Table(member.label, place=partial(_line_of, member))
    schema = dict.fromkeys(numbered(name, width or first_line.count(b",") + 1), pl.Int64 if whole else pl.Float64)
    try:
        frame = pl.read_csv(content, has_header=False, schema=schema, raise_if_empty=False)
    except pl.exceptions.PolarsError:
        frame = None
    if frame is None or any(column.has_nulls() for column in frame):
        lines = _lines(member)
        frame = pl.DataFrame(
            [_parse(table, text, whole) for text in _split(table, lines.filter(lines != ""), name, width)]
        )
    return replace(table, frame=frame, codes=frozenset(frame.columns if whole else ()))


def read_labels(member: Member, name: str, count: int | None = None) -> Table:
    """Return a file's cells as text, since labels may be words. Given a `count`, a blank line is a missing label."""
    lines = _lines(member)
    if count is None:
        table = Table(member.label, place=partial(_line_of, member))
        lines = lines.filter(lines != "")
    else:
        table = Table(member.label, place=lambda row: f"line {row + 1}")
        lines = lines if (lines.slice(count) != "").any() else lines.head(count)
    return table.holding(_split(table, lines, name))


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
