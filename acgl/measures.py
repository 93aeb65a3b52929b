"""The table of centrality measures. It imports nothing heavy, so that options can be checked at once."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral

from acgl.errors import AcglError, check_choice


@dataclass(frozen=True)
class Measure:
    """How one measure is computed.

    A routine is `module:function` in `acgl.pipeline.kernels`. It takes a shard and returns node values by measure name.
    """

    version: int
    """Raising it retires the cached values."""
    routine: str
    networkit_routine: str | None = None
    """What the `networkit` engine calls instead."""
    all_pairs: bool = False
    """Whether it searches from every node. Its `routine` then honours the shard's `part` and `samples`."""


MEASURES = {
    "degree": Measure(1, "with_networkit:degree"),
    "betweenness": Measure(1, "shortest_paths:sweep", "with_networkit:betweenness", all_pairs=True),
    "closeness": Measure(1, "shortest_paths:sweep", "with_networkit:closeness", all_pairs=True),
    "pagerank": Measure(1, "with_networkit:pagerank"),
    "hubs": Measure(1, "hits:hits"),
    "authorities": Measure(1, "hits:hits"),
    "load": Measure(1, "shortest_paths:sweep", all_pairs=True),
    "harmonic": Measure(1, "shortest_paths:sweep", "with_networkit:harmonic", all_pairs=True),
    "bridge": Measure(1, "bridges:bridge"),
    "core": Measure(1, "with_networkit:core"),
    "clustering": Measure(1, "with_networkit:clustering"),
    "square_clustering": Measure(1, "with_networkit:square_clustering"),
}
DEFAULT_MEASURES: tuple[str, ...] = tuple(MEASURES)[:9]
MEASURE_VERSIONS: dict[str, int] = {name: measure.version for name, measure in MEASURES.items()}
ENGINES = ("auto", "networkit")


def check_measures(names: str | Iterable[str]) -> tuple[str, ...]:
    """Return the names as a tuple, in the order given. One string may hold several, separated by commas."""
    if isinstance(names, str):
        names = [name.strip() for name in names.split(",") if name.strip()]
    chosen = tuple(names) if isinstance(names, Iterable) else (names,)
    if not chosen:
        raise AcglError(f"No measure was named. Choose from: {', '.join(MEASURES)}.")
    for name in chosen:
        check_choice("measure", name, MEASURES)
        if chosen.count(name) > 1:
            raise AcglError(f"The measure {name!r} is named more than once. Name each measure once.")
    return chosen


def check_samples(samples: int | None) -> int | None:
    """Return the number of searches for an estimate as an int, or None for exact values."""
    if samples is not None and not (isinstance(samples, Integral) and 1 <= samples < 2**31):
        raise AcglError(f"samples must be a whole number of at least 1, not {samples!r}.")
    return samples and int(samples)
