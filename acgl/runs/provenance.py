"""A run's identity: all that decides its result. A stored result is stale if any part of it has changed."""

import json
from dataclasses import asdict, dataclass, fields
from typing import Annotated, Any, Self, get_args

from xxhash import xxh3_64_hexdigest

_CODE = ("measures", "release", "trainer", "plugins")


def hash_of(content: Any) -> str:
    """Hash anything that JSON can hold. It has the same hash after it was saved and read again."""
    return xxh3_64_hexdigest(json.dumps(json.loads(json.dumps(content)), sort_keys=True).encode())


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """A hash or a version of each thing that decides a result, annotated with its name in messages.

    In runs before format 3, all are None.
    """

    data: Annotated[str | None, "the data"] = None
    reading: Annotated[str | None, "how the data is read"] = None
    folds: Annotated[str | None, "the folds"] = None
    task: Annotated[str | None, "the task"] = None
    settings: Annotated[str | None, "the settings"] = None
    recipe: Annotated[str | None, "the training recipe"] = None
    measures: Annotated[dict[str, int | str] | None, "a measure's version"] = None
    release: Annotated[str | None, "the release of acgl"] = None
    trainer: Annotated[str | None, "acgl's training code"] = None
    plugins: Annotated[dict[str, dict[str, str]] | None, "the code of your own class"] = None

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
        described = {part.name: get_args(part.type)[1] for part in fields(self)}
        if self.release is None or earlier.release is None:  # a run before format 3 has nothing else to compare
            return [] if self.release == earlier.release else [described["release"]]
        parts = _CODE if only_code else described
        return [described[part] for part in parts if getattr(self, part) != getattr(earlier, part)]
