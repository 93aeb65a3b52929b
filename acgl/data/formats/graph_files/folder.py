"""A folder or zip with a graph in each file, whatever the files' kind, and their labels."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from acgl.data.assembly.assemble import assemble
from acgl.data.assembly.listed import Listed
from acgl.data.columns.cells import as_text
from acgl.data.formats.graph_files.contents import Content
from acgl.data.formats.graph_files.edge_lists import list_edge_files
from acgl.data.formats.graph_files.labels import (
    ID_NAMES,
    LabelTable,
    find_labels,
    folder_columns,
    is_about_nodes,
    subject_of,
)
from acgl.data.formats.graph_files.matrix_files import BINARY_MATRICES, list_matrix_files
from acgl.data.formats.graph_files.networks import list_network_files
from acgl.data.formats.graph_files.recognise import graph_files
from acgl.data.formats.rows import identified
from acgl.data.formats.tables.recognise import read_tabular
from acgl.data.graphset import GraphSet
from acgl.data.parsing.context import Delivery, Purpose, Reading, known_column
from acgl.data.parsing.headers import FILE_NAMES
from acgl.data.parsing.input_files import InputFile
from acgl.data.parsing.raw_table import RawTable, counted, listing
from acgl.data.parsing.table_readers import has_tables, table_files
from acgl.errors import AcglError

READERS: dict[Content, Callable[[list[InputFile], pl.Series, Reading], Listed]] = {
    Content.NETWORK: list_network_files,
    Content.MATRIX: list_matrix_files,
    Content.EDGES: list_edge_files,
}
"""For each kind of file, what reads such files, given their graphs' ids."""

_USES = ("target", "feature", "group_column", "time_column", "sample_weight", "keep")


class _Cohort(NamedTuple):
    """The graphs of a folder in order. Those that have a row but no file come last."""

    files: list[InputFile]
    ids: pl.Series
    id_source: str
    table: RawTable
    subjects: pl.Series
    """What is equal for the graphs that belong on one side of a split."""
    written: RawTable
    """The table with its column of ids."""


def _without_table(files: list[InputFile], reading: Reading) -> _Cohort:
    table = RawTable(reading.name, place=lambda row: files[row].label)
    ids = pl.Series([str(file.path) for file in files])
    return _Cohort(files, ids, "file names", table, pl.Series(list(map(subject_of, files))), table)


def _in_table_order(labels: LabelTable, reading: Reading) -> _Cohort:
    table, column, row_of = labels
    table.check(column)
    names = as_text(table.frame[column])
    files = sorted(row_of, key=row_of.__getitem__)
    rows = [row_of[file] for file in files]
    shares_rows = len({*rows}) < len(rows)
    absent = sorted({*names.is_not_null().arg_true()} - {*rows})
    if known_column([column], FILE_NAMES):
        if absent:
            raise table.error(absent[0], f"no graph file is called {names[absent[0]]!r}.")
        if shares_rows:
            row = next(row for row, following in pairwise(rows) if row == following)
            raise table.error(row, f"several graph files are called {names[row]!r}. Write each with its folder.")
    rows += [] if reading.purpose is Purpose.FEATURES else absent
    ids = subjects = names.gather(rows)
    id_source = f"column {column!r}"
    if subjects.is_duplicated().any():
        ids = pl.Series([*(str(file.path) for file in files), *subjects[len(files) :]])
        id_source = "file names"
    elif known_column([column], FILE_NAMES):
        subjects = pl.Series(list(map(subject_of, files)))
    ordered = replace(table, frame=table.frame[rows], place=lambda row: table.place(rows[row]))
    others = ordered if column in reading.select("group_column", [column]) else ordered.without(column)
    return _Cohort(files, ids, id_source, others, subjects, ordered)


def _cohort(files: list[InputFile], others: list[InputFile], reading: Reading) -> _Cohort:
    """Pair the files with the rows of their table, if they have one."""
    needs_columns = bool(reading.known and reading.known.features["graph"])
    has_classes = "label" in folder_columns(files).columns
    is_needed = needs_columns or ((reading.purpose is Purpose.TRAIN or bool(reading.targets)) and not has_classes)
    labels = find_labels(files, others, is_needed, reading)
    if labels is None:
        return _without_table(files, reading)
    unlisted = [file.path for file in files if file not in labels.rows]
    if unlisted and reading.purpose is Purpose.FEATURES and not (needs_columns or reading.asks_for_columns):
        return _without_table(files, reading)
    cohort = _in_table_order(labels, reading)
    if unlisted:
        raise AcglError(
            f"{labels.table.label} has no row for {listing(unlisted, 5)}. "
            f"List every graph file of the folder in its column {labels.column!r}, or move those files away."
        )
    return cohort


