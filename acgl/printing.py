"""Results as the command line shows them."""

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acgl.data.runs import Run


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
            shown = {key: _text(each) for key, each in value.items()}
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


def show_facts(facts: dict[str, Any]) -> None:
    width = max(map(len, facts))
    for name, value in facts.items():
        one_per_line = isinstance(value, list) and value and isinstance(value[0], dict | str)
        for place, each in enumerate(value if one_per_line else [value]):
            print(f"{'' if place else name:{width}}  {_text(each)}")


def show_run(run: "Run") -> None:
    import numpy as np

    record = run.record
    if run.mean is None and record["kind"] == "cluster":
        headline = "no classes to score the clusters against"
    else:
        spread = f" ± {_text(run.std)}" if len(run.scores) > 1 else ""
        trivial = "mean" if record.get("task") and record["task"]["classes"] is None else "majority-class"
        headline = f"{run.metric} {_text(run.mean)}{spread}  ({trivial} baseline {_text(record['baseline'])})"
    others = {
        name: float(np.mean(defined))
        for name, scores in record["metrics"].items()
        if name != run.metric and (defined := [each for each in scores if each is not None])
    }
    details = (
        {"split": record["split"], "scores": run.scores}
        if record["kind"] == "train"
        else {"cluster sizes": record["cluster_sizes"]}
    )
    if "members" in record:
        details["models"] = {name: own["mean"] for name, own in record["members"].items()}
    show_facts({record["dataset"]: headline, **details, "also": others, "saved in": str(run.path)})
