"""A run's identity: all that decides its result. A stored result is stale if any part of it has changed."""

import json
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from xxhash import xxh3_64_hexdigest

_PARTS = {
    "data": "the data",
    "reading": "how the data is read",
    "folds": "the folds",
    "task": "the task",
    "settings": "the settings",
    "recipe": "the training recipe",
    "measures": "a measure's version",
    "release": "the release of acgl",
    "trainer": "acgl's training code",
    "plugins": "the code of your own class",
}
_CODE = ("measures", "release", "trainer", "plugins")


def hash_of(content: Any) -> str:
    """Hash anything that JSON can hold. It has the same hash after it was saved and read again."""
    return xxh3_64_hexdigest(json.dumps(json.loads(json.dumps(content)), sort_keys=True).encode())


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """A hash or a version of each thing that decides a result. In runs before format 3, all are None."""

    data: str | None = None
    reading: str | None = None
    folds: str | None = None
    task: str | None = None
    settings: str | None = None
    recipe: str | None = None
    measures: dict[str, int] | None = None
    release: str | None = None
    trainer: str | None = None
    plugins: dict[str, dict[str, str]] | None = None

    @classmethod
    def from_json(cls, saved: Any) -> Self:
        """Read saved provenance. A part that is missing becomes None."""
        known = saved if isinstance(saved, dict) else {}
        return cls(**{part.name: known.get(part.name) for part in fields(cls)})

    @property
    def identity(self) -> str:
        """A short hash of all parts, which names the folder where the result is kept."""
        return hash_of(asdict(self))[:12]

    def changes_since(self, earlier: "Provenance", only_code: bool = False) -> list[str]:
        """Name the parts that differ, in words for the user."""
        parts = _CODE if only_code else tuple(_PARTS)
        if self.release is None or earlier.release is None:  # nothing else is known of the one that has none
            parts = ("release",)
        return [_PARTS[part] for part in parts if getattr(self, part) != getattr(earlier, part)]
