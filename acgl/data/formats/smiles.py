"""Molecules: a table with a column of SMILES, or an SDF file."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from acgl.data.assembly.assemble import assemble
from acgl.data.assembly.listed import Arrows, Listed
from acgl.data.columns.cells import as_text
from acgl.data.columns.graph_roles import graph_columns
from acgl.data.formats.rows import Rows, identified
from acgl.data.frames import frame_of, matrix_frame
from acgl.data.graphset import GraphSet
from acgl.data.molecules import chemistry
from acgl.data.molecules.chemistry import Columns
from acgl.data.molecules.parsed import Job, Texts, run_cached, run_uncached
from acgl.data.parsing.context import Purpose, Reading
from acgl.data.parsing.headers import SMILES_NAMES, mentioning_smiles
from acgl.data.parsing.input_files import InputFile, only_dataset
from acgl.data.parsing.raw_table import CHUNK_ROWS, RawTable, counted, in_chunks
from acgl.data.structure import Indices, offsets_of, owners, positions_within

_ID_NAMES = (
    *("graph_id", "id", "mol_id", "molecule_id", "compound_id", "chembl_id", "molecule_chembl_id", "zinc_id", "cid"),
    *("pubchem_cid", "pubchem_compound_cid", "pubchem_sid"),
)
_STRUCTURE = "molblock"
_PROPERTY = re.compile(r">[^<]*<(.+)>")


def _rows(pieces: list[bytes], dtype: DTypeLike, width: int) -> NDArray[np.integer]:
    return np.frombuffer(b"".join(pieces), dtype).reshape(-1, width)


def _counts(pieces: list[bytes], names: tuple[str, ...]) -> Indices:
    return np.fromiter(map(len, pieces), np.int64) // len(names)


def _codes(label: str, pieces: list[bytes], names: tuple[str, ...]) -> RawTable:
    return RawTable(label, matrix_frame(_rows(pieces, np.uint8, len(names)), names), codes=frozenset(names))


def _run(job: Job, texts: Texts, reading: Reading, **options: bool) -> Columns:
    if reading.use_cache:
        return run_cached(job, texts, reading.jobs, reading.cache, **options)
    return run_uncached(job, texts, reading.jobs, **options)


def _as_spelled(texts: Texts, molblocks: bool, reading: Reading) -> Columns:
    """Parse molecules as runs before format 3 saw them: atoms in the order written, with every salt and charge."""
    if molblocks:
        texts = [smiles or "" for smiles in _run(chemistry.molblock_smiles, texts, reading)["smiles"]]
    parsed = _run(chemistry.parse_smiles, texts, reading) | {"smiles": list(texts)}
    if molblocks:
        errors = zip(texts, parsed["error"], strict=True)
        parsed["error"] = [error if smiles else chemistry.NO_STRUCTURE for smiles, error in errors]
    return parsed


def _note_changed(changed: int, rows: Rows, reading: Reading) -> None:
    if changed:
        is_whole = not reading.streaming or (not rows.start and len(rows.ids) < CHUNK_ROWS)
        which = f"{changed:,} of {counted(len(rows.ids), 'molecule')}" if is_whole else "some molecules"
        advice = "" if reading.purpose is Purpose.FEATURES else " To keep them, pass --as-written."
        reading.note(f"Removed salts, solvents or charges from {which}.{advice}")


def _parsed(rows: Rows, texts: Texts, molblocks: bool, reading: Reading) -> Columns:
    options = reading.options
    if reading.known is not None and reading.known.as_listed:
        return _as_spelled(texts, molblocks, reading)
    parsed = _run(chemistry.canonical_graphs, texts, reading, molblocks=molblocks, as_written=options.as_written)
    _note_changed(sum(parsed["changed"]), rows, reading)
    return parsed


def _molecules(rows: Rows, texts: Texts, reading: Reading, *, molblocks: bool = False) -> GraphSet:
    parsed = _parsed(rows, texts, molblocks, reading)
    atom_counts = _counts(parsed["atoms"], chemistry.ATOM_FEATURES)
    bond_counts = _counts(parsed["bonds"], chemistry.BOND_FEATURES)
    ends = _rows(parsed["ends"], "<i4", 2) + np.repeat(offsets_of(atom_counts)[:-1], bond_counts)[:, None]
    atom_indices = _rows(parsed["origins"], "<i4", 1)[:, 0] if "origins" in parsed else positions_within(atom_counts)
    listed = Listed(
        graph_ids=rows.ids,
        id_source=rows.id_source,
        first_row=rows.start,
        node_ids=pl.Series(atom_indices.astype(np.int64)),
        node_graphs=owners(atom_counts),
        sources=ends[:, 0],
        destinations=ends[:, 1],
        arrows=Arrows.NEVER,
        graphs=rows.table,
        written=rows.written,
        nodes=_codes("atoms", parsed["atoms"], chemistry.ATOM_FEATURES),
        edges=_codes("bonds", parsed["bonds"], chemistry.BOND_FEATURES),
        smiles=pl.Series(parsed["smiles"], dtype=pl.String),
        written_smiles=None if molblocks else pl.Series(texts, dtype=pl.String),
        errors=pl.Series(parsed["error"], dtype=pl.String) if any(parsed["error"]) else None,
    )
    return assemble(listed, reading)


def _take_structures(rows: Rows, column: str, reading: Reading) -> tuple[Rows, Texts]:
    rest = rows._replace(table=rows.table.without(column))
    if not reading.streaming:
        graph_columns(rest.table, reading)  # A wrong or missing --target should not wait for RDKit.
    cells = rows.table.frame[column]
    if cells.dtype.is_nested():
        raise reading.no_column(rest.table, "smiles_column", "smiles")
    return rest, [text or "" for text in (cells if column == _STRUCTURE else as_text(cells)).to_list()]


def read_smiles(chunks: Iterable[RawTable], reading: Reading) -> Iterator[GraphSet]:
    """Read a molecule per row. A node's id is its atom's index in RDKit's reading of the SMILES as written."""
    schema = reading.known
    # Beside an isomeric SMILES, PubChem's canonical one has no stereochemistry.
    names = SMILES_NAMES if schema is not None and schema.as_listed else ("smiles", "isomeric_smiles", *SMILES_NAMES)
    for rows in identified(chunks, _ID_NAMES, reading):
        column = reading.required_column(rows.table, "smiles_column", [*names, *mentioning_smiles(rows.table.columns)])
        rest, smiles = _take_structures(rows, column, reading)
        yield _molecules(rest, [text.strip() for text in smiles], reading)


