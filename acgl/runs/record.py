"""A run folder on disk: its layout, and reading its record and tables without torch."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import NoneType
from typing import Any, Self

import polars as pl
from xxhash import xxh3_64_hexdigest

from acgl.errors import AcglError
from acgl.runs.layout import RECORD
from acgl.runs.provenance import Provenance, hash_of
from acgl.runtime.paths import PathLike, atomic_path

FORMAT_VERSION = 3
_NUMBER = (int, float, NoneType)
# A list stands for any number of its one entry, and the key ... for any keys.
_RECORD: dict[Any, Any] = {
    **dict.fromkeys(("kind", "dataset", "metric", "split", "fingerprint", "device"), str),
    **dict.fromkeys(("mean", "std", "baseline", "epoch_seconds"), _NUMBER),
    **{key: [int] for key in ("train_sizes", "test_sizes")},
    "scores": [_NUMBER],
    "seconds": [(int, float)],
    "metrics": {...: [_NUMBER]},
    "settings": {"encoder": str, "readout": str, "seed": int, "measures": [str], "extras": [str]},
    "read_options": dict,
    "measure_versions": {...: int},
}
_CHECKED = ("model.json", "members.json", "*.safetensors", "*.parquet")
# What prediction takes from the record.
_SEALED = ("format_version", "read_options", "schema", "provenance")


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(each, shape[0]) for each in value)
    if not isinstance(shape, dict):
        return isinstance(value, shape)
    if not isinstance(value, dict):
        return False
    if ... in shape:
        return all(_fits(each, shape[...]) for each in value.values())
    return all(key in value and _fits(value[key], own) for key, own in shape.items())


def _is_record(record: Any) -> bool:
    if not _fits(record, _RECORD) or not _fits(record.get("checksums", {}), {...: str}):
        return False
    lists = [record[key] for key in ("scores", "seconds", "train_sizes", "test_sizes")] + [*record["metrics"].values()]
    return (
        record.get("format_version") in range(1, FORMAT_VERSION + 1)
        and record["metric"] in record["metrics"]
        and {len(each) for each in lists} == {len(record["scores"]) or None}
        and min(record["train_sizes"]) > 0
    )


def checksums(folder: Path) -> dict[str, str]:
    """Return the XXH3-64 hash of each of a run's models and tables."""
    files = sorted(path for pattern in _CHECKED for path in folder.rglob(pattern))
    files = [path for path in files if not path.relative_to(folder).parts[0].startswith(".")]
    return {path.relative_to(folder).as_posix(): xxh3_64_hexdigest(path.read_bytes()) for path in files}


def seal(record: dict[str, Any]) -> str:
    """Return the checksum of those entries of a run's record that decide its predictions."""
    return hash_of([record.get(key) for key in _SEALED])


def write_json(path: Path, content: Any) -> None:
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


@contextmanager
def loading_model(folder: Path) -> Iterator[None]:
    """Blame the files for whatever goes wrong: damage can surface as almost any error."""
    try:
        yield
    except AcglError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        raise AcglError(f"The model in {folder} is missing or damaged ({cause}). Copy the whole run again.") from error


@dataclass(frozen=True)
class Run:
    """A finished `train` or `cluster` run."""

    path: Path
    record: dict[str, Any] = field(repr=False)
    """The content of run.json."""

    @classmethod
    def open(cls, run: "PathLike | Run") -> Self:
        path = Path(run).expanduser()
        try:
            record = json.loads((path / RECORD).read_bytes())
        except OSError as error:
            raise AcglError(f"{path} is not a finished run: cannot read its {RECORD} ({error.strerror}).") from error
        except (ValueError, RecursionError) as error:
            raise AcglError(f"{path / RECORD} is damaged: {error}.") from error
        written = record.get("format_version") if isinstance(record, dict) else None
        if isinstance(written, int) and written > FORMAT_VERSION:
            raise AcglError(
                f"{path} has run format {written}, and this acgl reads up to {FORMAT_VERSION}. Upgrade acgl."
            )
        if not _is_record(record):
            raise AcglError(f"{path / RECORD} is damaged, or is not the record of an acgl run.")
        return cls(path, record)

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def metric(self) -> str:
        return self.record["metric"]

    @property
    def scores(self) -> list[float | None]:
        """One per fold; None where the metric is undefined on the fold's test graphs."""
        return self.record["scores"]

    @property
    def mean(self) -> float | None:
        return self.record["mean"]

    @property
    def std(self) -> float | None:
        return self.record["std"]

    @property
    def provenance(self) -> Provenance:
        return Provenance.from_json(self.record.get("provenance"))

    def verify_record(self) -> None:
        """Refuse to go on if what prediction takes from the record has changed. Formats 1 and 2 cannot tell."""
        record = self.record
        if record["format_version"] < 3 and "seal" not in record:
            return
        listed = {name for name in record.get("checksums", {}) if re.fullmatch(r"fold-\d+/members\.json", name)}
        if record.get("seal") != seal(record) or len(listed) != len(self.scores):
            raise AcglError(f"{self.path / RECORD} was edited or is damaged. Copy the whole run again.")

    def verify(self, prefix: str) -> None:
        """Refuse to go on if a file whose path starts with `prefix` has changed. Format 1 has no checksums."""
        for name, expected in self.record.get("checksums", {}).items():
            if name.startswith(prefix):
                with suppress(OSError, ValueError):
                    if (self.path / name).is_file() and xxh3_64_hexdigest((self.path / name).read_bytes()) == expected:
                        continue
                raise AcglError(f"{self.path / name} is missing or damaged, or was edited. Copy the whole run again.")

    def table(self, name: str) -> pl.DataFrame:
        """Read `curves`, `rejected`, `predictions` (train), or `embeddings` or `clusters` (cluster)."""
        path = self.path / f"{name}.parquet"
        self.verify(path.name)
        try:
            return pl.read_parquet(path, glob=False)
        except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise AcglError(f"{path} is missing or damaged.") from error

    def folds(self) -> list[dict[str, list[int]]]:
        """Return each fold's `train`, `test` and any `valid` graphs, as positions in the input."""
        with suppress(OSError, ValueError, RecursionError):
            folds = json.loads((self.path / "folds.json").read_bytes())
            if _fits(folds, [{"train": list, "test": [int]}]) and len(folds) == len(self.scores):
                return folds
        raise AcglError(f"{self.path / 'folds.json'} is missing or damaged.")

    def summary(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        record = self.record
        common = {"dataset": record["dataset"], **{key: record["settings"][key] for key in ("encoder", "readout")}}
        if record["kind"] == "cluster":
            results = {name: values[0] for name, values in record["metrics"].items()}
            results |= {"method": record["settings"]["method"], "cluster_sizes": record["cluster_sizes"]}
        else:
            results = {key: record[key] for key in ("metric", "mean", "std", "scores", "baseline", "split", "twins")}
            results |= {key: record[key] for key in ("targets", "copies") if record.get(key)}
            if "members" in record:
                results["members"] = {name: own["mean"] for name, own in record["members"].items()}
        return common | results | {"epoch_seconds": record["epoch_seconds"], "run": str(self.path)}
