"""One dataset in several files, named for their part of the split, as on the Hugging Face hub."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from acgl.data.formats.records import json_chunks
from acgl.data.formats.tables.conventions import with_usual_names
from acgl.data.formats.tables.recognise import names_edges, no_structures, read_table, row_kind
from acgl.data.graphset import GraphSet
from acgl.data.parsing.context import Reading, known_column
from acgl.data.parsing.input_files import InputFile
from acgl.data.parsing.raw_table import RawTable, listing, plain
from acgl.data.parsing.table_readers import has_tables, table_files
from acgl.errors import AcglError

_JSON = (".jsonl", ".ndjson", ".json")
_PARTS = {"train": r"train(ing)?([-_]?val(id)?)?", "valid": r"val|valid|validation|dev", "test": r"test(ing)?"}
_ANY_PART = "|".join(f"(?P<{part}>{spelling})" for part, spelling in _PARTS.items())
_PART_NAME = re.compile(rf"(?P<prefix>(.*?[-_. ])??)(?:{_ANY_PART})([-_ ]?(set|data))?")
_SHARD_NUMBER = re.compile(r"-(?P<number>\d+)-of-(?P<count>\d+)(-[0-9a-f]+)?$|[-_.](?P<padded>0\d*|\d{3,})$")


class _Shard(NamedTuple):
    file: InputFile
    part: str | None
    dataset: tuple[str, ...]
    """What the files of one dataset share: their path without the part and the number."""
    total: int | None
    """How many files its name says that its part has."""


def _shard(file: InputFile) -> _Shard | None:
    """Read a path such as `data/train-00000-of-00002.parquet`, `train/0000.parquet` or `bace_test.csv`."""
    folders = file.path.parent.parts
    stem = file.path.stem.lower()
    numbered = _SHARD_NUMBER.search(stem)
    count = int(numbered["count"]) if numbered and numbered["count"] else None
    stem = stem[: numbered.start()] if numbered else stem
    if not (match := _PART_NAME.fullmatch(stem)) and folders and (count or stem.isdecimal()):
        match = _PART_NAME.fullmatch(folders[-1].lower())
    if not match:
        return _Shard(file, None, (*folders, stem, file.suffix), count) if count else None
    part = next(part for part in _PARTS if match[part])
    if folders and _PART_NAME.fullmatch(folders[-1].lower()):
        folders = folders[:-1]
    return _Shard(file, part, (*folders, match["prefix"], file.suffix), count)


def _data_files(files: list[InputFile]) -> list[InputFile]:
    return [file for file in files if file.suffix in _JSON or has_tables([file])]


def _shards(files: list[InputFile]) -> list[_Shard]:
    """Return the files of the split, in the order of train, valid and test, or else those of a set without one."""
    shards = [shard for file in _data_files(files) if (shard := _shard(file))]
    return [shard for part in _PARTS for shard in shards if shard.part == part] or shards


def has_shards(files: list[InputFile]) -> bool:
    if len(files) == 1 or any(names_edges(file.path.stem) for file in files):
        return False
    shards = _shards(files)
    return len(shards) > 1 or any(shard.total for shard in shards)


def _check_complete(shards: list[_Shard], name: str) -> None:
    if len(examples := {shard.dataset: shard.file.path for shard in reversed(shards)}) > 1:
        raise AcglError(
            f"{name} holds the parts of {len(examples)} datasets ({listing(sorted(examples.values()), 5)}). "
            "Pass one file, or a folder with the parts of one dataset."
        )
    for shard in shards:
        found = sum(other.part == shard.part for other in shards)
        if shard.total not in (None, found):
            raise AcglError(f"{shard.file.label} is one of {shard.total} files, but {name} holds {found} of them.")


def _file_chunks(file: InputFile, reading: Reading) -> Iterator[RawTable]:
    if file.suffix in _JSON:
        return json_chunks(file, reading.streaming)
    tables = table_files([file])
    if len(tables) != 1:
        raise AcglError(f"{file.label} should hold one table, but has {len(tables)} filled sheets.")
    return with_usual_names(tables[0].chunks(reading), reading)


def _in_dataset(table: RawTable, file: str, name: str) -> RawTable:
    """Make a file's table a piece of the whole, whose messages still name the file."""
    place = table.place
    return replace(table, label=name, place=lambda row: f"{file}, {place(row)}")


def _chunks(shards: list[_Shard], reading: Reading) -> Iterator[RawTable]:
    is_split = len({shard.part for shard in shards}) > 1
    spellings: dict[str, str] = {}
    for shard in shards:
        for table in _file_chunks(shard.file, reading):
            if table.frame.is_empty():
                raise AcglError(f"{table.label} has no rows of data.")
            kind = row_kind(table, reading)
            if kind is None:
                raise no_structures(table)
            if kind == "edge":
                raise AcglError(
                    f"{table.label} lists edges, and two files may use one id for different graphs. Pass one file, "
                    "or join them into one with distinct graph ids and a column 'split' of train, valid and test."
                )
            spellings = spellings or {plain(column): column for column in table.columns}
            known = {column: spellings.get(plain(column), column) for column in table.columns}
            frame = table.frame.rename({old: new for old, new in known.items() if new not in known})
            if missing := [column for column in spellings.values() if column not in frame.columns]:
                reading.note(f"{table.label} lacks columns of {shards[0].file.path}: {listing(missing)}.")
            if is_split and not reading.options.split_column:
                frame = frame.drop(known_column(frame.columns, ["split"]) or []).with_columns(split=pl.lit(shard.part))
            yield _in_dataset(table.holding(frame), str(shard.file.path), reading.name)


def read_shards(files: list[InputFile], reading: Reading) -> Iterator[GraphSet]:
    """Read the files as one table of molecules or graphs, with a column `split` that says where each row was."""
    shards = _shards(files)
    _check_complete(shards, reading.name)
    used = {shard.file for shard in shards}
    others = [file for file in _data_files(files) if file not in used and file.suffix != ".json"]
    reading.note_unread([file.label for file in others])
    reading.streams(any(file.is_large for file in used))
    return read_table(_chunks(shards, reading), reading)
