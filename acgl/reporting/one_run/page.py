"""The page of one run: how good its model is, and where it fails, for a reader who did not train it."""

from typing import Any

import polars as pl

from acgl.reporting.one_run import by_target, overview
from acgl.reporting.one_run.outcomes import Outcomes
from acgl.reporting.one_run.parts import Part
from acgl.reporting.pages import page, plot_style
from acgl.runs.display import METRIC_WORDS, headline, number_text, score_text, target_rows
from acgl.runs.record import Run
from acgl.runtime.console import progress

_MOST_TARGETS_DRAWN = 12
_WORST_OF_EACH_TARGET = 4
"""With several targets. One target has all that the run keeps."""


def run_page(run: Run) -> bytes:
    """Return the run's page, as one HTML file that needs no other."""
    record = run.record
    with plot_style():
        parts = [Part("", [f"{headline(run)}."]) if run.mean is None else overview.result_part(run)]
        parts.append(overview.method_part(run))
        if record["kind"] == "cluster":
            parts.append(overview.clusters_part(run))
        elif run.mean is None:
            parts[0].paragraphs.append("To score it on other labelled graphs, use acgl evaluate.")
        else:
            parts += [*overview.permutations_part(run), *overview.targets_part(run), *_about_targets(run)]
            parts += overview.tuned_part(run)
        parts.append(overview.details_part(run))
    scores = {METRIC_WORDS[run.metric].title: score_text(run.scores), "Baseline": number_text(record["baseline"])}
    origin = " on ".join(filter(None, (f"Trained with acgl {record['versions']['acgl']}", record.get("date", "")[:10])))
    return page("run.html", title=_title(run), origin=origin, scores={} if run.mean is None else scores, parts=parts)


def _title(run: Run) -> str:
    if run.record["kind"] == "cluster":
        return f"{run.record['dataset']}: clusters"
    targets = run.record["task"]["targets"]
    return f"{run.record['dataset']}: predicting {targets[0] if len(targets) == 1 else f'{len(targets):,} targets'}"


def _about_targets(run: Run) -> list[Part]:
    """Return the parts on the only target, or else a folded part for each of the first targets."""
    count = len(run.record["task"]["targets"])
    is_old = run.record["format_version"] < 3
    predictions = run.table("predictions")
    images: dict[Any, str | None] = {}

    def draw(row: dict[str, Any]) -> str | None:
        if row["graph_id"] not in images:
            images[row["graph_id"]] = by_target.draw_graph(row)
        return images[row["graph_id"]]

    def about(place: int) -> list[Part]:
        outcomes = Outcomes.of(run, predictions, place)
        parts = [by_target.predictions_part(outcomes, overview.noun_for(run))]
        if is_old or outcomes.table.is_empty():
            return parts
        is_own = pl.col("target") == outcomes.target
        worst = run.table("worst").filter(is_own)
        parts.append(by_target.reliability_part(outcomes, run.table("reliability").filter(is_own)))
        return parts + by_target.worst_part(outcomes, worst if count == 1 else worst.head(_WORST_OF_EACH_TARGET), draw)

    lacking = Part(
        "What this run lacks",
        ["It is from an earlier release, with no calibration, coverage or worst errors. Train again to get them."],
    )
    if count == 1:
        return about(0) + [lacking] * is_old
    folded = []
    rows = target_rows(run)[:_MOST_TARGETS_DRAWN]
    with progress("Drawing", len(rows), "targets") as advance:
        for place, (target, metric, score, _) in enumerate(rows):
            folded.append(
                Part(f"{target} · {metric} {score}", inner=about(place), is_folded=True, starts_open=not place)
            )
            advance(1)
    hint = "Open a target for its plots."
    if count > len(rows):
        hint += f" These are the first {len(rows)} of {count:,}; the run's predictions.parquet has them all."
    return [Part("Target by target", [hint], inner=folded)] + [lacking] * is_old
