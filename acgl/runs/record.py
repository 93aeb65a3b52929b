"""A finished run: its record, and reading its files without torch."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NotRequired, Self

import polars as pl
from pydantic import TypeAdapter
from typing_extensions import TypedDict  # before Python 3.12, pydantic cannot read that of typing
from xxhash import xxh3_64_hexdigest

from acgl.errors import AcglError
from acgl.runs import layout
from acgl.runs.display import headline, run_html
from acgl.runs.provenance import Provenance, hash_of
from acgl.runtime.paths import PathLike, atomic_path

FORMAT_VERSION = 3
# What prediction takes from the record.
_SEALED = ("format_version", "read_options", "schema", "provenance")

Scores = list[float | None]
"""A score for each fold, or None where the metric is undefined on the fold's test graphs."""


class RunRecord(TypedDict):
    """The content of run.json. An entry that is not required is absent from some kinds of run, or from old formats."""

    format_version: int
    kind: str
    """Either `train` or `cluster`."""
    date: NotRequired[str]
    """When the run finished, in UTC and in the form of ISO 8601."""

    dataset: str
    data: NotRequired[str | None]
    """The data's path or name as the user gave it, or None for graphs in memory."""
    fingerprint: str
    graphs: int
    rejected: int
    read_options: dict[str, Any]
    schema: NotRequired[dict[str, Any] | None]
    task: NotRequired[dict[str, Any]]

    split: str
    train_sizes: list[int]
    test_sizes: list[int]
    twins: int | None
    """How many test graphs have an identical one in training."""
    copies: NotRequired[Any]

    settings: dict[str, Any]
    """The fields of `Settings`. Those named in `automatic` have the values of the first fold."""
    automatic: NotRequired[dict[str, list[float]]]
    """Each fold's value of the settings that were left to follow the data: epochs, batch size and weight decay."""
    tuned: NotRequired[list[dict[str, Any]]]
    """Each fold's choice among the values of `tune`. `settings` has the first fold's."""
    refit_tuned: NotRequired[dict[str, Any]]

    metric: str
    scores: Scores
    mean: float | None
    std: float | None
    baseline: float | None
    metrics: dict[str, Scores]
    targets: NotRequired[dict[str, dict[str, Any]]]
    target_scores: NotRequired[dict[str, Scores]]
    members: NotRequired[dict[str, dict[str, Any]]]
    permutations: NotRequired[dict[str, Any]]
    cluster_sizes: NotRequired[list[int]]

    device: str
    seconds: list[float]
    cpu_seconds: list[float]
    epoch_seconds: float | None
    chosen_epoch: list[int | None]

    versions: dict[str, str]
    rdkit: NotRequired[str | None]
    measure_versions: dict[str, int | str]
    provenance: NotRequired[dict[str, Any]]
    checksums: NotRequired[dict[str, str]]
    seal: NotRequired[str]


class _ComparedSettings(TypedDict):
    """The settings that every format has, and that summaries and reports rely on."""

    encoder: str
    readout: str
    seed: int
    measures: list[str]


class _SavedFold(TypedDict):
    train: list[int]
    test: list[int]


_adapter = cache(TypeAdapter)


def _check_record(record: Any) -> None:
    """Raise a ValueError unless the entries have their types and agree on the number of folds."""
    _adapter(RunRecord).validate_python(record, strict=True)
    _adapter(_ComparedSettings).validate_python(record["settings"], strict=True)
    by_fold = [record[key] for key in ("scores", "seconds", "train_sizes", "test_sizes")]
    lengths = set(map(len, [*by_fold, *record["metrics"].values()]))
    is_consistent = len(lengths) == 1 and min(record["train_sizes"]) > 0 and record["metric"] in record["metrics"]
    if record["format_version"] < 1 or not is_consistent:
        raise ValueError("its entries contradict each other")


def checksums(folder: Path) -> dict[str, str]:
    """Return the XXH3-64 hash of each of a run's models and tables."""
    files = layout.checksummed_files(folder)
    return {path.relative_to(folder).as_posix(): xxh3_64_hexdigest(path.read_bytes()) for path in files}


def seal(record: Mapping[str, Any]) -> str:
    """Return the checksum of those entries of a run's record that decide its predictions."""
    return hash_of([record.get(key) for key in _SEALED])


def write_json(path: Path, content: Any) -> None:
    """Write a JSON file that appears only when it is complete."""
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


@contextmanager
def loading_model(folder: Path) -> Iterator[None]:
    """Report any error in the block as damage to the model's files, which can surface as almost any error."""
    try:
        yield
    except AcglError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        raise AcglError(f"The model in {folder} is missing or damaged ({cause}). Copy the whole run again.") from error


