"""The tables of a report."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from acgl.config.settings import METRICS, SKILL, Settings
from acgl.reporting.comparison.results import Result, Results, average, grouped
from acgl.reporting.comparison.statistics import average_ranks, critical_difference, paired_interval
from acgl.reporting.text_table import TextTable
from acgl.runs.display import FEWEST_SCORES, deviation


def sections(results: Results) -> list[TextTable]:
    """Return the report's tables, leaving out those that would be empty."""
    clustered = [result for result in results.results if result.runs[0].record["kind"] == "cluster"]
    scores = _scores(results, results.results, None)
    differences = _differences(results)
    ranks = _ranks(results)
    tables = [
        replace(scores, caption=scores.caption + _left_out(results, differences, ranks)),
        *(_scores(results, clustered, metric) for metric in ("nmi", "ari")),
        _targets(results),
        differences,
        ranks,
        _times(results),
        _missing(results),
    ]
    return [table for table in tables if table.rows]


def _left_out(results: Results, differences: TextTable, ranks: TextTable) -> str:
    """Return a sentence on the statistics that too few scores support, if there are any."""
    lacking = []
    if any(deviation(result.scores()) is None for result in results.results):
        lacking.append(f"deviations of fewer than {FEWEST_SCORES} scores")
    if differences.rows and differences.data["pairs"].is_between(1, FEWEST_SCORES - 1).any():
        lacking.append(f"intervals from fewer than {FEWEST_SCORES} pairs of scores")
    if differences.rows and not ranks.rows:
        lacking.append(f"ranks over fewer than {FEWEST_SCORES} blocks")
    return f" Left out, since they would say little: {'; '.join(lacking)}." if lacking else ""


def unit(metric: str) -> int:
    """Return the factor by which a metric is shown: 100 for shares, which are in percent, and otherwise 1."""
    return 1 if metric in (*METRICS["regression"], SKILL) else 100


def _number(value: float | None, metric: str, sign: str = "") -> str:
    if value is None:
        return "-"
    return f"{value * 100:{sign}.1f}" if unit(metric) == 100 else f"{value:{sign}#.4g}"


def _by_dataset(
    results: Results, shown: list[Result], cell: Callable[[Result], str], heading: Callable[[Result], str]
) -> tuple[list[str], list[list[str]], dict[Result, tuple[int, int]]]:
    """Return a header, a row per model with a column per dataset, and where each result stands."""
    datasets = grouped(shown, lambda result: result.dataset)
    models = grouped(shown, lambda result: tuple(result.model.values()))
    blocks = grouped(models, lambda model: models[model][0].name(results.shared))
    rows = []
    places = {}
    for model in (model for block in blocks.values() for model in block):
        rows.append([*model, *["-"] * len(datasets)])
        for result in models[model]:
            places[result] = len(rows) - 1, len(model) + list(datasets).index(result.dataset)
            rows[-1][places[result][1]] = cell(result)
    return [*results.axes, *(heading(group[0]) for group in datasets.values())], rows, places


def _scores(results: Results, shown: list[Result], metric: str | None) -> TextTable:
    def cell(result: Result) -> str:
        scores = result.scores(metric)
        name = metric or result.metric
        spread = deviation(scores)
        return _number(float(np.mean(scores)), name) + ("" if spread is None else f" ± {_number(spread, name)}")

    header, rows, places = _by_dataset(
        results, shown, cell, lambda result: f"{result.dataset} ({metric or result.metric})"
    )
    bold = set()
    for block in results.blocks.values():
        rivals = [result for result in block if result in places]
        merits = {result: round(result.sign * float(np.mean(result.scores(metric))), 12) for result in rivals}
        bold |= {places[result] for result in rivals if len(rivals) > 1 and merits[result] == max(merits.values())}
    has_deviations = any(deviation(result.scores(metric)) is not None for result in shown)
    caption = f"Mean{' ± standard deviation' * has_deviations} over test folds and seeds; shares in percent."
    if bold:
        caption += " Bold marks the best mean among the models compared, which need not be better by more than noise."
    if metric is None:
        datasets = grouped(shown, lambda result: result.dataset).values()
        baselines = [_number(average(result.baseline for result in group), group[0].metric) for group in datasets]
        rows.append(["baseline", *[""] * (len(results.axes) - 1), *baselines])
        caption += " The baseline gives every test graph the same answer, such as the majority class or the mean."
    if any(len(result.runs[0].record.get("target_scores", ())) > 1 for result in shown):
        caption += " With several targets, a score is the mean over them."
    if any(result.metric == SKILL for result in shown):
        caption += " Skill is R² for a quantity, and twice the ROC-AUC less 1 for classes."
    data = [
        {"dataset": result.dataset, **result.model, "metric": metric or result.metric}
        | {"mean": np.mean(scores), "std": deviation(scores), "seeds": len(result.runs), "scores": len(scores)}
        | _seconds(result)
        | {"baseline": None if metric else result.baseline}
        for result in shown
        for scores in [result.scores(metric)]
    ]
    name = metric or "scores"
    title = metric.upper() if metric else "Scores"
    figures = pl.DataFrame(data, schema_overrides={"std": pl.Float64}, infer_schema_length=None)
    return TextTable(name, title, caption, header, rows, len(results.axes), bold, figures)


