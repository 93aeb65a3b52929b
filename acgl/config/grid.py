"""A grid file, checked and expanded into its cells."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acgl.config.read_options import ReadOptions
from acgl.config.settings import CLUSTER_DEFAULTS, PLAIN, Settings, read_toml, resolve, underscored
from acgl.errors import AcglError, check_keys

_AXES = {"encoders": "encoder", "readouts": "readout", "seeds": "seed"}
_KEYS = ("title", "datasets", *_AXES, "settings", "vary", "tune")
MAX_CELLS = 100_000


@dataclass(frozen=True)
class Cell:
    """One run of a grid: a dataset and its options."""

    data: str
    """A name, or a path that is valid from the current folder."""
    settings: Settings
    read_options: ReadOptions
    varied: dict[str, Any]
    """The cell's values of the keys under `vary`."""


@dataclass(frozen=True)
class Grid:
    """A grid file's cells, in the order in which they are listed."""

    path: Path
    title: str
    cells: list[Cell]


@contextmanager
def blaming(path: Path, key: str) -> Iterator[None]:
    """Say which key of the grid file an error came from."""
    try:
        yield
    except AcglError as error:
        raise AcglError(f"{path}, {key}: {error}") from error


def read_grid(path: str | os.PathLike[str]) -> Grid:
    """Return a cell for every combination of dataset, encoder, readout, varied setting and seed."""
    path = Path(path)
    content = read_toml(path)
    with blaming(path, "top level"):
        check_keys(content, _KEYS, "key")
    fixed = _table(path, content, "settings")
    vary = _table(path, content, "vary")
    tuned = {"tune": _table(path, content, "tune")} if "tune" in content else {}
    if repeated := vary.keys() & {*fixed, *_AXES.values()}:
        name = min(repeated)
        raise AcglError(f"{path}, vary.{name}: {name} also belongs elsewhere in the grid. Give it in one place.")

    cells = []
    for place, entry in enumerate(_values(path, "datasets", content.get("datasets"))):
        dataset = underscored(entry) if isinstance(entry, dict) else {"data": entry}
        data = dataset.pop("data", None)
        if not isinstance(data, str):
            raise AcglError(f'{path}, datasets[{place}]: expected a name, a path or a table with data = "...".')
        # Where each option stands in the file, for error messages.
        keys = {"tune": "tune"} | {name: f"settings.{name}" for name in fixed}
        keys |= {name: f"datasets[{place}].{name}" for name in dataset}
        axes = {}
        for key, name in _AXES.items():
            if key in dataset or key in content:
                if name in fixed or name in dataset:
                    raise AcglError(f"{path}, {keys[name]}: the grid also lists {key}. Give it in one place.")
                keys[name] = keys.get(key, key)
                listed = dataset.pop(key, content.get(key))  # a dataset's list wins over the grid's
                axes[name] = _values(path, keys[name], listed)
        for name, values in vary.items():
            keys[name] = f"vary.{name}"
            axes[name] = _values(path, keys[name], values)
        for values in itertools.product(*axes.values()):
            options = tuned | fixed | dataset | dict(zip(axes, values, strict=True))
            if isinstance(split := options.get("split"), str) and split not in ("official", "scaffold"):
                options["split"] = _located(path, split.replace("{dataset}", Path(data).stem))
            settings, read_options = _resolve_by_key(path, options, keys)
            cells.append(Cell(_located(path, data), settings, read_options, {name: options[name] for name in vary}))
            if len(cells) > MAX_CELLS:
                raise AcglError(f"{path} has more than {MAX_CELLS:,} cells. Split it into several grids.")
    return Grid(path, str(content.get("title", path.stem)), cells)


def _table(path: Path, content: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(table := content.get(key, {}), dict):
        raise AcglError(f"{path}, {key}: expected a table, written [{key}].")
    if misplaced := min(table.keys() & set(_KEYS), default=None):
        raise AcglError(f"{path}, {key}.{misplaced}: move {misplaced} above the first [table] heading.")
    return underscored(table)


def _values(path: Path, key: str, values: Any) -> list[Any]:
    if values is None:
        raise AcglError(f'{path} has no key {key}. Add a line such as: {key} = ["MUTAG"]')
    if not isinstance(values, list) or not values:
        raise AcglError(f"{path}, {key}: expected a list with at least one entry, not {values!r}.")
    for place, value in enumerate(values):
        if value in values[:place]:
            raise AcglError(f"{path}, {key}: {value!r} is listed twice.")
    return values


def _located(grid: Path, name: str) -> str:
    """Expand `~` and variables, and take a relative path from the grid's folder if it exists there."""
    name = os.path.expandvars(Path(name).expanduser())
    return str(grid.parent / name) if name != "demo" and (grid.parent / name).exists() else name


def _resolve_by_key(path: Path, options: dict[str, Any], keys: dict[str, str]) -> tuple[Settings, ReadOptions]:
    """Resolve a cell's options. An error names the key of the grid file that caused it."""
    defaults = {} if "preset" in options else PLAIN  # without a preset, a grid compares the readouts alone
    if "method" in options:
        defaults = CLUSTER_DEFAULTS
    try:
        return resolve(options, defaults=defaults)
    except AcglError as error:
        for name in options:  # the key at fault is one without which this error goes away
            try:
                resolve({other: value for other, value in options.items() if other != name}, defaults=defaults)
            except AcglError as remaining:
                if str(remaining) == str(error):
                    continue
            raise AcglError(f"{path}, {keys[name]}: {error}") from error
        raise
