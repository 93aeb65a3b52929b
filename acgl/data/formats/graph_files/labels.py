"""The labels of graph files: a table beside them whose ids are in the files' names, or the folders that they lie in."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple
from unicodedata import normalize

import polars as pl

from acgl.data.columns.cells import as_keys, as_text
from acgl.data.graphset import PART_NAMES
from acgl.data.parsing.context import Purpose, Reading, known_column
from acgl.data.parsing.headers import FILE_NAMES, GRAPH_NAMES
from acgl.data.parsing.input_files import InputFile
from acgl.data.parsing.raw_table import RawTable, listing
from acgl.data.parsing.table_readers import table_files
from acgl.errors import AcglError

_SUBJECT_NAMES = ("participant_id", "participant", "subject_id", "subject", "sub_id", "file_id", "sample_id")
ID_NAMES = (*FILE_NAMES, *GRAPH_NAMES, *_SUBJECT_NAMES, "id", "name")

_LABEL_TABLE = re.compile(r"(.*[_. -])?(labels?|participants|subjects|phenotypes?|metadata|classes|targets|graphs)")
_NODE_TABLE = re.compile(
    r"(.*[_. -])?(atlas|nodes|regions|rois|coords|coordinates|(node|roi|region|atlas)_?(names|labels))"
)
_WORD = re.compile(r"\d+|[^\W\d_]+")
_SUBJECT = re.compile(r"(?<![^\W_])sub-[^\W_]+")
_REPEATS = ("ses", "session", "run", "visit")  # A number after one of these is not a subject's.

Words = tuple[str, ...]


class LabelTable(NamedTuple):
    """A table, the column of its ids, and the row of each graph file that has one."""

    table: RawTable
    column: str
    rows: dict[InputFile, int]

    @property
    def fit(self) -> float:
        """The share of files that have a row, times the share of rows that have a file, up to a constant."""
        return len(self.rows) * len(set(self.rows.values())) / self.table.frame.height


def is_label_table(name: str) -> bool:
    """Say whether a file's name marks it as a table with a row for each graph."""
    return bool(_LABEL_TABLE.fullmatch(name.lower())) and not is_about_nodes(name)


def is_about_nodes(name: str) -> bool:
    """Say whether a file's name marks it as a table with a row for each node, such as an atlas."""
    return bool(_NODE_TABLE.fullmatch(name.lower()))


def _words(name: str) -> Words:
    """Split a name into runs of letters and numbers. Spreadsheets drop leading zeros, so those do not count."""
    return tuple(word.lstrip("0") or "0" for word in _WORD.findall(normalize("NFC", name).casefold()))


def _by_whole_name(files: list[InputFile], ids: list[str]) -> dict[InputFile, int]:
    """Match the ids that are the end of a file's path, with or without its extension."""
    rows = {name.replace("\\", "/").removeprefix("./").removesuffix(".gz"): row for row, name in enumerate(ids)}
    matches = {}
    for file in files:
        parts = [normalize("NFC", part) for part in file.path.parts]  # macOS stores accents apart from letters.
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        spellings = (spelling for ending in endings for spelling in (ending, ending.removesuffix(file.path.suffix)))
        if (row := next((rows[spelling] for spelling in spellings if spelling in rows), None)) is not None:
            matches[file] = row
    return matches


def _mentions(file: InputFile, rows: dict[Words, int], lengths: list[int]) -> Iterator[tuple[object, int]]:
    """Yield each row whose id is in a file's path, longest first, with each way to say where in the path it is."""
    path = normalize("NFC", str(file.path.with_suffix(""))).casefold()
    words = _words(path)
    spans = [word.span() for word in _WORD.finditer(path)]
    for length in lengths:
        for start in range(len(words) - length + 1):
            end = start + length
            before = words[start - 1] if start else ""
            # `A1` is not in `A1b`, nor `A` in `A1`, but `1` is in `graph1`.
            is_cut = path[spans[end - 1][1] :][:1].isalnum()
            is_cut = is_cut or (not words[start].isdecimal() and path[: spans[start][0]][-1:].isalnum())
            if (row := rows.get(words[start:end])) is not None and not is_cut and before not in _REPEATS:
                yield ("after", before), row
                yield ("from the start", start), row
                yield ("from the end", len(words) - end), row
                if not all(map(str.isdecimal, words[start:end])):
                    yield "anywhere", row


def _by_part_of_name(files: list[InputFile], ids: list[str]) -> dict[InputFile, int]:
    """Match the ids that are part of a file's path. A number counts only in the place that tells most files apart."""
    best: dict[InputFile, int] = {}
    keys = list(map(_words, ids))
    for spelled in (keys, [key[1:] if key[:1] == ("sub",) else key for key in keys]):
        rows = {key: row for row, key in enumerate(spelled) if key}
        if len(rows) < len({name for name, key in zip(ids, spelled, strict=True) if key}):
            continue  # ids such as 7 and 007 match only whole names
        lengths = sorted(set(map(len, rows)), reverse=True)
        places: dict[object, dict[InputFile, int]] = defaultdict(dict)
        for file in files:
            for place, row in _mentions(file, rows, lengths):
                places[place].setdefault(file, row)
        best = max([best, *places.values()], key=lambda matches: (len(set(matches.values())), len(matches)))
    return best


