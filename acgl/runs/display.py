"""A run's score in plain words, for its repr, a notebook and its page."""

from collections.abc import Sequence
from html import escape
from statistics import fmean, pstdev
from typing import TYPE_CHECKING, Any, NamedTuple

from acgl.config.settings import LOWER_IS_BETTER, SKILL

if TYPE_CHECKING:
    from acgl.runs.record import Run

FEWEST_SCORES = 3
"""A deviation, an interval or a rank needs this many scores. From fewer, it would only look like evidence."""
_MOST_TARGETS_IN_A_NOTEBOOK = 12


class MetricWords(NamedTuple):
    """What a metric is called, and what it tells a reader who has not met it."""

    title: str
    meaning: str


METRIC_WORDS = {
    "accuracy": MetricWords("Accuracy", "the share of the answers that are right"),
    "balanced_accuracy": MetricWords("Balanced accuracy", "the share of right answers, with each class counted alike"),
    "roc_auc": MetricWords("ROC-AUC", "how often a member of a class is ranked above a non-member"),
    "ap": MetricWords("Average precision", "the share of true hits at the top of the ranking, over all cut-offs"),
    "precision": MetricWords("Precision", "the share of those given a class that really have it"),
    "recall": MetricWords("Recall", "the share of a class that is found"),
    "f1": MetricWords("F1", "precision and recall in one number"),
    "mcc": MetricWords("MCC", "the correlation of the predicted and the true classes"),
    "rmse": MetricWords("RMSE", "the typical error in the labels' units, with large errors counted more"),
    "mae": MetricWords("MAE", "the average error in the labels' units"),
    "r2": MetricWords("R²", "the share of the labels' variance that is explained"),
    "spearman": MetricWords("Spearman's ρ", "the correlation of the predicted and the measured ranks"),
    "kendall": MetricWords("Kendall's τ", "the share of pairs in the right order, less the share in the wrong one"),
    SKILL: MetricWords("Skill", "R² for a quantity, and twice the ROC-AUC less 1 for classes"),
    "nmi": MetricWords("NMI", "how much the clusters tell of the classes, from 0 to 1"),
    "ari": MetricWords("ARI", "how well clusters and classes agree on pairs; 0 is chance"),
}


def number_text(value: float | None) -> str:
    """Round a number for reading: three decimals near 1, and otherwise four significant digits."""
    if value is None:
        return "-"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.3f}" if 0.01 <= abs(value) < 10 or not value else f"{value:#.4g}"


def deviation(scores: Sequence[float | None]) -> float | None:
    """Return the standard deviation of the defined scores, or None if they are too few."""
    defined = [score for score in scores if score is not None]
    return pstdev(defined) if len(defined) >= FEWEST_SCORES else None


def score_text(scores: Sequence[float | None]) -> str:
    """Return the mean of the defined scores, with their deviation if there are enough."""
    defined = [score for score in scores if score is not None]
    if not defined:
        return "-"
    spread = deviation(scores)
    mean = number_text(fmean(defined))
    if spread is None:
        return mean
    decimals = len(mean.partition(".")[2])
    return f"{mean} ± {spread:.1e}" if "e" in mean else f"{mean} ± {spread:,.{decimals}f}"


def direction(metric: str) -> str:
    """Say which way a metric is better."""
    return f"{'lower' if metric in LOWER_IS_BETTER else 'higher'} is better"


def target_rows(run: "Run") -> list[list[str]]:
    """Return each target's name, metric, score and baseline. Runs before format 3 have no baselines."""
    rows = []
    for target, scores in run.record.get("target_scores", {}).items():
        facts: dict[str, Any] = run.record.get("targets", {}).get(target, {})
        metric = METRIC_WORDS[facts.get("metric", run.metric)].title
        rows.append([target, metric, score_text(scores), number_text(facts.get("baseline"))])
    return rows


def headline(run: "Run") -> str:
    """Return a run's score beside its baseline, or else why it has none."""
    if run.mean is None and run.record["kind"] == "train":
        return "No score, since no graphs were held out to test the model"
    if run.mean is None:
        return f"{len(run.record.get('cluster_sizes', ()))} clusters, with no classes to score them against"
    return f"{METRIC_WORDS[run.metric].title} {score_text(run.scores)}, baseline {number_text(run.record['baseline'])}"


def run_html(run: "Run") -> str:
    """Return what a notebook shows for a run. It takes its colours from the notebook's theme."""
    record = run.record
    targets = target_rows(run)
    details = [f"{record['graphs']:,} graphs"]
    is_scored = record["kind"] == "train" and run.mean is not None
    if is_scored:
        details += [record["split"], direction(run.metric)]
    if is_scored and len(targets) > 1:
        details.append(f"mean over {len(targets):,} targets")
    parts = [
        f"<div>{escape(record['dataset'])}{escape(f': {targets[0][0]}') if len(targets) == 1 else ''}</div>",
        f'<div style="font-size:1.3em;font-weight:600">{escape(headline(run))}</div>',
        f'<div style="opacity:.7">{escape(" · ".join(details))}</div>',
    ]
    if is_scored and len(targets) > 1:
        shown = targets[:_MOST_TARGETS_IN_A_NOTEBOOK]
        rows = [_row("th", ["target", "metric", "score", "baseline"]), *(_row("td", cells) for cells in shown)]
        if len(targets) > len(shown):
            rows.append(_row("td", [f"and {len(targets) - len(shown):,} more", "", "", ""]))
        parts.append(f'<table style="margin:.4em 0">{"".join(rows)}</table>')
    parts.append(f'<div style="opacity:.7">Saved in {escape(str(run.path))}</div>')
    # Without these classes, a notebook would typeset a name between dollar signs as maths.
    style = "border-left:3px solid #4c86b8;padding:.2em .8em;line-height:1.5"
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(parts)}</div>'


def _row(tag: str, cells: list[str]) -> str:
    style = "text-align:left;padding:.1em 1.2em .1em 0"
    return "<tr>" + "".join(f'<{tag} style="{style}">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"
