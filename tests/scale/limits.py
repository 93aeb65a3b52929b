"""Limits so low that small inputs take the paths of large ones."""

LIMITS = {
    "data.members.LARGE_BYTES": 0,
    "data.members._KEPT_EXPANDED_BYTES": 10,
    "data.cursor.PIECE_ROWS": 50,
    "data.formats.ogb.PIECE_ROWS": 50,
    "data.formats.numbers._BLOCK_CHARACTERS": 300,
    "data.formats.joining.LARGE_EDGES": 0,
    "data.formats.rows.LARGE_ROWS": 0,
    "data.formats.records.CHUNK_ROWS": 7,
    "data.tablefiles.CHUNK_ROWS": 7,
    "data.table.CHUNK_ROWS": 7,
    "api.prepare.MAX_BYTES_IN_MEMORY": 0,
    "trainer.problem.WINDOW_BYTES": 30_000,
    "trainer.loader.WINDOW_BYTES": 30_000,
}
