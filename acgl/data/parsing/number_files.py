"""Files of comma-separated numbers without a header, as TU and OGB use them."""

import codecs
import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import polars as pl

from acgl.data.parsing.chunks import PIECE_ROWS, Cursor
from acgl.data.parsing.input_files import InputFile
from acgl.data.parsing.raw_table import RawTable, counted, numbered
from acgl.errors import AcglError

_BLOCK_CHARACTERS = 8 << 20


def _lines(file: InputFile) -> pl.Series:
    with file.open_text() as stream:
        return pl.Series(stream.readlines(), dtype=pl.String).str.strip_chars()


def _line_of(file: InputFile, first_line: int, row: int) -> str:
    """Find a row's line again, which is worth doing only for a message."""
    return f"line {(_lines(file) != '').arg_true()[row] + first_line}"


def _split(table: RawTable, lines: pl.Series, name: str, width: int | None = None) -> pl.DataFrame:
    """Return the cells as text. This is slower than parsing numbers directly, but can say which line is wrong."""
    cells = lines.str.split(",")
    names = numbered(name, width or next((line.count(",") + 1 for line in lines if line), 1))
    counts = cells.list.len()
    table.refuse(
        (counts != len(names)) & (cells.list.join("") != ""),
        lambda row: f"found {counted(counts[row], 'value')} where {len(names)} should be.",
    )
    texts = [cells.list.get(index, null_on_oob=True).str.strip_chars('" \t') for index in range(len(names))]
    return pl.DataFrame({name: text.replace("", None) for name, text in zip(names, texts, strict=True)})


def _parse(table: RawTable, text: pl.Series, whole: bool) -> pl.Series:
    numbers = text.cast(pl.Float64, strict=False)
    if whole:
        integers = numbers.cast(pl.Int64, strict=False)
        wrong = integers.is_null() | (integers != numbers)
        table.refuse(wrong, lambda row: f"found {text[row] or ''!r} where a whole number should be.")
        return integers
    table.refuse(numbers.is_null() & text.is_not_null(), lambda row: f"found {text[row]!r} where a number should be.")
    return numbers


def read_numbers(
    file: InputFile, name: str, *, whole: bool | None, width: int | None = None, first_line: int = 1
) -> RawTable:
    """Return a file's numbers in columns called `name` or `name_0` and so on. Blank lines do not count.

    With `whole` None, they are whole unless the file has a decimal point.
    """
    content = file.read().removeprefix(codecs.BOM_UTF8).strip()
    whole = b"." not in content if whole is None else whole
    top = content[: 1 << 20].partition(b"\n")[0].partition(b"\r")[0]
    table = RawTable(file.label, place=partial(_line_of, file, first_line))
    schema = dict.fromkeys(numbered(name, width or top.count(b",") + 1), pl.Int64 if whole else pl.Float64)
    try:
        frame = pl.read_csv(content, has_header=False, schema=schema, raise_if_empty=False, quote_char=None)
    except pl.exceptions.PolarsError:
        frame = None
    if frame is None or any(column.has_nulls() for column in frame):
        lines = _lines(file)
        frame = pl.DataFrame(
            [_parse(table, text, whole) for text in _split(table, lines.filter(lines != ""), name, width)]
        )
    return replace(table, frame=frame, codes=frozenset(frame.columns if whole else ()))


def _blocks(file: InputFile) -> Iterator[str]:
    with file.open_text() as stream:
        while block := stream.read(_BLOCK_CHARACTERS) + stream.readline():
            yield block


def number_chunks(file: InputFile, name: str, *, whole: bool | None, width: int | None = None) -> Iterator[RawTable]:
    """Yield the rows of `read_numbers` in at least one piece. A small file is one piece."""
    if not file.is_large:
        yield read_numbers(file, name, whole=whole, width=width)
        return
    whole = not any("." in block for block in _blocks(file)) if whole is None else whole
    line = 1
    for block in chain(_blocks(file), [""]):
        if block.strip() or not block:
            piece = replace(file, opener=partial(io.BytesIO, block.encode()), gzipped=False)
            yield (table := read_numbers(piece, name, whole=whole, width=width, first_line=line))
            width = table.frame.width
        line += block.count("\n") or block.count("\r")


def read_labels(file: InputFile, name: str, count: int | None = None) -> RawTable:
    """Return a file's cells as text, since labels may be words. Given a `count`, a blank line is a missing label."""
    lines = _lines(file)
    if count is None:
        table = RawTable(file.label, place=partial(_line_of, file, 1))
        lines = lines.filter(lines != "")
    else:
        table = RawTable(file.label, place=lambda row: f"line {row + 1}")
        lines = lines if (lines.slice(count) != "").any() else lines.head(count)
    return table.holding(_split(table, lines, name))


class Lines(Cursor):
    """A file that should have one line for each graph, node or edge that another file lists.

    Args:
        chunks: The file's rows.
        noun: What a line stands for.
        source: The file that lists those.
    """

    def __init__(self, chunks: Iterable[RawTable], noun: str, source: InputFile) -> None:
        super().__init__(chunks)
        self._noun = noun
        self._source = source
        self._taken = 0

    def take_exactly(self, count: int, is_last: bool = True) -> RawTable:
        """Return the next `count` lines. Refuse a file that has fewer, or more when these should be its last."""
        table = self.take(count)
        listed = self._taken + count
        self._taken += table.frame.height
        if self._taken == listed and (self.at_end or not is_last):
            return table
        where = "" if self.at_end else f", {self.head.place(0)}"
        while not self.at_end:
            self._taken += self.take(PIECE_ROWS).frame.height
        raise AcglError(
            f"{table.label}{where}: the file has {counted(self._taken, 'line')} of values, but "
            f"{self._source.path.name} lists {'' if is_last else 'over '}{counted(listed, self._noun)}. "
            "One of the two is cut short or belongs to another dataset."
        )