def _target_figures(result: Result) -> Iterator[dict[str, Any]]:
    """Yield the figures of each of a result's targets, if it has several. Runs before format 3 have no baselines."""
    records = [run.record for run in result.runs]
    targets = records[0].get("target_scores", {})
    for target in targets if len(targets) > 1 else ():
        scores = [score for record in records for score in record["target_scores"].get(target, ()) if score is not None]
        facts = [record["targets"][target] for record in records if target in record.get("targets", ())]
        yield {
            "dataset": result.dataset,
            "target": target,
            **result.model,
            "metric": facts[0]["metric"] if facts else result.metric,
            "mean": average(scores),
            "std": deviation(scores),
            "baseline": average(fact["baseline"] for fact in facts),
        }


def _targets(results: Results) -> TextTable:
    data = [figures for result in results.results for figures in _target_figures(result)]
    labels = ["dataset", "target", *results.axes, "metric"]
    numbers = ["mean", "std", "baseline"] if any(row["std"] is not None for row in data) else ["mean", "baseline"]
    rows = [[row[name] for name in labels] + [_number(row[name], row["metric"]) for name in numbers] for row in data]
    caption = "Each target's own score over test folds and seeds; shares in percent."
    figures = pl.DataFrame(data, infer_schema_length=None)
    return TextTable("targets", "Scores by target", caption, labels + numbers, rows, len(labels), data=figures)


def _reference(block: list[Result]) -> Result:
    """Return the model that a block's others are compared with: the nearest to the defaults, ACRead if possible."""
    defaults = {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(Settings()).items()}

    def distance(result: Result) -> tuple[bool, int]:
        settings = result.runs[0].requested_settings | {"measures": [result.model.get("measures")]}
        return settings["readout"] != "acread", sum(settings.get(name) != defaults[name] for name in result.model)

    return min(block, key=distance)


def _compare(result: Result, reference: Result) -> dict[str, Any]:
    """Return the mean difference of two models on the same folds, with its interval and a verdict."""
    folds = [fold for fold in result.by_fold if fold in reference.by_fold]
    differences = [result.by_fold[fold] - reference.by_fold[fold] for fold in folds]
    record = reference.runs[0].record
    # With a single split, only the seed varies between pairs, and seeds are independent.
    overlap = sum(record["test_sizes"]) / sum(record["train_sizes"]) if len(record["test_sizes"]) > 1 else 0
    low, high = paired_interval(differences, overlap) or (None, None)
    if low is None or high is None:
        verdict = "too few pairs to tell" if folds else "not on the same folds"
    elif low <= 0 <= high:
        verdict = "within noise"
    else:
        verdict = "better" if low * result.sign > 0 else "worse"
    return {"difference": average(differences), "low": low, "high": high, "pairs": len(folds), "verdict": verdict}