def _graph_table(cohort: _Cohort, attributes: pl.DataFrame, reading: Reading) -> RawTable:
    """Return the columns per graph: the table's, or else the folders' labels, or else what the files say."""
    columns = cohort.table.frame.get_columns()
    folders = folder_columns(cohort.files)
    for source in (folders.drop("split", strict=False), attributes):
        names = [name for name in source.columns if not known_column([column.name for column in columns], [name])]
        if columns:  # The labels are found, so these count only when asked for.
            names = list(dict.fromkeys(name for option in _USES for name in reading.select(option, names)))
        columns += [source[name] for name in names]
    present = [column.name for column in columns]
    if "label" in folders.columns and not known_column(present, ["label"]) and reading.purpose is Purpose.TRAIN:
        reading.note(f"The labels come from {cohort.table.label}. To use the folders' names, pass --target label.")
    if "split" in folders.columns and not known_column(present, ["split"]):
        columns.append(folders["split"])
    padded = [column.extend_constant(None, len(cohort.ids) - len(column)) for column in columns]
    return cohort.table.holding(pl.DataFrame(padded))


def _with_subjects_together(subjects: pl.Series, reading: Reading, graphs: GraphSet) -> GraphSet:
    """Make a subject's graphs a group, unless the user or the folders have said how to split."""
    groups = subjects.gather(graphs.rows).alias("group")
    is_settled = graphs.official_split is not None or {"group", "split"} & {*graphs.annotations.columns}
    if is_settled or not reading.settles_roles or not groups.is_duplicated().any():
        return graphs
    if reading.purpose is not Purpose.FEATURES:
        reading.note(
            f"The {len(groups):,} graphs belong to {groups.n_unique():,} subjects, "
            "and a subject's graphs stay on one side of every split."
        )
    return replace(graphs, annotations=pl.DataFrame([*graphs.annotations, groups]))


def _with_rows_in_order(stack: Listed, others: list[InputFile], reading: Reading) -> Listed:
    """Give the matrices of one file the rows of the table beside it. They have no names, so only the order can tell."""
    sources = [source for source in table_files(others) if not is_about_nodes(source.name)]
    if len(sources) != 1:
        reading.note_unread([source.label for source in sources])
        return stack
    table = sources[0].whole(reading)
    if table.frame.height != len(stack.graph_ids):
        raise AcglError(
            f"{table.label} has {counted(table.frame.height, 'row')} for {len(stack.graph_ids):,} matrices. "
            "Give it a header, and a row for each matrix in their order."
        )
    reading.note(f"Paired the rows of {table.label} with the matrices by their order.")
    rows = next(identified([table], ID_NAMES, replace(reading, delivery=Delivery.WHOLE)))
    return replace(stack, graph_ids=rows.ids, id_source=rows.id_source, graphs=rows.table, written=table)


def read_graph_files(all_files: list[InputFile], reading: Reading) -> GraphSet | Iterator[GraphSet]:
    """Read a graph per file, in the order of the table of labels if there is one."""
    options = reading.options
    if len(all_files) == 1 and has_tables(all_files) and (options.source_column or options.smiles_column):
        return read_tabular(all_files, reading)  # a table that only happens to be square
    content, files = graph_files(all_files)
    chosen = set(files)
    others = [file for file in all_files if file not in chosen]
    suffixes = {file.suffix for file in files}
    reading.note_unread([file.label for file in others if file.suffix in suffixes and not has_tables([file])])
    listed = None
    if len(files) == 1 and files[0].suffix in BINARY_MATRICES:
        listed = READERS[content](files, pl.Series(), reading)
        if len(listed.graph_ids) > 1:
            return assemble(_with_rows_in_order(listed, others, reading), reading)
    cohort = _cohort(files, others, reading)
    listed = listed or READERS[content](cohort.files, cohort.ids[: len(files)], reading)
    absent = [f"no file has the id {name!r} of {cohort.table.label}" for name in cohort.subjects[len(files) :]]
    errors = [None] * len(files) if listed.errors is None else listed.errors.to_list()
    graphs = _graph_table(cohort, listed.graphs.frame, reading)
    added = [column for column in graphs.frame if column.name not in cohort.written.columns]
    listed = replace(
        listed,
        graph_ids=cohort.ids,
        id_source=cohort.id_source,
        graphs=graphs,
        written=graphs.holding(pl.DataFrame([*cohort.written.frame, *added])),
        errors=pl.Series(errors + absent, dtype=pl.String),
        finish=partial(_with_subjects_together, cohort.subjects, reading),
    )
    return assemble(listed, reading)
