"""How training read its columns. A run saves this, so that prediction guesses nothing."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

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
class Schema:
    """The feature columns of nodes, edges and graphs, by level and name."""

    features: dict[str, dict[str, Feature]] = field(default_factory=lambda: {level: {} for level in LEVELS})
    as_listed: bool = False
    """Runs before format 3 saw a molecule as it was spelled, and a repeated edge as it was first listed."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        features = {level: {name: Feature(**how) for name, how in saved["features"][level].items()} for level in LEVELS}
        return cls(features, saved["as_listed"])
