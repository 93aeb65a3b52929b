"""The table of centrality measures. It imports nothing heavy, so that options can be checked at once."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

from acgl.errors import AcglError, check_choice

if TYPE_CHECKING:
    from acgl.runtime.own_measures import OwnMeasure


@dataclass(frozen=True)
class Measure:
    """How one measure is computed.

    A routine is `module:function` in `acgl.pipeline.kernels`. It takes a shard and returns node values by measure name.
    """

    version: int
    """Raising it retires the cached values."""
    routine: str
    network_routine: str | None = None
    """What is called instead for graphs with direction or weights."""
    networkit_routine: str | None = None
    """What the `networkit` engine calls instead."""
    all_pairs: bool = False
    """Whether it searches from every node. Its `routine` then honours the shard's `part` and `samples`."""
    columns: tuple[str, ...] = ()
    """The names of its columns, if it has several."""

    def routine_for(self, plain: bool, engine: str = "auto") -> str:
        """Return the routine to call for this kind of graph."""
        if engine == "networkit" and self.networkit_routine:
            return self.networkit_routine
        return self.routine if plain else self.network_routine or self.routine


WALK_LENGTHS = tuple(range(2, 17))
_SWEEP = partial(Measure, 1, "shortest_paths:sweep", "network_paths:sweep", all_pairs=True)
MEASURES = {
    "degree": Measure(1, "neighbourhood:degrees", networkit_routine="with_networkit:degree"),
    "betweenness": _SWEEP(networkit_routine="with_networkit:betweenness"),
    "closeness": _SWEEP(networkit_routine="with_networkit:closeness"),
    "pagerank": Measure(1, "pagerank:pagerank", networkit_routine="with_networkit:pagerank"),
    "hubs": Measure(1, "hits:hits"),
    "authorities": Measure(1, "hits:hits"),
    "load": _SWEEP(),
    "harmonic": _SWEEP(networkit_routine="with_networkit:harmonic"),
    "bridge": Measure(1, "bridges:bridge"),
    "in_degree": Measure(1, "neighbourhood:degrees"),
    "out_degree": Measure(1, "neighbourhood:degrees"),
    "strength": Measure(1, "neighbourhood:strengths"),
    "negative_strength": Measure(1, "neighbourhood:strengths"),
    "core": Measure(1, "with_networkit:core"),
    "clustering": Measure(1, "with_networkit:clustering", "neighbourhood:clustering"),
    "square_clustering": Measure(1, "with_networkit:square_clustering"),
    "eigenvector": Measure(1, "eigenvector:eigenvector"),
    "katz": Measure(1, "pagerank:katz"),
    "random_walk": Measure(1, "walks:random_walk", columns=tuple(f"random_walk_{steps}" for steps in WALK_LENGTHS)),
}
DEFAULT_MEASURES: tuple[str, ...] = tuple(MEASURES)[:9]
MEASURE_VERSIONS: dict[str, int] = {name: measure.version for name, measure in MEASURES.items()}
BY_DEFAULT = ("default",)
"""The name `default` stands for the nine, and for those that directed or weighted data adds."""
ENGINES = ("auto", "networkit")


def expand_measures(names: Iterable[str], directed: bool, weighted: bool, signed: bool) -> tuple[str, ...]:
    """Put in place of `default` the nine measures of the paper, followed by those that this kind of graph adds."""
    added = {"in_degree": directed, "out_degree": directed, "strength": weighted, "negative_strength": signed}
    defaults = DEFAULT_MEASURES + tuple(name for name in added if added[name])
    return tuple(dict.fromkeys(part for name in names for part in (defaults if name in BY_DEFAULT else [name])))


def needs_networkit(routine: str) -> bool:
    """Say whether a routine imports NetworKit, and so must stay out of torch's process."""
    return routine.startswith("with_networkit:")


def is_own(name: str) -> bool:
    """Say whether a measure, or a column of one, is a user's own `module:function`."""
    return ":" in name


def load_own(name: str) -> "OwnMeasure":
    """Import a user's own measure as its code is now."""
    from acgl.runtime.own_measures import OwnMeasure

    return OwnMeasure.load(name)


def column_names(measures: Iterable[str]) -> tuple[str, ...]:
    """Return the names of the columns that hold these measures' values, in order. It imports any of a user's own."""
    names: list[str] = []
    for name in measures:
        measure = load_own(name) if is_own(name) else MEASURES[name]
        names += measure.columns or [name]
    return tuple(names)


def measure_versions(measures: Iterable[str]) -> dict[str, int | str]:
    """Return each measure's version, which changes when its values may. For a user's own it is a hash of the code."""
    return {name: load_own(name).version if is_own(name) else MEASURE_VERSIONS[name] for name in measures}


def check_versions(recorded: Mapping[str, int | str], run: Path, allow_import: bool = False) -> None:
    """Refuse a saved run whose measures have changed. Call this first: it alone asks before importing a user's code."""
    for name, version in recorded.items():
        if is_own(name):
            from acgl.runtime.plugins import check_permission
            from acgl.runtime.user_code import is_users_function

            check_permission(name, run, allow_import, partial(is_users_function, module=name.partition(":")[0]))
            if load_own(name).version != version:
                raise AcglError(
                    f"The code of {name} has changed since {run} was trained, so its predictions would too. "
                    "Restore that code, or train again."
                )
        elif MEASURE_VERSIONS.get(name) != version:
            raise AcglError(
                f"{run} was trained on version {version} of the measure {name}, which this acgl does not compute. "
                "Use the release that trained it, or train again."
            )


def check_measures(names: str | Iterable[str]) -> tuple[str, ...]:
    """Return the names as a tuple, in the order given. One string may hold several, separated by commas."""
    if isinstance(names, str):
        names = [name.strip() for name in names.split(",") if name.strip()]
    chosen = tuple(names) if isinstance(names, Iterable) else (names,)
    if not chosen:
        raise AcglError(f"No measure was named. Choose from: {', '.join(MEASURES)}.")
    for name in chosen:
        if not (isinstance(name, str) and is_own(name)):
            check_choice("measure", name, [*BY_DEFAULT, *MEASURES, "module:function"])
        elif not re.fullmatch(r"[\w.-]+(?<!\.py):[\w.]+", name):
            raise AcglError(
                f"Cannot read the measure {name!r}. Name your own as module:function, without a folder or .py: "
                "mine:katz for the function katz in mine.py, which may lie in the current folder."
            )
        if chosen.count(name) > 1:
            raise AcglError(f"The measure {name!r} is named more than once. Name each measure once.")
    return chosen


def check_samples(samples: int | None) -> int | None:
    """Return the number of searches for an estimate as an int, or None for exact values."""
    if samples is not None and not (isinstance(samples, Integral) and 1 <= samples < 2**31):
        raise AcglError(f"samples must be a whole number of at least 1, not {samples!r}.")
    return samples and int(samples)
