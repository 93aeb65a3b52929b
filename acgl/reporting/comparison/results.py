"""Runs gathered from folders, and arranged so that like is compared with like."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from acgl.config.fields import option_names
from acgl.config.settings import LOWER_IS_BETTER, SKILL, Settings
from acgl.data.schema import Schema
from acgl.errors import AcglError, check_choice
from acgl.measures import BY_DEFAULT
from acgl.runs.layout import CELLS, MANIFEST, RECORD
from acgl.runs.record import Run
from acgl.runtime.paths import PathLike

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

# These say what was scored and how, not which model it was.
_NOT_THE_MODEL = (
    "seed",
    "folds",
    "split",
    "task",
    "metric",
    "positive",
    "clusters",
    "threads",
    "permutations",
    "refit",
    "tune",  # shown under the settings that it lists
)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return the items by their key, in the order in which the keys first appear."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def average(values: Iterable[float | None]) -> float | None:
    """Return the mean of the values that are defined, or None if none is."""
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None


@dataclass(frozen=True, eq=False)
class Result:
    """One model on one dataset, over all its seeds."""

    dataset: str
    model: dict[str, str]
    """The encoder, the readout and each setting that differs among the report's runs."""
    runs: list[Run]

    @property
    def metric(self) -> str:
        return self.runs[0].metric

    @property
    def sign(self) -> int:
        """1 if a higher score is better, and -1 if a lower one is."""
        return -1 if self.metric in LOWER_IS_BETTER else 1

    @property
    def baseline(self) -> float | None:
        """The score of a constant answer, over the seeds."""
        return average(run.record["baseline"] for run in self.runs)

    def scores(self, metric: str | None = None) -> list[float]:
        """Return the defined scores of all folds and seeds."""
        name = metric or self.metric
        return [score for run in self.runs for score in run.record["metrics"][name] if score is not None]

    @cached_property
    def by_fold(self) -> dict[Hashable, float]:
        """The scores by seed and test graphs. Two models' scores with the same key can be compared as a pair."""
        return {
            (run.record["settings"]["seed"], tuple(fold["test"])): score
            for run in self.runs
            for fold, score in zip(run.folds(), run.scores, strict=True)
            if score is not None
        }

    def name(self, axes: Sequence[str]) -> str:
        """Name the model by its values on some axes."""
        plain = ("encoder", "readout", "method")
        return ", ".join(self.model[axis] if axis in plain else f"{axis} {self.model[axis]}" for axis in axes)


@dataclass(frozen=True, eq=False)
class Results:
    """All that a report compares."""

    title: str
    results: list[Result]
    missing: list[dict[str, Any]]
    """A benchmark's cells that failed or have not finished."""
    compared: list[str]
    """The axes along which models compete. The others, with the dataset, define the blocks."""

    @property
    def axes(self) -> list[str]:
        """The settings that tell the models apart."""
        return list(self.results[0].model)

    @property
    def shared(self) -> list[str]:
        """The axes along which models do not compete."""
        return [axis for axis in self.axes if axis not in self.compared]

    @cached_property
    def blocks(self) -> dict[str, list[Result]]:
        """The groups of models that compete with each other, by name."""
        return grouped(self.results, lambda result: ", ".join(filter(None, (result.dataset, result.name(self.shared)))))


def gather(folders: Sequence[PathLike], compare: Sequence[str] = ()) -> Results:
    """Read run folders, benchmark folders, and folders that hold either."""
    runs: list[Run] = []
    titles = []
    missing = []
    for folder in (found for given in folders for found in _result_folders(Path(given).expanduser())):
        if (folder / RECORD).exists():
            runs.append(Run.open(folder))
            continue
        title, cells = _read_manifest(folder / MANIFEST)
        titles.append(title)
        runs += [Run.open(path) for path in cells if (path / RECORD).exists()]
        missing += [cell for path, cell in cells.items() if not (path / RECORD).exists()]
    results = _results([run for run in runs if run.mean is not None])
    if not results:
        raise AcglError(f"No finished run with a score is in {', '.join(map(str, folders))}.")
    axes = list(results[0].model)
    for axis in compare:
        check_choice("setting to compare", axis, axes)
    title = titles[0] if len(titles) == 1 else "acgl report"
    return Results(title, results, missing, [axis for axis in axes if axis in (compare or _competing(results))])


