"""Which file may hold which graph, so that a lookup opens only those.

It is a hint and nothing more: values come only from verified files, and a file that no saved index covers is asked
for its keys. Files never change, so an index can be incomplete but not out of date.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from acgl.data.cache import files
from acgl.data.cache.folders import BucketFolder, cause_of, open_cache
from acgl.data.cache.keys import Keys, prefixes_of
from acgl.data.keyindex import KeyIndex
from acgl.data.structure import Indices
from acgl.runtime.console import note
from acgl.runtime.paths import PathLike

# Asking this many files for their keys takes about as long as reading an index of millions of graphs.
MAX_FILES_WITHOUT_INDEX = 64
_REQUESTS_AT_A_TIME = 8
_FILES_FIELD = b"acgl.cache.files"


class Catalog:
    """The files of a cache and the graphs in each, as one run has seen them."""

    def __init__(self, cache: PathLike | None, cores: int = 1) -> None:
        root = open_cache(cache)
        self.folder, self.index_folder = files.format_folder(root), files.index_folder(root)
        self._threads = _REQUESTS_AT_A_TIME if isinstance(root, BucketFolder) else cores
        self._files: list[tuple[str, list[str]]] = []
        """Names and measure columns, by number."""
        self._keys = KeyIndex()
        self._listed: set[str] = set()
        self._known: set[str] = set()
        self._indexes: list[str] | None = None
        self._unsaved = 0
        self._refusals: set[str] = set()

    def refresh(self) -> bool:
        """List the folder again, and say whether it has gained a file."""
        before, self._listed = self._listed, set(self.folder.names())
        new = {name for name in self._listed - before if files.FILE_NAME.fullmatch(name)}
        if self._indexes is None and len(new) > MAX_FILES_WITHOUT_INDEX:
            self._load_indexes()
        peeked = list(self.map_files(lambda name: files.peek(self.folder, name), sorted(new - self._known)))
        if peeked:
            numbers = np.arange(len(peeked), dtype=np.int32) + len(self._files)
            keys = [file_keys for _, (file_keys, _) in peeked]
            self._keys.add(prefixes_of(np.concatenate(keys)), np.repeat(numbers, list(map(len, keys))))
            self._files += [(name, columns) for name, (_, columns) in peeked]
            self._known.update(name for name, _ in peeked)
            self._unsaved += len(peeked)
        return bool(new)

    def candidates(self, keys: Keys) -> Iterator[tuple[str, list[str], Indices]]:
        """Yield each file that may hold some of `keys`: its name, its columns, and their positions."""
        positions, numbers = self._keys.find(prefixes_of(keys))
        order = np.argsort(numbers, kind="stable")
        distinct, starts = np.unique(numbers[order], return_index=True)
        for number, wanted in zip(distinct, np.split(positions[order], starts[1:]), strict=False):
            name, columns = self._files[number]
            if name in self._listed:
                yield name, columns, wanted

    def map_files(self, function: Callable[[str], Any], names: Iterable[str]) -> Iterator[tuple[str, Any]]:
        """Yield the names with the function's results, less those of files that cannot be used."""

        def attempt(name: str) -> tuple[str, Any]:
            try:
                return name, function(name)
            except (files.DamagedFileError, files.ForeignFileError, OSError) as error:
                return name, error.with_traceback(None)

        with ThreadPoolExecutor(self._threads) as threads:
            for name, result in threads.map(attempt, names):
                if isinstance(result, files.DamagedFileError):
                    note(f"The cache file {self.folder}/{name} is damaged and was not used.")
                    with suppress(OSError):
                        self.folder.remove(name)
                        self._listed.discard(name)
                elif isinstance(result, OSError) and not isinstance(result, FileNotFoundError):
                    if (cause := cause_of(result)) not in self._refusals:
                        self._refusals.add(cause)
                        note(f"Cannot read files of the cache {self.folder} ({cause}), so they are not used.")
                elif not isinstance(result, Exception):  # another format's, or gone since the listing
                    yield name, result

    def save(self) -> None:
        """Replace the indexes that were read with one of all files, once enough of them are in none."""
        self.refresh()
        if self._unsaved <= MAX_FILES_WITHOUT_INDEX:
            return
        if self._indexes is None:
            self._load_indexes()
        kept = np.array([name in self._listed for name, _ in self._files])
        prefixes, numbers = _only(kept, *self._keys.merged())
        table = pa.table({"prefix": files.to_arrow(prefixes), "file": files.to_arrow(numbers)})
        listing = json.dumps([entry for entry, keep in zip(self._files, kept, strict=True) if keep])
        with suppress(OSError):  # a cache that is read-only or full only stays slower
            name = files.write_file(
                self.index_folder, table.replace_schema_metadata({_FILES_FIELD: listing}), len(table)
            )
            replaced = set(self._indexes or ()) - {name}
            self._indexes = [name]
            self._unsaved = 0
            for old in replaced:
                self.index_folder.remove(old)

    def _load_indexes(self) -> None:
        self._indexes = files.list_files(self.index_folder)
        for name in self._indexes:
            try:
                file = files.open_verified(self.index_folder, name)
                listed = [
                    (str(listed_name), list(columns))
                    for listed_name, columns in json.loads(file.metadata.metadata[_FILES_FIELD])
                ]
                prefixes, numbers = files.read_arrays(file, {"prefix": np.uint64, "file": np.int32})
                wanted = np.array(
                    [listed_name in self._listed and listed_name not in self._known for listed_name, _ in listed], bool
                )
                prefixes, numbers = _only(wanted, prefixes, numbers)
            except (files.DamagedFileError, files.ForeignFileError, OSError, ValueError, LookupError, TypeError):
                continue  # the files themselves will be asked
            self._keys.add(prefixes, numbers + np.int32(len(self._files)))
            self._files += [entry for entry, want in zip(listed, wanted, strict=True) if want]
            self._known.update(listed_name for listed_name, _ in self._files)


def _only(kept: NDArray[np.bool_], prefixes: Any, numbers: Any) -> tuple[NDArray[np.uint64], NDArray[np.int32]]:
    """Return the entries of the files that are `kept`, with those numbered anew."""
    rows = kept[numbers]
    return (prefixes, numbers) if kept.all() else (prefixes[rows], (kept.cumsum(dtype=np.int32) - 1)[numbers[rows]])
