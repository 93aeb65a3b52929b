"""Loading a user's own class or function, so that every process runs the very code whose hash the run records."""

import ast
import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import reduce
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any, Self

import cloudpickle
import psutil

from acgl.errors import AcglError
from acgl.runtime.user_code import InMemory, Source, has_no_file, source_hash, users_sources

_CLOCK_SLACK_SECONDS = 2

_running: dict[str, tuple[Path, bytes]] = {}
"""The file and text of each of the user's modules as this process runs it."""
_received: dict[str, Any] = {}
"""In a worker, the classes and functions that have no file."""
_added_folders: set[str] = set()


def search_in(folder: Path) -> None:
    """Let modules be imported from a folder: after the libraries, but before the folders of earlier calls."""
    if str(folder) in _added_folders or str(folder) not in sys.path:
        sys.path[:] = [path for path in sys.path if path != str(folder)]
        place = next((place for place, path in enumerate(sys.path) if path in _added_folders), len(sys.path))
        sys.path.insert(place, str(folder))
        _added_folders.add(str(folder))


@contextmanager
def _importing(name: str) -> Iterator[None]:
    try:
        yield
    except AcglError:
        raise
    except Exception as error:  # the user's module may raise anything
        raise AcglError(f"Cannot import {name}: {error}. Is its folder on PYTHONPATH?") from error


def split_arguments(spelled: str) -> tuple[str, dict[str, Any]]:
    """Part `module:Class(size=2)` into the name and its arguments, which must be plain values. Nothing is run."""
    name, bracket, rest = spelled.partition("(")
    if not bracket:
        return name, {}
    with suppress(SyntaxError, ValueError, TypeError, RecursionError):
        match ast.parse(f"call({rest}".strip(), mode="eval").body:
            case ast.Call(func=ast.Name(), args=[], keywords=keywords) if all(entry.arg for entry in keywords):
                return name.strip(), {str(entry.arg): ast.literal_eval(entry.value) for entry in keywords}
    raise AcglError(f"Cannot read the arguments of {spelled}. Name each, as in {name}(size=2, mode='max').")


def find_plugin(name: str) -> Any:
    """Return the class or function at `module:name`."""
    with _importing(name):
        return _received.get(name) or pkgutil.resolve_name(name)


def _is_current(module: str, source: Source) -> bool:
    """Say whether an imported module is sure to be what its file holds now."""
    if module in _running:
        return _running[module] == (source.path, source.content)
    facts = source.path.stat()
    untouched = max(facts.st_mtime, facts.st_ctime) < psutil.Process().create_time() - _CLOCK_SLACK_SECONDS
    return untouched and Path(sys.modules[module].__file__ or "").absolute() == source.path


def _refresh(modules: Iterable[str], own_package: str = "") -> dict[str, Source]:
    """Bring the user's modules up to date with their files, and return those."""
    importlib.invalidate_caches()
    sources = users_sources(modules, own_package)
    outdated = {module for module in sources if module in sys.modules and not _is_current(module, sources[module])}
    # Whatever imported an outdated module holds on to its old functions, even if it is not needed just now.
    known = sources | users_sources(_running) if outdated else sources
    for _ in known:
        outdated |= {module for module in known if module in sys.modules and known[module].imports & outdated}
    for module in outdated:
        _running[module] = (Path(), b"")
    for module, source in sources.items():
        if module in outdated or module not in sys.modules:
            # Python trusts compiled code if the file's size and the second of its last change are the same.
            with suppress(OSError):
                Path(cache_from_source(source.path)).unlink()
    for module, source in sources.items():
        if module in outdated:
            importlib.reload(sys.modules[module])
        _running[module] = (source.path, source.content)
    return sources


@dataclass
class Plugin:
    """A user's own class or function, as it was when a run began."""

    name: str
    hashes: dict[str, str]
    """By module, or for a class without a file by its name."""
    by_value: Callable[..., Any] | bytes | None = None
    """A class without a file, which workers cannot import. On its way to them it is pickled."""

    @classmethod
    def load(cls, name: str) -> Self:
        """Import the class, or import it again if its code was edited."""
        module, _, attribute = name.partition(":")
        with _importing(name):
            if has_no_file(module):
                found = find_plugin(name)
                sources = _refresh(sorted(InMemory(found).modules))
                hashes = {imported: source_hash(source) for imported, source in sources.items()}
                return cls(name, hashes | {name: InMemory(found).hash}, found)
            sources = _refresh([module], module.partition(".")[0])
        find_plugin(name)
        hashes = {imported: source_hash(source) for imported, source in sources.items()}
        if module in sources and not any(module in source.imports for source in sources.values()):
            hashes[module] = source_hash(sources[module], only_for=attribute.partition(".")[0])
        return cls(name, hashes)

    def __getstate__(self) -> dict[str, Any]:
        # As bytes, it is unpickled only once the worker's modules are up to date.
        return vars(self) | ({"by_value": cloudpickle.dumps(self.by_value)} if callable(self.by_value) else {})

    def activate(self) -> None:
        """Make this process, which may be a worker that ran other code before, run this code."""
        if isinstance(self.by_value, bytes):
            with _importing(self.name):
                sources = _refresh(module for module in self.hashes if module != self.name)
                _received[self.name] = cloudpickle.loads(self.by_value)
            found = self.hashes | {module: source_hash(source) for module, source in sources.items()}
        elif self.by_value is None:
            found = self.load(self.name).hashes
        else:
            return
        if changed := _differing(found, self.hashes):
            raise AcglError(
                f"The code of {self.name} in {changed} is not what the run began with: it was edited since, or a "
                "worker has another copy. Run the command again."
            )


def _differing(first: dict[str, str], second: dict[str, str]) -> str:
    return ", ".join(sorted(module for module in first | second if first.get(module) != second.get(module)))


@contextmanager
def activated(plugins: list[Plugin], paths: list[str]) -> Iterator[None]:
    """Run the block with the plugins' code, looking for modules where the process that planned the run did."""
    if not plugins:
        yield
        return
    earlier = list(sys.path)
    sys.path[:] = dict.fromkeys(paths + earlier)
    try:
        for plugin in plugins:
            plugin.activate()
        yield
    finally:
        sys.path[:] = earlier


def _is_imported(name: str, is_expected: Callable[[object], bool]) -> bool:
    """Say whether the plugin is there without running any code, not even a module's lazy attribute."""
    module, _, attribute = name.partition(":")
    with suppress(KeyError, AttributeError):
        found = reduce(inspect.getattr_static, attribute.split("."), sys.modules[module])
        return is_expected(found)
    return False


def check_permission(name: str, run: Path, allow_import: bool, is_expected: Callable[[object], bool]) -> None:
    """Refuse code that a saved run names, unless the user allows it, or has imported it and it `is_expected`."""
    if allow_import:
        search_in(Path.cwd())
    elif not _is_imported(name, is_expected):
        raise AcglError(
            f"{run} needs {name}, and importing the module {name.partition(':')[0]} runs its code. "
            "If you trust it, pass --allow-import (in Python, allow_import=True)."
        )


def load_for_run(
    name: str, run: Path, trained_with: dict[str, str] | None, allow_import: bool, is_expected: Callable[[object], bool]
) -> None:
    """Load a class that a saved run names, if the user agrees to that and it is still the class that was trained."""
    check_permission(name, run, allow_import, is_expected)
    hashes = Plugin.load(name).hashes
    if trained_with is not None and (changed := _differing(hashes, trained_with)):
        raise AcglError(
            f"The code of {name} has changed since {run} was trained (in {changed}), so its predictions would too. "
            "Restore that code, or train again."
        )
