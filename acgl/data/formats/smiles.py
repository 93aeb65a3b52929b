"""Molecules: a table with a column of SMILES, or an SDF file."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from acgl.data import chemistry
from acgl.data.assemble import Listed, assemble
from acgl.data.formats.rows import Rows, identified
from acgl.data.graphs import GraphSet
from acgl.data.members import Member, only_dataset
from acgl.data.molecules import run_cached
from acgl.data.reading import Reading
from acgl.data.roles import graph_columns
from acgl.data.structure import offsets_of, owners, positions_within
from acgl.data.table import Table, in_chunks
from acgl.data.tablefiles import SMILES_NAMES
from acgl.data.values import as_text

_ID_NAMES = (
    "graph_id",
    "id",
    "mol_id",
    "molecule_id",
    "compound_id",
    "chembl_id",
    "molecule_chembl_id",
    "zinc_id",
    "cid",
)
_STRUCTURE = "molblock"
_PROPERTY = re.compile(r">[^<]*<(.+)>")


def _rows(column: pl.Series, dtype: DTypeLike, width: int) -> NDArray[np.integer]:
    return np.frombuffer(b"".join(column.to_list()), dtype).reshape(-1, width)


def _codes(label: str, column: pl.Series, names: tuple[str, ...]) -> Table:
    frame = pl.DataFrame(dict(zip(names, _rows(column, np.uint8, len(names)).T, strict=True)))
    return Table(label, frame, codes=frozenset(names))


def _molecules(rows: Rows, smiles: pl.Series, reading: Reading, errors: pl.Series | None = None) -> GraphSet:
    parsed = run_cached(chemistry.parse_smiles, smiles, reading.jobs, reading.cache)
    atom_counts = parsed["atoms"].bin.size().cast(pl.Int64).to_numpy() // len(chemistry.ATOM_FEATURES)
    bond_counts = parsed["bonds"].bin.size().cast(pl.Int64).to_numpy() // len(chemistry.BOND_FEATURES)
    ends = _rows(parsed["ends"], "<i4", 2) + np.repeat(offsets_of(atom_counts)[:-1], bond_counts)[:, None]
    listed = Listed(
        graph_ids=rows.ids,
        id_source=rows.id_source,
        first_row=rows.start,
        node_ids=pl.Series(positions_within(atom_counts)),
        node_graphs=owners(atom_counts),
        sources=ends[:, 0],
        destinations=ends[:, 1],
        graphs=rows.table,
        nodes=_codes("atoms", parsed["atoms"], chemistry.ATOM_FEATURES),
        edges=_codes("bonds", parsed["bonds"], chemistry.BOND_FEATURES),
        smiles=smiles,
        errors=parsed["error"] if errors is None else errors.fill_null(parsed["error"]),
    )
    return assemble(listed, reading)


def _take_structures(rows: Rows, column: str, reading: Reading) -> tuple[Rows, pl.Series]:
    rest = rows._replace(table=rows.table.without(column))
    if not reading.streaming:
        graph_columns(rest.table, reading)  # A wrong or missing --target should not wait for RDKit.
    if rows.table.frame[column].dtype.is_nested():
        raise reading.no_column(rest.table, "smiles_column", "smiles")
    return rest, as_text(rows.table.frame[column])


def read_smiles(chunks: Iterable[Table], reading: Reading) -> Iterator[GraphSet]:
    """Read a molecule per row. Node i is atom i of RDKit's reading of the SMILES."""
    for rows in identified(chunks, _ID_NAMES, reading):
        rest, smiles = _take_structures(
            rows, reading.required_column(rows.table, "smiles_column", SMILES_NAMES), reading
        )
        yield _molecules(rest, smiles.str.strip_chars(), reading)


def _sdf_record(lines: list[str]) -> dict[str, str]:
    end = next((index + 1 for index, line in enumerate(lines) if line.startswith("M  END")), len(lines))
    record = {"title": lines[0].strip() if lines else ""}
    for index in range(end, len(lines)):
        if tag := _PROPERTY.match(lines[index]):
            record[tag[1].strip()] = " ".join(takewhile(bool, map(str.strip, lines[index + 1 :])))
    return record | {_STRUCTURE: "\n".join(["", *lines[1:end], ""])}


def _sdf_records(member: Member) -> Iterator[dict[str, str]]:
    with member.open_text() as file:
        lines: list[str] = []
        for line in file:
            if line.startswith("$$$$"):
                yield _sdf_record(lines)
                lines = []
            else:
                lines.append(line.rstrip("\r\n"))
        if "".join(lines).strip():
            yield _sdf_record(lines)


def _sdf_chunks(member: Member) -> Iterator[Table]:
    start = 1
    for records in in_chunks(_sdf_records(member)):
        frame = pl.DataFrame(records, infer_schema_length=None).select(pl.all().replace("", None))
        yield Table.of_frame(member.label, frame, start, "record")
        start += len(records)


def is_sdf(members: list[Member]) -> bool:
    return any(member.suffix in (".sdf", ".sd") for member in members)


def read_sdf(members: list[Member], reading: Reading) -> Iterator[GraphSet]:
    """Read a molecule per record, with its properties as columns. Atoms are in the order of its canonical SMILES."""
    member = only_dataset([member for member in members if is_sdf([member])])
    reading.note_unread([other.label for other in members if other != member])
    for rows in identified(_sdf_chunks(member), (*_ID_NAMES, "title"), reading):
        extra = [column for column in rows.table.columns if column.lower() in ("title", *SMILES_NAMES)]
        rest, blocks = _take_structures(rows._replace(table=rows.table.without(*extra)), _STRUCTURE, reading)
        smiles = run_cached(chemistry.molblock_smiles, blocks, reading.jobs, reading.cache)["smiles"]
        errors = pl.Series([None if text else "the record holds no structure that RDKit accepts" for text in smiles])
        yield _molecules(rest, smiles, reading, errors.cast(pl.String))