def _differences(results: Results) -> TextTable:
    rows = []
    data = []
    for name, block in results.blocks.items():
        reference = _reference(block)
        axes = [axis for axis in results.compared if len({result.model[axis] for result in block}) > 1]
        for result in (rival for rival in block if rival is not reference):
            names = {"block": name, "model": result.name(axes), "reference": reference.name(axes)}
            found = _compare(result, reference)
            mean, low, high = (_number(found[key], result.metric, "+") for key in ("difference", "low", "high"))
            interval = "-" if found["low"] is None else f"{low} to {high}"
            rows.append([*names.values(), mean, interval, str(found["pairs"]), found["verdict"]])
            data.append(names | found)
    counts = Counter(row[-1] for row in rows)
    verdicts = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
    caption = f"Each model minus its reference on the same folds and seeds ({verdicts})."
    header = ["block", "model", "reference", "difference", "95% interval", "pairs", "verdict"]
    if any(found["low"] is not None for found in data):
        caption += (
            " The 95% intervals are widened for the overlap of the folds' training graphs (Nadeau and Bengio, 2003); "
            "on a single split they cover only the noise of the seed. They are not corrected for their number, so "
            "about one in twenty excludes zero by chance."
        )
    else:
        column = header.index("95% interval")
        for cells in (header, *rows):
            del cells[column]
    bold = {(number, len(row) - 1) for number, row in enumerate(rows) if row[-1] in ("better", "worse")}
    figures = pl.DataFrame(data, infer_schema_length=None)
    return TextTable("differences", "Paired differences", caption, header, rows, 3, bold, figures)


def _ranks(results: Results) -> TextTable:
    blocks = [{result.name(results.compared): result for result in block} for block in results.blocks.values()]
    fullest = max(blocks, key=len)
    models = list(fullest)
    complete = [[block[model] for model in models] for block in blocks if block.keys() >= set(models)]
    if len(models) < 2 or len(complete) < FEWEST_SCORES:
        return TextTable("ranks", "Average ranks", "", [], [], labels=1)
    merits = np.array([[result.sign * np.mean(result.scores()) for result in block] for block in complete])
    ranks = average_ranks(merits)
    data = pl.DataFrame({"model": models, "rank": ranks}).sort("rank", maintain_order=True)
    header = ["model", "average rank"]
    rows = [[model, f"{rank:.2f}"] for model, rank in data.iter_rows()]
    caption = f"Over the {len(complete)} of {len(blocks)} blocks that have all of these models; 1 is the best. "
    gap = critical_difference(*merits.shape)
    # No two ranks can lie further apart than the first and the last place.
    if len({block[0].dataset for block in complete}) < FEWEST_SCORES or gap >= len(models) - 1:
        caption += "There are too few datasets to test whether the ranks differ by more than noise."
    else:
        caption += (
            f"Ranks less than {gap:.2f} apart are within noise (Nemenyi's test at 95%, which takes blocks as "
            "independent)."
        )
        data = data.with_columns(within_noise_of_best=pl.col("rank") - ranks.min() <= gap)
        header.append("within noise of the best")
        for cells, is_close in zip(rows, data["within_noise_of_best"], strict=True):
            cells.append("yes" if is_close else "no")
    return TextTable("ranks", "Average ranks", caption, header, rows, labels=1, data=data)


def _seconds(result: Result) -> dict[str, float]:
    return {
        "run_seconds": float(np.mean([sum(run.record["seconds"]) for run in result.runs])),
        "epoch_seconds": float(np.median([run.record["epoch_seconds"] or 0 for run in result.runs])),
    }


def _times(results: Results) -> TextTable:
    def cell(result: Result) -> str:
        return "{run_seconds:.1f} ({epoch_seconds:.3f})".format(**_seconds(result))

    header, rows, _ = _by_dataset(results, results.results, cell, lambda result: result.dataset)
    devices = " and ".join(sorted({run.record["device"] for result in results.results for run in result.runs}))
    caption = (
        f"Seconds on {devices} for all folds of one run, added up, and in brackets for one training pass. "
        "These are wall times, so they include any wait for a busy machine."
    )
    data = pl.DataFrame([{"dataset": result.dataset, **result.model, **_seconds(result)} for result in results.results])
    return TextTable("times", "Time per run", caption, header, rows, len(results.axes), data=data)


def _missing(results: Results) -> TextTable:
    header = ["dataset", "encoder", "readout", "seed", "settings", "why"]
    rows = []
    for cell in results.missing:
        varied = ", ".join(f"{name} {value}" for name, value in cell["varied"].items())
        rows.append([*(str(cell[key]) for key in header[:4]), varied, cell["error"] or "not finished"])
    caption = "Running the benchmark again tries these."
    data = pl.DataFrame(rows, dict.fromkeys(header, pl.String), orient="row")
    return TextTable("missing", "Cells without a result", caption, header, rows, len(header), data=data)