def sole_run(folders: Sequence[PathLike]) -> Run | None:
    """Return the run if the folders hold just one, and no benchmark."""
    found = [folder for given in folders for folder in _result_folders(Path(given).expanduser())]
    return Run.open(found[0]) if len(found) == 1 and (found[0] / RECORD).exists() else None


def _result_folders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise AcglError(f"{folder} is not a folder. Name a run's or a benchmark's folder.")
    for candidates in ([folder], sorted(folder.glob("[!.]*"))):
        if found := [path for path in candidates if (path / RECORD).exists() or (path / MANIFEST).exists()]:
            return found
    raise AcglError(f"{folder} holds no finished run and no benchmark.")


def _read_manifest(path: Path) -> tuple[str, dict[Path, dict[str, Any]]]:
    try:
        manifest = json.loads(path.read_bytes())
        return manifest["title"], {path.parent / CELLS / cell["folder"]: cell for cell in manifest["cells"]}
    except (ValueError, KeyError, TypeError) as error:
        raise AcglError(f"{path} is damaged. Run the benchmark again to rewrite it; no fold is repeated.") from error


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return "+".join(map(str, value)) or "none"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:g}"
    return "-" if value is None else str(value)


def _shown_settings(run: Run) -> dict[str, str]:
    """Return a run's settings as text. The default measures are one setting, whatever its edges made of them."""
    shown = {name: _shown(value) for name, value in (asdict(Settings()) | run.requested_settings).items()}
    schema = Schema.from_json(saved) if (saved := run.record.get("schema")) else Schema()
    is_default = tuple(run.record["settings"]["measures"]) == schema.edges.measures(BY_DEFAULT)
    if is_default:
        shown["measures"] = "default"
    listed = run.record["settings"].get("tune") or {}
    return shown | {name: f"tuned ({', '.join(map(_shown, values))})" for name, values in listed.items()}


def _what_was_scored(run: Run) -> tuple[str, ...]:
    """Return what runs must share to be compared. Some metrics depend on which class is positive."""
    record = run.record
    classes = record["task"]["classes"] if run.metric in ("ap", "precision", "recall", "f1") else None
    target_metrics = [facts["metric"] for facts in record["targets"].values()] if run.metric == SKILL else []
    return record["split"], record["fingerprint"], run.metric, str(classes), *target_metrics


def _results(runs: list[Run]) -> list[Result]:
    """Group runs by dataset and model. A setting that was left to follow the data is the same on every dataset."""
    settings = {id(run): _shown_settings(run) for run in runs}

    def is_axis(name: str) -> bool:
        varies = len({shown.get(name) for shown in settings.values()}) > 1
        return name in ("encoder", "readout") or (varies and name not in _NOT_THE_MODEL)

    axes = list(filter(is_axis, dict.fromkeys(["method", *option_names(Settings)])))
    results = []
    for name, namesakes in grouped(runs, lambda run: run.record["dataset"]).items():
        variants = grouped(namesakes, _what_was_scored)
        for number, ((split, *_), alike) in enumerate(variants.items(), 1):
            dataset = name if len(variants) == 1 else f"{name} #{number} ({split})"
            models = grouped(alike, lambda run: tuple(settings[id(run)].get(axis, "-") for axis in axes))
            for values, seeds in models.items():
                # The same run found twice is no second sample.
                copies = grouped(seeds, lambda run: (run.record["settings"]["seed"], tuple(run.scores)))
                distinct = [first for first, *_ in copies.values()]
                results.append(Result(dataset, dict(zip(axes, values, strict=True)), distinct))
    return results


def _competing(results: list[Result]) -> list[str]:
    """Return the axes along which models compete: all but method and encoder, unless a model then has no rival."""
    per_dataset = Counter(result.dataset for result in results)
    with_rivals = [result for result in results if per_dataset[result.dataset] > 1]
    shared: list[str] = []
    for axis in ("method", "encoder"):
        if axis in results[0].model:
            sizes = Counter((result.dataset, result.name([*shared, axis])) for result in with_rivals)
            if min(sizes.values(), default=0) > 1:
                shared.append(axis)
    return [axis for axis in results[0].model if axis not in shared]
