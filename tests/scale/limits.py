"""Limits so low that small inputs take the paths of large ones."""

LIMITS = {
    "data.parsing.input_files.LARGE_BYTES": 0,
    "data.parsing.input_files._KEPT_EXPANDED_BYTES": 10,
    "data.parsing.chunks.PIECE_ROWS": 50,
    "data.formats.ogb.PIECE_ROWS": 50,
    "data.parsing.number_files._BLOCK_CHARACTERS": 300,
    "data.formats.tables.edge_tables.LARGE_EDGES": 0,
    "data.formats.rows.LARGE_ROWS": 0,
    "data.formats.records.CHUNK_ROWS": 7,
    "data.parsing.table_readers.CHUNK_ROWS": 7,
    "data.parsing.raw_table.CHUNK_ROWS": 7,
    "api.prepare.MAX_BYTES_IN_MEMORY": 0,
    "trainer.inputs.problem.WINDOW_BYTES": 30_000,
    "trainer.inputs.loader.WINDOW_BYTES": 30_000,
}
