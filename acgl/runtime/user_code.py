"""Finding and hashing a user's own Python code: the files that a module imports, or a class that has no file."""

import ast
import dis
import inspect
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_NEVER_THE_USERS = ("__main__", "acgl", "networkx", "torch", "torch_geometric")


@dataclass(frozen=True)
class Source:
    """One of the user's modules, as it is on disk."""

    path: Path
    content: bytes
    tree: ast.Module
    imports: frozenset[str]


def _locate(module: str) -> ModuleSpec | None:
    """Find a module without running it or its package."""
    package, _, name = module.rpartition(".")
    if package:
        folders = getattr(_locate(package), "submodule_search_locations", None)
        return PathFinder.find_spec(name, list(folders)) if folders else None
    with suppress(ValueError, ImportError):  # a module that was made in memory has no spec
        return PathFinder.find_spec(module) or find_spec(module)
    return None


def _users_file(module: str, own_package: str = "") -> Path | None:
    """Return the file of a module that is no library's. The package that the user named is theirs even if installed."""
    package = module.partition(".")[0]
    if package in _NEVER_THE_USERS or package in sys.stdlib_module_names:
        return None
    path = Path(getattr(_locate(module), "origin", None) or "").absolute()
    if package != own_package and any(map(path.is_relative_to, _LIBRARY_FOLDERS)):
        return None
    return path if path.suffix == ".py" and path.is_file() else None


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    """Yield all that may be a module that this one imports, inside its functions too."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                with suppress(ImportError):
                    base = resolve_name("." * level + (module or ""), package)
                    yield from [base, *(f"{base}.{alias.name}" for alias in names)]
            case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
                if ast.unparse(function).endswith(("import_module", "__import__")):
                    with suppress(ImportError):
                        yield resolve_name(name, package)


def users_sources(modules: Iterable[str], own_package: str = "") -> dict[str, Source]:
    """Return the user's modules among these and all that they import, each after those that it imports."""
    sources: dict[str, Source] = {}
    visited = {""}

    def visit(module: str) -> None:
        if module in visited:
            return
        visited.add(module)
        parent = module.rpartition(".")[0]
        if path := _users_file(module, own_package):
            content = path.read_bytes()
            tree = ast.parse(content, path)
            imports = frozenset(_imports(tree, module if path.stem == "__init__" else parent))
            for imported in sorted(imports):
                visit(imported)
            sources[module] = Source(path, content, tree, imports)
        visit(parent)

    for module in modules:
        visit(module)
    return sources


def source_hash(source: Source, only_for: str | None = None) -> str:
    """Hash a module's code without its comments and layout, or only what the name `only_for` can reach in it."""
    statements = source.tree.body
    if only_for is not None:
        unused = [
            statement
            for statement in statements
            if isinstance(statement, ast.ClassDef | ast.FunctionDef) and not statement.decorator_list
        ]
        while True:
            used = [statement for statement in statements if statement not in unused]
            words = {only_for, *re.findall(r"\w+", "\n".join(map(ast.unparse, used)))}
            if words & {"globals", "modules", "__subclasses__", "__init_subclass__", "__getattr__", "eval"}:
                break  # it can reach a definition without naming it
            if not any(statement.name in words for statement in unused):
                statements = used
                break
            unused = [statement for statement in unused if statement.name not in words]
    return xxh3_64_hexdigest("\n".join(map(ast.unparse, statements)).encode())


def has_no_file(module: str) -> bool:
    """Say whether an imported module cannot be imported again, as a notebook or the running script cannot."""
    return module == "__main__" or (module in sys.modules and not hasattr(sys.modules[module], "__file__"))


def is_users_function(found: object, module: str) -> bool:
    """Say whether this is a function that the user wrote in `module`, which is their script or one of their files."""
    return (
        isinstance(found, FunctionType)
        and found.__module__ == module
        and (module == "__main__" or bool(_users_file(module)))
    )


def _is_from_torch(value: object, kind: str) -> bool:
    """Say whether a value is an instance of torch's class of this name, without importing torch."""
    return any(base.__name__ == kind and base.__module__.startswith("torch") for base in type(value).__mro__)


class InMemory:
    """The hash of a class or function as it is in memory, with all that it uses, and the modules that it needs."""

    def __init__(self, found: object) -> None:
        self.modules: set[str] = set()
        self._seen: dict[int, object] = {}
        self.hash = xxh3_64_hexdigest(repr(self._describe(found)).encode())

    def _is_users(self, value: Any) -> bool:
        module = value.__module__ or "builtins"
        self.modules.add(module)
        return module not in sys.stdlib_module_names and (has_no_file(module) or bool(_users_file(module)))

    def _describe(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if isinstance(value, np.ndarray) or _is_from_torch(value, "Tensor"):
            return value.tolist()
        if isinstance(value, dict):
            return [self._describe(item) for item in value.items()]
        if isinstance(value, list | tuple):
            return [self._describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(self._describe(item)) for item in value)
        if isinstance(value, CodeType):
            return self._describe((value.co_code, value.co_consts, value.co_names))
        if isinstance(value, property):
            return self._describe(value.fget)
        if isinstance(value, partial):
            return self._describe((value.func, value.args, value.keywords))
        if isinstance(value, MethodType | staticmethod | classmethod):
            return self._describe(value.__func__)
        if isinstance(value, type | FunctionType) and not self._is_users(value):
            return value.__qualname__, self._describe(getattr(value, "__wrapped__", None))
        if (
            isinstance(value, type | FunctionType | SimpleNamespace)
            or _is_from_torch(value, "Module")
            or self._is_users(type(value))
        ):
            return self._describe_once(value)
        return re.sub(r" at 0x\w+", "", repr(value)), self._describe_wrapped(value)

    def _describe_wrapped(self, value: Any) -> Any:
        wrapped = inspect.getattr_static(value, "__wrapped__", None)
        return wrapped and self._describe(wrapped)

    def _describe_once(self, value: Any) -> Any:
        if id(value) in self._seen:
            return list(self._seen).index(id(value))
        self._seen[id(value)] = value
        if isinstance(value, FunctionType):
            names = sorted(set(self._global_names(value.__code__)))
            used = {name: value.__globals__[name] for name in names if name in value.__globals__}
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            return self._describe((value.__code__, value.__defaults__, value.__kwdefaults__, used, enclosed))
        attributes = {
            name: attribute
            for name, attribute in sorted(getattr(value, "__dict__", {}).items())
            if not name.startswith(("__", "_abc")) or isinstance(attribute, FunctionType)
        }
        return self._describe((value.__bases__ if isinstance(value, type) else type(value), attributes))

    def _global_names(self, code: CodeType) -> Iterator[str]:
        for instruction in dis.get_instructions(code):
            if instruction.opname == "IMPORT_NAME":
                self.modules.add(instruction.argval)
            elif instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                yield instruction.argval
            elif isinstance(instruction.argval, CodeType):
                yield from self._global_names(instruction.argval)
