"""Which files of a folder each hold a graph, and of what kind. The others are tables beside them, or no data at all."""

import re
from collections import Counter

from acgl.data.formats.graph_files.contents import EDGE_SUFFIXES, LOOKS, Content, Look, look_at
from acgl.data.formats.graph_files.edge_lists import end_columns
from acgl.data.formats.graph_files.labels import is_about_nodes, is_label_table
from acgl.data.formats.graph_files.networks import PARSERS
from acgl.data.formats.tables.recognise import names_edges
from acgl.data.graphset import PART_NAMES
from acgl.data.parsing.headers import is_number
from acgl.data.parsing.input_files import InputFile
from acgl.data.parsing.raw_table import listing
from acgl.data.parsing.table_readers import has_tables
from acgl.errors import AcglError

_FILES_TO_RECOGNISE = 30
_OTHER_DATA = (".jsonl", ".ndjson", ".sdf", ".smi")

Found = dict[Content, list[InputFile]]


def _pattern(file: InputFile) -> str:
    """Return a file's name without its numbers. The graph files of one folder tend to share that."""
    return re.sub(r"\d+", "0", file.path.name.lower())


def _candidates(files: list[InputFile]) -> list[InputFile]:
    """Return the files that may each hold a graph, which is none where the names show another layout."""
    if len(files) > 1:
        tables = [file for file in files if file.suffix not in EDGE_SUFFIXES or file.path.stem.lower() == "edges"]
        edge_tables = [file for file in tables if names_edges(file.path.stem) and has_tables([file])]
        if len(edge_tables) == 1 or any(file.suffix in _OTHER_DATA for file in files):
            return []
        files = [file for file in files if file.path.stem.lower() not in ("readme", "license", *PART_NAMES)]
    return [file for file in files if file.suffix in LOOKS]


def _opening(look: Look) -> tuple[str, ...] | None:
    """Return a file's header, or () if it starts with numbers, or None if its first row could be either."""
    if not look.head:
        return None
    top = look.head[0]
    if any(map(is_number, top)):
        return ()
    return top if end_columns(top) or any(map(is_number, look.head[-1])) else None


