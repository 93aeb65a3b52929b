"""Which reader a path, a name or Python objects go to."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from acgl.data.assembly.assemble import assemble
from acgl.data.formats import objects, ogb, records, smiles, tu
from acgl.data.formats.demo import demo_graphs
from acgl.data.formats.downloads import benchmark_name, find_named, not_found
from acgl.data.formats.graph_files.folder import read_graph_files
from acgl.data.formats.graph_files.recognise import has_graph_files
from acgl.data.formats.tables import dgl, recognise, shards
from acgl.data.graphset import GraphSet
from acgl.data.parsing.context import Reading
from acgl.data.parsing.input_files import InputFile, open_input
from acgl.data.parsing.table_readers import has_tables
from acgl.errors import AcglError
from acgl.runtime.paths import PathLike

Reader = Callable[[list[InputFile], Reading], GraphSet | Iterator[GraphSet]]
"""Returns all the graphs, or pieces if it can stream. Unless `Reading.streaming` is set, there is just one piece."""

FORMATS: dict[str, tuple[Callable[[list[InputFile]], bool], Reader]] = {
    "TU": (tu.is_tu, tu.read_tu),
    "OGB": (ogb.is_ogb, ogb.read_ogb),
    "SDF": (smiles.is_sdf, smiles.read_sdf),
    "DGL's CSV layout": (dgl.is_dgl, dgl.read_dgl),
    "a matrix, edge list, GraphML, GML, GEXF or node-link JSON file per graph": (has_graph_files, read_graph_files),
    "train, validation and test files": (shards.has_shards, shards.read_shards),
    "JSON Lines": (records.is_json_lines, records.read_json_lines),
    "CSV, TSV, SMI, Parquet or xlsx tables": (has_tables, recognise.read_tabular),
}
"""The first format that recognises an input's files reads them."""


def _path(source: PathLike) -> Path:
    path = Path(source)
    return path.expanduser() if path.parts[:1] == ("~",) else path


def _read_path(path: Path, reading: Reading) -> Iterator[GraphSet]:
    with open_input(path) as files:
        read = next((read for recognises, read in FORMATS.values() if recognises(files)), None)
        if read is None:
            raise AcglError(f"{path} is in no format that acgl reads. The formats are: {'; '.join(FORMATS)}.")
        graphs = read(files, reading)
        yield from [graphs] if isinstance(graphs, GraphSet) else graphs


def _hides_benchmark(name: str) -> bool:
    """Say whether a folder has a benchmark's name but not its files, as a run saved under that name does."""
    if not benchmark_name(name):
        return False
    with open_input(Path(name)) as files:
        return not tu.is_tu(files) and not ogb.is_ogb(files)


def open_source(source: object, reading: Reading) -> Iterator[GraphSet]:
    """Yield the graphs of a path, a name or Python objects, whole or in pieces."""
    if isinstance(source, GraphSet):
        return iter([source])
    if not isinstance(source, str | os.PathLike):
        return objects.read_objects(source, reading)
    if source == "demo":  # Even beside a folder of that name, which ./demo reaches.
        return iter([assemble(demo_graphs(), reading)])
    path = _path(source)
    if source != "" and path.exists() and not (isinstance(source, str) and _hides_benchmark(source)):
        return _read_path(path, reading)
    if isinstance(source, str) and source and path.name == source:
        return _read_path(find_named(source, reading.cache), reading)
    raise not_found(source)


def name_of(source: object) -> str:
    """Return a short name for a dataset: that of its file without extensions, or of its folder."""
    if not isinstance(source, str | os.PathLike):
        name = getattr(source, "name", None)
        return name if isinstance(name, str) and name else "graphs"
    path = _path(source)
    if path.is_dir():
        path = path.resolve()
        return path.parent.name if path.name == "raw" else path.name
    return benchmark_name(str(source)) or Path(path.name.removesuffix(".gz")).stem
