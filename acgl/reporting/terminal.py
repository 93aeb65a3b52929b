"""Results as the command line shows them."""

import json
from collections import Counter
from collections.abc import Mapping
from math import nan
from statistics import fmean
from typing import TYPE_CHECKING, Any

from acgl.config.settings import SKILL

if TYPE_CHECKING:
    from acgl.reporting.explanation import Explanation
    from acgl.runs.record import Run

_MOST_TARGETS_SHOWN = 30
_MOST_NODES_SHOWN = 10
_TRIVIAL_ANSWERS = {"rmse": "mean", "r2": "mean", "mae": "median"} | dict.fromkeys(
    ("accuracy", "balanced_accuracy", "roc_auc", "ap"), "majority-class"
)


def _text(value: Any) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.4f}" if 0.001 <= abs(value) < 10 or not value else f"{value:,.6g}"
        case list() | tuple():
            return ", ".join(map(_text, value)) or "none"
        case dict():
            shown = {key: _text(entry) for key, entry in value.items()}
            parts = (
                f"{key} ({text})" if isinstance(value[key], dict) else f"{key}: {text}"
                for key, text in shown.items()
                if text != "none"
            )
            return "; ".join(parts) or "none"
    return str(value)


def show_rows(rows: list[dict[str, Any]], as_json: bool = False, empty: str = "") -> None:
    """Print aligned columns. No cell is ever cut short, whatever the terminal's width."""
    if as_json:
        for row in rows:
            print(json.dumps(row, default=str))
        return
    lines = [list(rows[0]), *([_text(value) for value in row.values()] for row in rows)] if rows else [[empty]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def show_facts(*parts: dict[str, Any]) -> None:
    """Print a name and its value on each line. Names may repeat from part to part."""
    facts = [fact for part in parts for fact in part.items()]
    width = max(len(name) for name, _ in facts)
    for name, value in facts:
        one_per_line = isinstance(value, list) and value and isinstance(value[0], dict | str)
        for place, entry in enumerate(value if one_per_line else [value]):
            print(f"{'' if place else name:{width}}  {_text(entry)}")


def show_explanation(explanation: "Explanation") -> None:
    """Print the measures' importance and, with named nodes, the nodes that matter most."""
    show_rows(explanation.importance.to_dicts())
    if (cohort := explanation.cohort) is not None:
        shown = cohort.head(_MOST_NODES_SHOWN)
        print(f"\nThe first {shown.height} of {cohort.height:,} nodes, over {explanation.cohort_size:,} graphs:")
        show_rows(shown.to_dicts())


def _scored(facts: Mapping[str, Any], folds: int) -> str:
    """Put the score of a run, or of one of its targets, beside its baseline."""
    spread = f" ± {_text(facts['std'])}" if folds > 1 else ""
    trivial = _TRIVIAL_ANSWERS.get(facts["metric"], "constant-answer")
    return f"{facts['metric']} {_text(facts['mean'])}{spread}  ({trivial} baseline {_text(facts['baseline'])})"


def _positive(facts: Mapping[str, Any]) -> str:
    """Name a target's positive class, and the probability above which it is predicted if a class is rare."""
    threshold = f", if its raw probability is over {fmean(facts['threshold']):.2f}" if "threshold" in facts else ""
    return f"{facts['positive']}{threshold}"


def _about_choices(record: Mapping[str, Any]) -> dict[str, Any]:
    """Say what tuning chose and how often, and what the permutations showed."""
    details: dict[str, Any] = {}
    if tuned := record.get("tuned"):
        counts = Counter(", ".join(f"{name} {value}" for name, value in chosen.items()) for chosen in tuned)
        details["tuned"] = [f"{choice} (in {count} of {len(tuned)} folds)" for choice, count in counts.most_common()]
    if test := record.get("permutations"):
        null = [score for score in test["scores"] if score is not None] or [nan]
        spread = f"{_text(min(null))} to {_text(max(null))}, mean {_text(fmean(null))}"
        details["p-value"] = f"{_text(test['p_value'])}  ({len(test['scores']):,} shuffles of the labels: {spread})"
    return details


def _about_targets(targets: dict[str, dict[str, Any]], metric: str, folds: int) -> dict[str, Any]:
    """Say which class is positive and, with several targets, what the headline averages and how each scored."""
    if len(targets) == 1:
        (facts,) = targets.values()
        return {} if facts["positive"] is None else {"positive": _positive(facts)}
    averaged = "R² for a quantity and 2 · ROC-AUC - 1 for classes" if metric == SKILL else metric
    width = max(map(len, targets))
    lines = [
        f"{name:{width}}  {_scored(facts, folds)}"
        + ("" if facts["positive"] is None else f"  positive: {_positive(facts)}")
        for name, facts in targets.items()
    ]
    if len(lines) > _MOST_TARGETS_SHOWN:
        lines = ["--json gives each one's score"]
    return {"averaged": f"over {len(targets)} targets: {averaged}", "targets": lines}


def show_run(run: "Run") -> None:
    """Print a run's score beside its baseline, then its details and where it is saved."""
    record = run.record
    headline = _scored(record, len(run.scores))
    if record["kind"] == "train":
        details = _about_targets(record["targets"], run.metric, len(run.scores))
        details |= {"split": record["split"], "scores": run.scores} | _about_choices(record)
    else:
        details = {"cluster sizes": record["cluster_sizes"]}
        if run.mean is None:
            headline = "no classes to score the clusters against"
    if "members" in record:
        details["models"] = {name: member["mean"] for name, member in record["members"].items()}
    others = {
        name: fmean(defined)
        for name, scores in record["metrics"].items()
        if name != run.metric and (defined := [score for score in scores if score is not None])
    }
    show_facts({record["dataset"]: headline}, details, {"also": others, "saved in": str(run.path)})


def show_evaluation(scores: dict[str, Any]) -> None:
    """Print what `evaluate` found."""
    seen = "an unknown number" if scores["in_training"] is None else _text(scores["in_training"])
    details = {"graphs": f"{scores['graphs']:,}, of which {seen} were in training"}
    if scores["coverage"] is not None:
        details["coverage"] = f"{scores['coverage']:.1%} of the labels, at a confidence of {scores['confidence']:.1%}"
    others = {name: score for name, score in scores["metrics"].items() if name != scores["metric"]}
    targets = _about_targets(scores["targets"], scores["metric"], 1)
    show_facts({scores["dataset"]: _scored(scores, 1)}, targets, details, {"also": others})
