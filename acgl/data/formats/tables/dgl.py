"""DGL's CSV layout: tables of edges, nodes and graphs, which a `meta.yaml` describes."""

import posixpath
from collections.abc import Iterator
from typing import Any

from acgl.data.formats.tables.edge_tables import read_joined
from acgl.data.graphset import GraphSet
from acgl.data.parsing.context import Reading, known_column
from acgl.data.parsing.delimited import delimited_chunks
from acgl.data.parsing.input_files import InputFile, only_dataset
from acgl.data.parsing.raw_table import RawTable, listing
from acgl.errors import AcglError

# For each key of meta.yaml: DGL's default name of the column, acgl's name, and the option that overrides both.
_FIELDS = {
    "graph_id_field": ("graph_id", "graph_id", "id_column"),
    "node_id_field": ("node_id", "node_id", "node_column"),
    "src_id_field": ("src_id", "source", "source_column"),
    "dst_id_field": ("dst_id", "target", "destination_column"),
}
_SECTIONS = {
    "edge_data": ("graph_id_field", "src_id_field", "dst_id_field"),
    "node_data": ("graph_id_field", "node_id_field"),
    "graph_data": ("graph_id_field",),
}


def _descriptions(files: list[InputFile]) -> list[InputFile]:
    return [file for file in files if file.path.name == "meta.yaml" and "edge_data" in file.read_text()]


def is_dgl(files: list[InputFile]) -> bool:
    return bool(_descriptions(files))


def _load(meta: InputFile) -> dict[str, Any]:
    import yaml

    try:
        settings = yaml.load(meta.read_text(), yaml.BaseLoader)  # This loader builds only text, lists and mappings.
    except (yaml.YAMLError, RecursionError) as error:
        raise AcglError(f"Cannot read {meta.label} as YAML: {' '.join(str(error).split())}.") from error
    if not isinstance(settings, dict) or not settings.get("edge_data"):
        raise AcglError(f"{meta.label} should name the file of edges under edge_data.")
    return settings


def _entry(meta: InputFile, settings: dict[str, Any], section: str) -> dict[str, str] | None:
    """Return what meta.yaml says of one table."""
    if not (entries := settings.get(section)):
        return None
    entries = entries if isinstance(entries, list) else [entries]
    for entry in entries:
        keys = ("file_name", *_SECTIONS[section])
        if not isinstance(entry, dict) or "file_name" not in entry:
            raise AcglError(f"{meta.label}: {section} should give a file_name.")
        if wrong := [key for key in keys if not isinstance(entry.get(key, ""), str)]:
            raise AcglError(f"{meta.label}: {wrong[0]} of {section} should be one name.")
    if len(entries) > 1:
        raise AcglError(
            f"{meta.label} describes heterogeneous graphs: {section} lists {listing(e['file_name'] for e in entries)}. "
            "acgl reads one table of nodes and one of edges. Join them, with distinct node ids and a column of types."
        )
    return entries[0]


def _separator(meta: InputFile, settings: dict[str, Any]) -> str:
    separator = settings.get("separator", ",")
    separator = {r"\t": "\t", r"\s+": " "}.get(str(separator), separator)  # DGL hands it to pandas, which knows these.
    if not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n':
        raise AcglError(f"{meta.label}: the separator should be one character, such as ',', not {separator!r}.")
    return separator


def _renamed(table: RawTable, section: str, entry: dict[str, str], reading: Reading) -> RawTable:
    """Give the key columns the names that acgl looks for first."""
    names = {}
    for field in _SECTIONS[section]:
        default, usual, option = _FIELDS[field]
        if reading.select(option, table.columns):
            continue
        name = entry.get(field, default)
        if column := name if name in table.columns else known_column(table.columns, [name]):
            names[column] = usual
        elif field in entry and field != "graph_id_field":  # A lone graph needs no id.
            raise AcglError(
                f"{table.label} has no column {name!r}, which meta.yaml gives as {field} "
                f"(found: {listing(table.columns, 30)})."
            )
    rivals = [column for column in table.columns if column not in names and known_column([column], [*names.values()])]
    return table.holding(table.frame.rename(names | {column: f"{column} value" for column in rivals}))


def read_dgl(all_files: list[InputFile], reading: Reading) -> Iterator[GraphSet]:
    """Read the tables that meta.yaml names, with its separator and its names for the key columns."""
    meta = only_dataset(_descriptions(all_files))
    settings = _load(meta)
    separator = _separator(meta, settings)
    files = {str(file.path): file for file in all_files}

    def chunks(section: str) -> Iterator[RawTable] | None:
        if (entry := _entry(meta, settings, section)) is None:
            return None
        path = posixpath.normpath(meta.path.parent / entry["file_name"].removesuffix(".gz"))
        if path not in files:
            raise AcglError(f"{meta.label} names {entry['file_name']!r}, which is not there. Pass the whole folder.")
        return (_renamed(table, section, entry, reading) for table in delimited_chunks(files[path], reading, separator))

    edges, nodes, graphs = map(chunks, _SECTIONS)
    assert edges is not None, "_load saw to it"
    return read_joined(edges, nodes, graphs, reading)