def _sdf_record(lines: list[str]) -> dict[str, str]:
    end = next((index + 1 for index, line in enumerate(lines) if line.startswith("M  END")), len(lines))
    record = {"title": lines[0].strip() if lines else ""}
    for index in range(end, len(lines)):
        if tag := _PROPERTY.match(lines[index]):
            record[tag[1].strip()] = " ".join(takewhile(bool, map(str.strip, lines[index + 1 :])))
    return record | {_STRUCTURE: "\n".join(["", *lines[1:end], ""])}


def _sdf_records(file: InputFile) -> Iterator[dict[str, str]]:
    with file.open_text() as stream:
        lines: list[str] = []
        for line in stream:
            if line.startswith("$$$$"):
                yield _sdf_record(lines)
                lines = []
            else:
                lines.append(line.rstrip("\r\n"))
        if "".join(lines).strip():
            yield _sdf_record(lines)


def _record_chunks(label: str, all_records: Iterable[dict[str, Any]], start: int, unit: str) -> Iterator[RawTable]:
    for records in in_chunks(all_records):
        names = dict.fromkeys(chain.from_iterable(records))
        columns = [pl.Series(name, [record.get(name) or None for record in records]) for name in names]
        texts = [column if column.count() else column.cast(pl.String) for column in columns]
        yield RawTable.of_frame(label, frame_of(texts), start, unit)
        start += len(records)


def _read_records(chunks: Iterable[RawTable], reading: Reading) -> Iterator[GraphSet]:
    for rows in identified(chunks, (*_ID_NAMES, "title"), reading):
        extra = [column for column in rows.table.columns if column.lower() in ("title", *SMILES_NAMES)]
        written = rows.written and rows.written.without(_STRUCTURE)
        properties = rows._replace(table=rows.table.without(*extra), written=written)
        rest, blocks = _take_structures(properties, _STRUCTURE, reading)
        yield _molecules(rest, blocks, reading, molblocks=True)


def _object_record(molecule: Any) -> dict[str, Any]:
    if molecule is None:
        return {_STRUCTURE: None}
    record = {"title": molecule.GetProp("_Name").strip()} if molecule.HasProp("_Name") else {}
    record |= {name: molecule.GetProp(name).strip() for name in molecule.GetPropNames()}
    return record | {_STRUCTURE: molecule.ToBinary()}


def read_rdkit_molecules(molecules: Iterable[Any], reading: Reading) -> Iterator[GraphSet]:
    """Read RDKit's molecules as the records of an SDF file, with their properties as columns. None is rejected."""
    return _read_records(_record_chunks(reading.name, map(_object_record, molecules), 0, "molecule"), reading)


def is_sdf(files: list[InputFile]) -> bool:
    return any(file.suffix in (".sdf", ".sd") for file in files)


def read_sdf(files: list[InputFile], reading: Reading) -> Iterator[GraphSet]:
    """Read a molecule per record, with its properties as columns. Node ids count the record's atoms from 0."""
    file = only_dataset([file for file in files if is_sdf([file])])
    reading.note_unread([other.label for other in files if other != file])
    return _read_records(_record_chunks(file.label, _sdf_records(file), 1, "record"), reading)
