"""Text tables: what parts their cells, and which of their lines are comments."""

import csv
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from acgl.data.parsing import headers, line_lists
from acgl.data.parsing.context import Reading, known_column
from acgl.data.parsing.headers import HEAD_ROWS, Row, is_number, key_names
from acgl.data.parsing.input_files import InputFile
from acgl.data.parsing.raw_table import CHUNK_ROWS, RawTable
from acgl.data.parsing.text_rows import text_chunks
from acgl.errors import AcglError

_MARKS = ("#", "%")
_SMILES_SUFFIXES = (".smi", ".smiles", ".cxsmiles")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_EXTENDED_SMILES = re.compile(rf'^([^\s"]+{headers.CX_EXTENSION})(?=\s|$)')
_LONGEST_CELL = 2**31 - 1  # The most that the csv module accepts on Windows.
_ROWS_AT_A_TIME = 1000
_FIELD_LIMIT_LOCK = threading.Lock()


def _is_marked(line: str) -> bool:
    return line.lstrip(" ").startswith(_MARKS)


def _shortened(text: str) -> str:
    """Return text without its long cells, which say nothing of the layout and would crowd out what does."""
    text = re.sub(r'"[^"]*"', lambda cell: cell[0] if len(cell[0]) < 300 else '"x"', text)
    return re.sub(r'[^,;\t|"\r\n]{300,}', lambda cell: cell[0][:300], text).replace("\0", "")


def _single_spaced(line: str) -> str:
    line = line.strip().replace("\t", " ")
    return _EXTENDED_SMILES.sub(r'"\1"', line) if "|" in line else line


def _cells(line: str, delimiter: str) -> list[str]:
    """Split one line, leniently, to judge the layout."""
    line = _shortened(_single_spaced(line) if delimiter == " " else line)[: 1 << 15]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _detect_delimiter(lines: list[str], reading: Reading) -> str:
    """Return what parts the cells. Spaces do only where nothing else does, since cells often hold them."""
    import clevercsv

    sample = re.sub(r'(?<=[^\s|]) \|[^|\s]+\|(?=[\s,;"]|$)', "", _shortened("".join(lines)))[: 1 << 15]
    dialect = clevercsv.Detector().detect(sample, delimiters=",;\t|") if sample else None
    delimiter = (dialect and dialect.delimiter) or ","
    words = [cells for line in lines if (cells := _cells(line, " "))]
    if 2 * sum(len(cells) > 1 for cells in words) <= len(words):
        return delimiter
    if any(key_names(_cells(line, delimiter), reading) for line in lines):
        return delimiter
    if delimiter == "\t":
        mixed = all(is_number(word) for cells in words for word in cells) and re.search(r"\d \d", sample)
        return " " if mixed else delimiter
    leading = [*words[0][1:2], *(cells[0] for cells in words)]
    return delimiter if any(delimiter in word for word in leading) else " "


def _commented_header(head: list[str], delimiter: str, width: int, reading: Reading) -> tuple[int, str] | None:
    """Find a header that starts like a comment, as `# source,target` and `#,smiles` do. Return its place and text."""
    first = next((place for place, line in enumerate(head) if line.strip() and not _is_marked(line)), len(head))
    below = max((len(key_names(_cells(line, delimiter), reading)) for line in head[first : first + 3]), default=0)
    for place in reversed(range(max(0, first - HEAD_ROWS), first)):
        line = head[place]
        bare = line.lstrip("#% ")
        cells = _cells(line, delimiter)
        # The mark may be a name, or part of one: `#` or `% inhibition`.
        if key_names(cells[:1], reading) or (cells and cells[0] in _MARKS and len(cells) == width + 1):
            line = bare.lstrip("\t")
            cells = _cells(line, delimiter)
        keys = key_names(cells, reading)
        # Prose often holds one such word.
        telling = len(keys) > 1 or known_column(cells, headers.SMILES_NAMES) is not None
        telling = telling or (
            delimiter != " " and not known_column(cells, (*headers.SOURCE_NAMES, *headers.DESTINATION_NAMES))
        )
        fits = len(cells) == width if delimiter == " " else len(cells) >= width
        if telling and fits and len(keys) > below:
            return place, line
    return None


