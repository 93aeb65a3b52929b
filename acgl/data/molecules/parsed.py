"""RDKit's work on many molecules: spread over cores, and kept in Parquet so that it is done only once."""

import io
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec

import polars as pl
import xxhash

from acgl.data.cache.folders import Folder, open_cache
from acgl.data.molecules import chemistry
from acgl.data.parsing.raw_table import CHUNK_ROWS
from acgl.errors import AcglError
from acgl.runtime.console import progress
from acgl.runtime.paths import PathLike
from acgl.runtime.processes import map_blocks

Job = Callable[..., chemistry.Columns]
Texts = Sequence[str | bytes]

_VERSION = 1  # Raise it when any job's results change.
_BLOCK = 250
_WORTH_PROCESSES = 2500  # Fewer molecules are done before workers would have started.
_TYPES = {"atoms": pl.Binary, "bonds": pl.Binary, "ends": pl.Binary, "origins": pl.Binary, "changed": pl.Boolean}
_PARSED_BY = re.compile(r"-rdkit(.+)-\w+\.parquet$")


def _installed_rdkit() -> str | None:
    if find_spec("rdkit") is None:
        return None
    import rdkit

    return str(rdkit.__version__)


def rdkit_version(cache: PathLike | None = None) -> str | None:
    """Return the version of RDKit that molecules are read with: the installed one, or else what filled the cache."""
    if installed := _installed_rdkit():
        return installed
    names = (open_cache(cache) / "molecules").names()
    return " or ".join(sorted({found[1] for name in names if (found := _PARSED_BY.search(name))})) or None


def _compute(job: Job, texts: Texts, jobs: int | None, advance: Callable[[float], None]) -> chemistry.Columns:
    if find_spec("rdkit") is None:
        raise AcglError("Reading molecules needs RDKit. Install it with: pip install rdkit")
    if len(texts) >= _WORTH_PROCESSES:
        blocks = map_blocks(job, texts, _BLOCK, jobs)
    else:
        blocks = (job(texts[start : start + _BLOCK]) for start in range(0, len(texts), _BLOCK))
    columns: chemistry.Columns = {}
    for number, block in enumerate(blocks):
        _append(columns, block)
        advance(min(_BLOCK, len(texts) - number * _BLOCK))
    return columns


def _append(columns: chemistry.Columns, block: chemistry.Columns) -> None:
    for name, values in block.items():
        columns.setdefault(name, []).extend(values)


def _load(folder: Folder, names: list[str], key: str) -> chemistry.Columns | None:
    """Return a stored result. Its name ends in the hash of its bytes, so a damaged file is passed over."""
    for name in names:
        if name.startswith(f"{key}-"):
            with suppress(OSError):
                if name == _name(name.rpartition("-")[0], content := folder.read(name)):
                    return pl.read_parquet(content).to_dict(as_series=False)
    return None


def _store(folder: Folder, key: str, columns: chemistry.Columns) -> None:
    frame = pl.DataFrame(columns, schema={name: _TYPES.get(name, pl.String) for name in columns})
    frame.write_parquet(buffer := io.BytesIO())
    with suppress(OSError):  # A read-only cache serves what it has.
        folder.write(_name(key, buffer.getvalue()), buffer.getvalue())


def _name(key: str, content: bytes) -> str:
    return f"{key}-{xxhash.xxh3_64_hexdigest(content)}.parquet"


def run_cached(job: Job, texts: Texts, jobs: int | None, cache: PathLike | None, **options: bool) -> chemistry.Columns:
    """Return a row of a `chemistry` function's results for each text.

    Pieces are keyed by their texts, the options and RDKit's version. Without RDKit, the newest version's piece serves.
    """
    folder = open_cache(cache) / "molecules"
    names = sorted(folder.names(), reverse=True)
    title = "-".join([job.__name__, *(name for name, chosen in sorted(options.items()) if chosen)])
    installed = _installed_rdkit()
    parser = f"-rdkit{installed}" if installed else ""
    columns: chemistry.Columns = {}
    with progress("Reading molecules", len(texts), "molecules") as advance:
        for start in range(0, len(texts), CHUNK_ROWS):
            chunk = list(texts[start : start + CHUNK_ROWS])
            key = f"{title}-v{_VERSION}-{xxhash.xxh3_128_hexdigest(repr(chunk).encode())}{parser}"
            if (piece := _load(folder, names, key)) is None:
                _store(folder, key, piece := _compute(partial(job, **options), chunk, jobs, advance))
            else:
                advance(len(chunk))
            _append(columns, piece)
    return columns


def run_uncached(job: Job, texts: Texts, jobs: int | None, **options: bool) -> chemistry.Columns:
    """Return what `run_cached` does, without touching the disk or the screen."""
    return _compute(partial(job, **options), texts, jobs, lambda _: None)


def scaffolds(smiles: pl.Series, jobs: int | None = None, cache: PathLike | None = None) -> pl.Series:
    """Return each molecule's Bemis-Murcko scaffold as SMILES: empty if it has no ring, null if RDKit rejects it."""
    if smiles.is_empty():
        return pl.Series("scaffold", dtype=pl.String)
    found = run_cached(chemistry.murcko_scaffolds, smiles.fill_null("").to_list(), jobs, cache)
    return pl.Series("scaffold", found["scaffold"], pl.String)
