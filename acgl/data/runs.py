"""A run folder on disk: its layout, and reading its record and tables without torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import polars as pl

from acgl.data.files import PathLike, atomic_path
from acgl.errors import AcglError

FORMAT_VERSION = 2
RECORD = "run.json"
# A benchmark's folder holds this list of its cells, and a run folder for each under this name.
MANIFEST, CELLS = "benchmark.json", "cells"
_REQUIRED = {
    "kind",
    "dataset",
    "metric",
    "scores",
    "mean",
    "std",
    "metrics",
    "settings",
    "read_options",
    "measure_versions",
}


def fold_folder(run: Path, number: int) -> Path:
    return run / f"fold-{number}"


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
        if written not in range(1, FORMAT_VERSION + 1) or not record.keys() >= _REQUIRED:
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

    def table(self, name: str) -> pl.DataFrame:
        """Read `curves`, `rejected`, `predictions` (train), or `embeddings` or `clusters` (cluster)."""
        path = self.path / f"{name}.parquet"
        try:
            return pl.read_parquet(path, glob=False)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise AcglError(f"{path} is missing or damaged.") from error

    def folds(self) -> list[dict[str, list[int]]]:
        """Return each fold's `train`, `test` and any `valid` graphs, as positions in the input."""
        try:
            return json.loads((self.path / "folds.json").read_bytes())
        except (OSError, ValueError) as error:
            raise AcglError(f"{self.path / 'folds.json'} is missing or damaged.") from error

    def summary(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        record = self.record
        common = {"dataset": record["dataset"], **{key: record["settings"][key] for key in ("encoder", "readout")}}
        if record["kind"] == "cluster":
            results = {name: values[0] for name, values in record["metrics"].items()}
            results |= {"method": record["settings"]["method"], "cluster_sizes": record["cluster_sizes"]}
        else:
            results = {key: record[key] for key in ("metric", "mean", "std", "scores", "baseline", "split", "twins")}
            if "members" in record:
                results["members"] = {name: own["mean"] for name, own in record["members"].items()}
        return common | results | {"epoch_seconds": record["epoch_seconds"], "run": str(self.path)}