def _matched(table: RawTable, column: str, files: list[InputFile]) -> LabelTable:
    ids = as_keys(table.frame[column]).cast(pl.String).fill_null("").str.normalize("NFC")
    session = known_column(table.columns, ["session_id", "session", "ses"])
    if session and ids.is_duplicated().any():  # a row for each session
        ids = ids + "_ses-" + as_text(table.frame[session]).fill_null("").str.strip_prefix("ses-")
    rows = _by_whole_name(files, ids.to_list())
    if len(rows) < len(files):
        rows = max(rows, _by_part_of_name(files, ids.to_list()) | rows, key=len)
    used = ids.gather(list(rows.values()))
    repeated = ids.is_in(used.implode()) & ~ids.is_first_distinct()
    fault = repeated.any() and str(table.error(repeated.arg_true()[0], f"{ids.filter(repeated)[0]!r} is listed twice."))
    return LabelTable(replace(table, faults={**table.faults, column: fault}) if fault else table, column, rows)


def _as_labels(table: RawTable, files: list[InputFile], reading: Reading) -> LabelTable | None:
    """Return a table with the column that names the files, or None if it is about something else."""
    columns = [column.name for column in table.frame if not column.dtype.is_nested() and column.count()]
    if asked := reading.select("id_column", columns):
        return _matched(table, asked[0], files)
    usual = list(dict.fromkeys(filter(None, (known_column(columns, [name]) for name in ID_NAMES))))
    distinct = [name for name in columns if name not in usual and table.frame[name].drop_nulls().is_unique().all()]
    # A column that only counts the rows may match numbered files by chance.
    distinct = [name for name in distinct if not name.startswith("unnamed:")] or distinct
    for names in (usual, distinct):
        found = [_matched(table, column, files) for column in names]
        best = max(found, key=lambda labels: len(labels.rows), default=None)
        if best is None or not best.rows:
            continue
        is_usual = known_column([best.column], (*FILE_NAMES, *GRAPH_NAMES, *_SUBJECT_NAMES))
        is_numbered = as_text(table.frame[best.column]).str.contains(r"^\d{1,3}$").all()
        if is_usual or (2 * len(best.rows) >= len(files) and not (is_numbered and 4 * best.fit < len(files))):
            return best
    return None


def find_labels(
    files: list[InputFile], others: list[InputFile], is_needed: bool, reading: Reading
) -> LabelTable | None:
    """Return the table among `others` whose ids are in the names of the graph files. The rest are passed over."""
    found = []
    failures = []
    unrelated = []
    sources = table_files(others)
    for source in sources:
        if is_about_nodes(source.name):
            continue
        trial = replace(reading, notes=[])
        try:
            table = source.whole(trial)
        except AcglError as error:
            failures.append(error)
            continue
        if labels := _as_labels(table, files, reading):
            found.append((is_label_table(source.name), labels, trial.notes))
        else:
            unrelated.append(table)
    if not found:
        if failures and is_needed:
            raise failures[0]
        if unrelated and is_needed:
            raise AcglError(
                f"No column of {listing(table.label for table in unrelated)} holds ids that are in the names of the "
                f"graph files, such as {files[0].path} (found: {listing(unrelated[0].columns, 30)}). "
                "Add a column 'file' with each file's name, or name the column of ids with --id-column."
            )
        reading.note_unread([source.label for source in sources])
        return None

    def rank(choice: tuple[bool, LabelTable, list[str]]) -> tuple[bool, bool, float]:
        is_named, labels, _ = choice
        return bool(reading.select("target", labels.table.columns)), is_named, labels.fit

    _, labels, notes = best = max(found, key=rank)
    tied = [choice[1].table.label for choice in found if rank(choice) == rank(best)]
    if len(tied) > 1 and reading.purpose is not Purpose.FEATURES:
        raise AcglError(f"Expected one table beside the graph files, but found {listing(tied)}. Keep one.")
    for text in notes:
        reading.note(text)
    reading.note_unread([source.label for source in sources if source.label != labels.table.label])
    return labels


def folder_columns(files: list[InputFile]) -> pl.DataFrame:
    """Return the columns `label` and `split`, as far as the folders that the files lie in give them."""
    parts = []
    folders = []
    for file in files:
        names = [normalize("NFC", name) for name in file.path.parent.parts]
        parts.append(next((PART_NAMES[name.lower()] for name in reversed(names) if name.lower() in PART_NAMES), None))
        folders.append([name for name in names if name.lower() not in PART_NAMES])
    columns = {"split": parts} if "train" in parts and len({*parts} - {None}) > 1 else {}
    for depth in range(max(map(len, folders))):
        labels = [names[depth] if depth < len(names) else None for names in folders]
        classes = {label for label in labels if label is not None}
        if len(classes) > 1:
            is_folder_per_graph = len(classes) == len(files) > 2 or all(map(_SUBJECT.fullmatch, classes))
            return pl.DataFrame(columns if is_folder_per_graph else {"label": labels, **columns})
    return pl.DataFrame(columns)


def subject_of(file: InputFile) -> str:
    """Return the subject that a path names in the manner of BIDS, such as `sub-01`, or else the whole path."""
    found = _SUBJECT.search(str(file.path))
    return found[0] if found else str(file.path)