def _comment_test(rows: list[list[str]], delimiter: str, width: int) -> Callable[[str], bool]:
    """Return a test of whether a line that starts with # or % is a comment, given rows that do not start so.

    It is data if it is shaped like a row, since an id may be `#12` or a hashtag.
    """
    starts_with_numbers = len(rows) > 1 and all(is_number(cells[0]) for cells in rows[1:] if cells)

    def is_comment(line: str) -> bool:
        cells = _cells(line, delimiter)
        if _SPREADSHEET_ERROR.fullmatch(cells[0]):
            return False
        if len(cells) > width or len(cells) == 1 < width or starts_with_numbers:
            return True
        return bool(re.match(r"[#%]+(\s|$)", cells[0])) and (len(rows) > 1 or delimiter == " ")

    return is_comment


def _rows(label: str, lines: Iterable[str], delimiter: str, is_comment: Callable[[int, str], bool]) -> Iterator[Row]:
    padding = re.compile(rf'" +(?={re.escape(delimiter)}|\r?$)')
    start = 1

    def cleaned() -> Iterator[str]:
        for number, line in enumerate(lines, 1):
            # A line that does not start a row is inside a quoted cell.
            if line[0] in "#% " and number == start and _is_marked(line) and is_comment(number, line):
                yield ""
            elif delimiter == " ":
                yield _single_spaced(line)
            else:
                yield padding.sub('"', line) if '" ' in line else line

    reader = csv.reader(cleaned(), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise AcglError(f"{label}, line {start}: a double quote is out of place or never closed ({error}).") from error


def _with_long_cells(rows: Iterator[Row]) -> Iterator[Row]:
    """Lift the csv module's limit on a cell only while rows are parsed, since the whole process shares it."""
    while True:
        with _FIELD_LIMIT_LOCK:
            limit = csv.field_size_limit(_LONGEST_CELL)
            try:
                batch = list(islice(rows, _ROWS_AT_A_TIME))
            finally:
                csv.field_size_limit(limit)
        if not batch:
            return
        yield from batch


def _head(file: Iterable[str]) -> list[str]:
    """Return the first lines, with enough among them that cannot be comments."""
    head = []
    unmarked = 0
    for line in islice(file, CHUNK_ROWS):
        head.append(line)
        unmarked += not _is_marked(line)
        if unmarked == HEAD_ROWS:
            break
    return head


def delimited_chunks(file: InputFile, reading: Reading, delimiter: str | None = None) -> Iterator[RawTable]:
    """Read a text table in pieces. Without a `delimiter`, its first lines decide what parts the cells."""
    with file.open_text() as stream:
        head = _head(stream)
        filled = [line for line in head if line.strip()]
        unmarked = [line for line in filled if not _is_marked(line)]
        if line_lists.is_edge_dictionaries(unmarked):
            yield from line_lists.edge_dictionary_chunks(file.label, chain(head, stream))
            return
        is_list = file.suffix in _SMILES_SUFFIXES
        if is_list and line_lists.is_smiles_list(unmarked, by_suffix=True):
            yield from line_lists.smiles_list_chunks(file.label, head, stream, reading)
            return
        delimiter = delimiter or _detect_delimiter(unmarked or filled[:HEAD_ROWS], reading)
        if delimiter == " " and line_lists.is_smiles_list(unmarked, by_suffix=False):
            yield from line_lists.smiles_list_chunks(file.label, head, stream, reading)
            return
        sample = [_cells(line, delimiter) for line in unmarked or filled[:HEAD_ROWS]]
        width = max(Counter(map(len, sample)).items(), key=lambda tally: tally[::-1], default=(1, 0))[0]
        looks_like_comment = _comment_test(sample if unmarked else [], delimiter, width)
        header_line = 0
        if header := _commented_header(head, delimiter, width, reading):
            header_line = header[0] + 1
            head[header[0]] = header[1]

        def is_comment(number: int, line: str) -> bool:
            if number == header_line or (number > header_line and not looks_like_comment(line)):
                return False
            reading.note(f"Skipped the comments of {file.label}, which start with # or %.")
            return True

        rows = _with_long_cells(_rows(file.label, chain(head, stream), delimiter, is_comment))
        quoted = all(line.startswith('"') for line in unmarked)
        yield from text_chunks(RawTable(file.label, separator=delimiter), rows, "line", reading, quoted)