@dataclass(frozen=True)
class Run:
    """A finished run of `train` or `cluster`, with its scores and tables.

    `train` and `cluster` return one, and `Run.open` reads one that was saved. It can be passed wherever a run's
    folder is expected.

    Args:
        path: The run's folder.
        record: The content of its run.json, as a dictionary with the entries of `RunRecord`.

    Example:
        >>> import acgl
        >>> _ = acgl.train("demo", folds=2, epochs=1, jobs=1, out="first")
        >>> run = acgl.Run.open("first")
        >>> run.metric, len(run.scores), run.record["settings"]["batch_size"]
        ('accuracy', 2, 32)
        >>> run.table("predictions").height
        300
    """

    path: Path
    record: RunRecord = field(repr=False)

    @classmethod
    def open(cls, run: "PathLike | Run") -> Self:
        """Read the run in a folder. Raise an `AcglError` if it is unfinished, damaged or of a later format."""
        path = Path(run).expanduser()
        try:
            record = json.loads((path / layout.RECORD).read_bytes())
        except OSError as error:
            cause = f"cannot read its {layout.RECORD} ({error.strerror})"
            raise AcglError(f"{path} is not a finished run: {cause}.") from error
        except (ValueError, RecursionError) as error:
            raise AcglError(f"{path / layout.RECORD} is damaged: {error}.") from error
        written = record.get("format_version") if isinstance(record, dict) else None
        if isinstance(written, int) and written > FORMAT_VERSION:
            raise AcglError(
                f"{path} has run format {written}, and this acgl reads up to {FORMAT_VERSION}. Upgrade acgl."
            )
        try:
            _check_record(record)
        except ValueError as error:
            raise AcglError(f"{path / layout.RECORD} is damaged, or is not the record of an acgl run.") from error
        return cls(path, record)

    def __repr__(self) -> str:
        return f"<Run {str(self.path)!r} on {self.record['dataset']}: {headline(self)}>"

    def _repr_html_(self) -> str:
        return run_html(self)

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def metric(self) -> str:
        """The name of the metric that `scores`, `mean` and `std` refer to."""
        return self.record["metric"]

    @property
    def scores(self) -> Scores:
        """The score of each fold, or None where the metric is undefined on the fold's test graphs."""
        return self.record["scores"]

    @property
    def mean(self) -> float | None:
        """The mean of the folds' scores."""
        return self.record["mean"]

    @property
    def std(self) -> float | None:
        """The population standard deviation of the folds' scores."""
        return self.record["std"]

    @property
    def is_refitted(self) -> bool:
        """Whether the run has a final model that was trained on all graphs."""
        return self.record["settings"].get("refit") is True

    @property
    def requested_settings(self) -> dict[str, Any]:
        """The settings as they were asked for, with None for those that were left to follow the data or were tuned."""
        settings = self.record["settings"]
        return settings | dict.fromkeys([*self.record.get("automatic", ()), *(settings.get("tune") or ())])

    @property
    def provenance(self) -> Provenance:
        """Hashes of the data, settings and code that decided the result."""
        return Provenance.from_json(self.record.get("provenance"))

    def verify_record(self) -> None:
        """Refuse to go on if what prediction takes from the record has changed. Formats 1 and 2 cannot tell."""
        record = self.record
        if record["format_version"] < 3 and "seal" not in record:
            return
        listed = {name for name in record.get("checksums", {}) if Path(name).name == layout.MEMBER_WEIGHTS}
        if record.get("seal") != seal(record) or len(listed) != len(self.scores) + self.is_refitted:
            raise AcglError(f"{self.path / layout.RECORD} was edited or is damaged. Copy the whole run again.")

    def verify(self, prefix: str) -> None:
        """Refuse to go on if a file whose path starts with `prefix` has changed. Format 1 has no checksums."""
        for name, expected in self.record.get("checksums", {}).items():
            if name.startswith(prefix):
                with suppress(OSError, ValueError):
                    if (self.path / name).is_file() and xxh3_64_hexdigest((self.path / name).read_bytes()) == expected:
                        continue
                raise AcglError(f"{self.path / name} is missing or damaged, or was edited. Copy the whole run again.")

    def table(self, name: str) -> pl.DataFrame:
        """Read one of the run's tables, such as `predictions`, `curves`, `rejected` or `clusters`."""
        path = self.path / layout.table_file(name)
        self.verify(path.name)
        try:
            return pl.read_parquet(path, glob=False)
        except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise AcglError(f"{path} is missing or damaged.") from error

    def folds(self) -> list[dict[str, list[int]]]:
        """Return each fold's `train`, `test` and any `valid` graphs, as positions in the input."""
        with suppress(OSError, ValueError, RecursionError):
            folds = json.loads((self.path / layout.FOLDS).read_bytes())
            _adapter(list[_SavedFold]).validate_python(folds, strict=True)
            if len(folds) == len(self.scores):
                return folds
        raise AcglError(f"{self.path / layout.FOLDS} is missing or damaged.")

    def summary(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        record: Mapping[str, Any] = self.record
        common = {"dataset": record["dataset"], **{key: record["settings"][key] for key in ("encoder", "readout")}}
        if record["kind"] == "cluster":
            results = {name: values[0] for name, values in record["metrics"].items()}
            results |= {"method": record["settings"]["method"], "cluster_sizes": record["cluster_sizes"]}
        else:
            results = {key: record[key] for key in ("metric", "mean", "std", "scores", "baseline", "split", "twins")}
            results |= {key: record[key] for key in ("targets", "copies", "tuned", "permutations") if record.get(key)}
            if "permutations" in record:
                results["p_value"] = record["permutations"]["p_value"]
            if "members" in record:
                results["members"] = {name: member["mean"] for name, member in record["members"].items()}
        return common | results | {"epoch_seconds": record["epoch_seconds"], "run": str(self.path)}
