"""Runs gathered from folders, and arranged so that like is compared with like."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

from acgl.config.fields import option_names
from acgl.config.settings import LOWER_IS_BETTER, SKILL, Settings
from acgl.errors import AcglError, check_choice
from acgl.measures import DEFAULT_MEASURES
from acgl.runs.layout import CELLS, MANIFEST, RECORD
from acgl.runs.record import Run
from acgl.runtime.paths import PathLike

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

# These say what was scored and how, not which model it was.
_NOT_THE_MODEL = ("seed", "folds", "split", "task", "metric", "positive", "clusters", "threads")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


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
        return -1 if self.metric in LOWER_IS_BETTER else 1

    @property
    def baseline(self) -> float | None:
        """The score of a constant answer, over the seeds."""
        baselines = [run.record["baseline"] for run in self.runs if run.record["baseline"] is not None]
        return fmean(baselines) if baselines else None

    def scores(self, metric: str | None = None) -> list[float]:
        return [each for run in self.runs for each in run.record["metrics"][metric or self.metric] if each is not None]

    @cached_property
    def by_fold(self) -> dict[Hashable, float]:
        """Scores by seed and test graphs: equal keys make a pair."""
        return {
            (run.record["settings"]["seed"], tuple(fold["test"])): each
            for run in self.runs
            for fold, each in zip(run.folds(), run.scores, strict=True)
            if each is not None
        }

    def name(self, axes: Sequence[str]) -> str:
        plain = ("encoder", "readout", "method")
        return ", ".join(self.model[axis] if axis in plain else f"{axis} {self.model[axis]}" for axis in axes)


@dataclass(frozen=True, eq=False)
class Results:
    title: str
    results: list[Result]
    missing: list[dict[str, Any]]
    """A benchmark's cells that failed or have not finished."""
    compared: list[str]
    """The axes along which models compete. The others, with the dataset, define the blocks."""

    @property
    def axes(self) -> list[str]:
        return list(self.results[0].model) if self.results else []

    @property
    def shared(self) -> list[str]:
        return [axis for axis in self.axes if axis not in self.compared]

    @cached_property
    def blocks(self) -> dict[str, list[Result]]:
        return grouped(self.results, lambda result: ", ".join(filter(None, (result.dataset, result.name(self.shared)))))


def gather(folders: Sequence[PathLike], compare: Sequence[str] = ()) -> Results:
    """Read run folders, benchmark folders, and folders that hold either."""
    runs: list[Run] = []
    titles, missing = [], []
    for folder in (found for each in folders for found in _result_folders(Path(each).expanduser())):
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


def _result_folders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise AcglError(f"{folder} is not a folder. Name a run's or a benchmark's folder.")
    for candidates in ([folder], sorted(folder.glob("[!.]*"))):
        if found := [each for each in candidates if (each / RECORD).exists() or (each / MANIFEST).exists()]:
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
        return "nine" if value == list(DEFAULT_MEASURES) else "+".join(map(str, value)) or "none"
    return (
        "-"
        if value is None
        else f"{value:g}"
        if isinstance(value, float)
        else str(value).lower()
        if isinstance(value, bool)
        else str(value)
    )


def _what_was_scored(run: Run) -> tuple[str, ...]:
    """Return what runs must share to be compared. Of the metrics, only AP depends on which class is positive."""
    record = run.record
    classes = record["task"]["classes"] if run.metric == "ap" else None
    target_metrics = [facts["metric"] for facts in record["targets"].values()] if run.metric == SKILL else []
    return record["split"], record["fingerprint"], run.metric, str(classes), *target_metrics


def _results(runs: list[Run]) -> list[Result]:
    settings = {id(run): {name: _shown(value) for name, value in run.record["settings"].items()} for run in runs}
    axes = [
        name
        for name in ("method", *(name for name in option_names(Settings) if name != "method"))
        if name in ("encoder", "readout")
        or (name not in _NOT_THE_MODEL and len({each.get(name) for each in settings.values()}) > 1)
    ]
    results = []
    for name, namesakes in grouped(runs, lambda run: run.record["dataset"]).items():
        variants = grouped(namesakes, _what_was_scored)
        for number, ((split, *_), alike) in enumerate(variants.items(), 1):
            dataset = name if len(variants) == 1 else f"{name} #{number} ({split})"
            for values, seeds in grouped(
                alike, lambda run: tuple(settings[id(run)].get(axis, "-") for axis in axes)
            ).items():
                # The same run found twice is no second sample.
                distinct = grouped(seeds, lambda run: (run.record["settings"]["seed"], tuple(run.scores)))
                results.append(
                    Result(dataset, dict(zip(axes, values, strict=True)), [each[0] for each in distinct.values()])
                )
    return results


def _competing(results: list[Result]) -> list[str]:
    """Compare within each method and encoder, unless that would leave some model without a rival."""
    with_rivals = [
        result for own in grouped(results, lambda each: each.dataset).values() if len(own) > 1 for result in own
    ]
    shared: list[str] = []
    for axis in ("method", "encoder"):
        if axis in results[0].model:
            sizes = Counter((result.dataset, result.name([*shared, axis])) for result in with_rivals)
            if min(sizes.values(), default=0) > 1:
                shared.append(axis)
    return [axis for axis in results[0].model if axis not in shared]
