"""How training read its columns. A run saves this, so that prediction guesses nothing."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from acgl.measures import expand_measures

LEVELS = ("node", "edge", "graph")


@dataclass(frozen=True)
class Feature:
    """How the cells of one feature column become values."""

    categorical: bool = False
    decimal: str | None = None
    """`point` or `comma`. Runs before format 3 did not save it, so each file decides for them."""
    unit: str = ""
    """What stood beside every number, such as `%` or `nM`."""


@dataclass(frozen=True)
class Weights:
    """The column that gives the edges their weights."""

    column: str
    are_lengths: bool
    notation: Feature


@dataclass(frozen=True)
class EdgeSchema:
    """How the rows that list edges become a structure."""

    directed: bool = False
    weights: Weights | None = None
    signed: bool = False
    """Whether some weights are negative."""
    counts_rows: bool = False
    """Whether the number of rows that list a pair is an edge feature."""

    def measures(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return the measures that these names stand for on such edges."""
        return expand_measures(names, self.directed, self.weights is not None, self.signed)


@dataclass(frozen=True)
class NodeNames:
    """The names that mean the same node in every graph, and the node feature that holds them."""

    feature: str
    names: list[str]


@dataclass(frozen=True)
class Schema:
    """How a dataset was read: its feature columns by level and name, its edges, and its nodes' names if it has any."""

    features: dict[str, dict[str, Feature]] = field(default_factory=lambda: {level: {} for level in LEVELS})
    edges: EdgeSchema = EdgeSchema()
    node_names: NodeNames | None = None
    as_listed: bool = False
    """Runs before format 3 saw a molecule as it was spelled, and a repeated edge as it was first listed."""
    target_units: dict[str, str] = field(default_factory=dict)
    """What stood beside every number of a target, such as `nM`, where anything did."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        features = {level: {name: Feature(**how) for name, how in saved["features"][level].items()} for level in LEVELS}
        weights = saved["edges"]["weights"]
        weights = weights and Weights(**weights | {"notation": Feature(**weights["notation"])})
        names = saved["node_names"] and NodeNames(**saved["node_names"])
        edges = EdgeSchema(**saved["edges"] | {"weights": weights})
        return cls(features, edges, names, saved["as_listed"], saved["target_units"])