class _Neighbours:
    """What most files of a folder are like, so that a table among them stands out."""

    def __init__(self, looks: dict[InputFile, Look]) -> None:
        self._patterns = Counter(map(_pattern, looks))
        self._suffixes = Counter(file.suffix for file in looks)
        self._depths = Counter(len(file.path.parts) for file in looks)
        self._openings = Counter(map(_opening, looks.values()))
        self._names = "/".join(file.path.stem for file in looks)
        self._count = len(looks)

    def is_table(self, file: InputFile, look: Look) -> bool:
        """Say whether a file that could be read as a graph is rather a table about the graphs or their nodes."""
        if self._count == 1 or look.content in (Content.NETWORK, Content.DATASET):
            return False
        is_alone = self._patterns[_pattern(file)] == 1
        if is_label_table(file.path.stem) or is_about_nodes(file.path.stem):
            return is_alone or file.path.stem.lower().endswith("nodes")
        if not is_alone or file.suffix in EDGE_SUFFIXES:
            return False
        is_odd_name = max(self._patterns.values()) > max(1, self._count // 4)
        if look.content is Content.MATRIX:
            return is_odd_name and self._has_odd_header(look)
        if look.content is Content.NUMBERS and is_odd_name:
            return True
        if self._lies_apart(file):
            return True
        is_edge_list = not look.head or end_columns(look.head[0])
        return not is_edge_list and (self._has_odd_header(look) or self._names_files(look))

    def _has_odd_header(self, look: Look) -> bool:
        usual, count = self._openings.most_common(1)[0]
        is_settled = usual is not None and 2 * count >= max(self._count, 3)
        return is_settled and bool(look.head) and _opening(look) not in (usual, ())

    def _lies_apart(self, file: InputFile) -> bool:
        """Say whether a file has another suffix than the graphs, or lies above their folders."""
        has_edge_lists = any(suffix in EDGE_SUFFIXES for suffix in self._suffixes)
        is_above = len(file.path.parts) == min(self._depths) and 2 * self._depths[min(self._depths)] <= self._count
        return has_edge_lists or self._suffixes[file.suffix] < max(self._suffixes.values()) or is_above

    def _names_files(self, look: Look) -> bool:
        columns = [cells for cells in zip(*look.head[1:], strict=False) if len({*cells}) == len(cells) > 1]
        return any(
            all(len(cell) > 1 and not is_number(cell) and cell in self._names for cell in cells) for cells in columns
        )


def _sorted_by_content(candidates: list[InputFile]) -> Found:
    looks = {file: look_at(file) for file in candidates}
    neighbours = _Neighbours(looks)
    found: Found = {content: [] for content in Content}
    for file, look in looks.items():
        found[Content.OTHER if neighbours.is_table(file, look) else look.content].append(file)
    return found


def _count(found: Found, *contents: Content) -> int:
    return sum(len(found[content]) for content in contents)


def _declared(files: list[InputFile]) -> list[InputFile]:
    """Return the files whose suffix alone marks them as graphs."""
    return [file for file in files if file.suffix in PARSERS and file.suffix not in LOOKS]


def _is_one_array(files: list[InputFile]) -> bool:
    return len(files) == 1 and files[0].suffix == ".npy"


def has_graph_files(files: list[InputFile]) -> bool:
    """Say whether an input has a graph in each file. A single edge list is left to the reader of tables."""
    if _declared(files) or _is_one_array(files):
        return True
    candidates = _candidates(files)
    found = _sorted_by_content(candidates[:: len(candidates) // _FILES_TO_RECOGNISE + 1])
    sure = _count(found, Content.NETWORK, Content.MATRIX, Content.LIKELY_MATRIX)
    possible = _count(found, Content.EDGES, Content.EITHER, Content.NUMBERS)
    if found[Content.DATASET]:
        return sure + possible > max(1, len(found[Content.DATASET])) and len(candidates) > 3
    if len(candidates) > 1 and any(file.suffix in EDGE_SUFFIXES for file in candidates):
        return True
    if sure or possible != 1:
        return bool(sure + possible)
    if found[Content.NUMBERS]:  # without a header it is no table, so it was meant as a matrix
        head = look_at(found[Content.NUMBERS][0]).head
        return not head or (len(head[0]) > 3 and all(map(is_number, head[0])))
    return bool(found[Content.EMPTY]) or any(is_label_table(file.path.stem) for file in found[Content.OTHER])


def _unclear(files: list[InputFile], cause: str) -> AcglError:
    return AcglError(
        f"It is not clear whether the files are matrices or edge lists: {listing((file.label for file in files), 3)} "
        f"{cause}. Give each edge list the header 'source,target' or the suffix .edgelist, "
        "or each matrix its nodes' names as a header and first column."
    )


def _matrices_or_edges(found: Found) -> tuple[Content, list[InputFile]]:
    matrices, edges = found[Content.MATRIX], found[Content.EDGES]
    doubtful = found[Content.EITHER] + found[Content.LIKELY_MATRIX]
    if matrices and len(edges) >= len(matrices):
        patterns = set(map(_pattern, edges))
        if alike := [file for file in matrices if _pattern(file) in patterns or len(edges) == len(matrices)]:
            raise _unclear(alike, f"seems to be a matrix, but {edges[0].label} does not")
    if len(edges) > len(matrices) or not (matrices or doubtful or found[Content.NUMBERS]):
        return Content.EDGES, edges + doubtful + found[Content.EMPTY]
    if found[Content.EITHER] and not matrices:
        raise _unclear(doubtful, "could be either")
    # A file that is not square is read too, so that it is refused and not lost.
    suffixes = {file.suffix for file in matrices}
    misshapen = [file for file in found[Content.NUMBERS] + edges if file.suffix in suffixes or not matrices]
    return Content.MATRIX, matrices + doubtful + misshapen


def graph_files(files: list[InputFile]) -> tuple[Content, list[InputFile]]:
    """Return what the graph files of an input hold, and those files. The kind is decided for all of them together."""
    if declared := _declared(files):
        return Content.NETWORK, declared
    if _is_one_array(files):
        return Content.MATRIX, files
    candidates = _candidates(files)
    found = _sorted_by_content(candidates)
    if len(found[Content.NETWORK]) >= max(1, _count(found, Content.MATRIX, Content.EDGES)):
        content, chosen = Content.NETWORK, found[Content.NETWORK]
    else:
        content, chosen = _matrices_or_edges(found)
    if not chosen:
        raise AcglError(f"Found no file that holds a graph among {listing((file.label for file in files), 5)}.")
    # Of one graph saved in two formats, the commoner format is read.
    suffixes = Counter(file.suffix for file in chosen)
    by_name = {file.path.with_suffix(""): file for file in sorted(chosen, key=lambda file: suffixes[file.suffix])}
    members = set(by_name.values())
    patterns = set(map(_pattern, members))
    # A damaged file is known by its name.
    damaged = {file for file in candidates if _pattern(file) in patterns and file.path.with_suffix("") not in by_name}
    return content, [file for file in candidates if file in members or file in damaged]
