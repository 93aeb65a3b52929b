"""The parts of a run's page that are about one target."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from acgl.data.parsing.raw_table import counted
from acgl.reporting.drawing.sketch import sketch
from acgl.reporting.one_run import figures
from acgl.reporting.one_run.outcomes import Outcomes
from acgl.reporting.one_run.parts import Card, Illustration, Part, plain_table
from acgl.reporting.pages import as_image
from acgl.reporting.text_table import TextTable
from acgl.runs.display import number_text

_MOST_CLASSES_IN_A_TABLE = 10
_MOST_CLASSES_IN_A_MAP = 200
_CONFUSIONS_LISTED = 10
_USUAL_CONFIDENCE = 0.9


def predictions_part(outcomes: Outcomes, noun: str) -> Part:
    """Show the held-out predictions beside the labels. `noun` is what the graphs are, such as `molecule`."""
    if outcomes.table.is_empty():
        return Part("Predictions", [f"No test {noun} has a label for this target."])
    return _of_classes(outcomes, noun) if outcomes.classes else _of_quantity(outcomes, noun)


def _of_quantity(outcomes: Outcomes, noun: str) -> Part:
    exact = outcomes.table.filter(pl.col("bound").is_null())
    bounded = outcomes.table.filter(pl.col("bound").is_not_null())
    sentences = []
    if exact.height:
        half, most = np.quantile((exact["prediction"] - exact["label"]).abs(), (0.5, 0.9))
        sentences.append(
            f"Of {counted(exact.height, 'prediction')}, half are within {number_text(half)} {outcomes.unit}".rstrip()
            + f" of the measured value, and nine in ten within {number_text(most)}."
        )
    caption = f"Each point is a test {noun}." if exact.height <= figures.MOST_POINTS else "Darker cells hold more."
    caption += " On the dashed line, the prediction equals the measurement."
    if bounded.height:
        sign = pl.when(bound=">").then(1).otherwise(-1)
        agreeing = bounded.filter((pl.col("prediction") - pl.col("label")) * sign >= 0).height
        sentences.append(
            f"Some labels are only bounds, such as {bounded['bound'][0]}{bounded['label'][0]:g}. The prediction is on "
            f"the right side of {_share(agreeing, bounded.height, 'bound')}, which the scores count as no error."
        )
        caption += " A triangle stands at a bound, and points to where the true value lies."
        if bounded["bound"].value_counts()["count"].max() > figures.MOST_BOUNDS:  # type: ignore[operator]
            caption += " Only a random sample of the bounds is drawn."
    picture = Illustration(
        "Predicted against measured", caption, as_image(figures.predicted_against_measured(outcomes))
    )
    return Part("Predictions", sentences, pictures=[picture])


def _of_classes(outcomes: Outcomes, noun: str) -> Part:
    count = len(outcomes.names)
    right = int((outcomes.labels == outcomes.predictions).sum())
    summary = f"The predicted class is right for {_share(right, outcomes.table.height, 'prediction')}."
    if count == 2:
        (_, false_alarms), (missed, found) = outcomes.confusion(np.arange(2))
        if found + missed:
            summary += (
                f" The model found {_share(found, found + missed, noun)} of class “{outcomes.names[1]}”, with "
                f"{counted(false_alarms, 'false alarm')}."
            )
    pictures = _curves(outcomes)
    if count <= _MOST_CLASSES_IN_A_TABLE:
        return Part("Predictions", [summary], pictures=pictures, tables=[_confusion_table(outcomes)])
    places = outcomes.commonest(_MOST_CLASSES_IN_A_MAP)
    caption = "Each row shows what was predicted for one true class. Right answers lie on the diagonal."
    if len(places) < count:
        caption += f" These are the {len(places)} commonest of {count:,} classes."
    pictures.append(Illustration("Confusion matrix", caption, as_image(figures.confusion_map(outcomes, places))))
    return Part("Predictions", [summary], pictures=pictures, tables=_commonest_confusions(outcomes))


def _share(part: int, whole: int, noun: str) -> str:
    return f"{part:,} of {counted(whole, noun)} ({_percent(part / whole)})"


def _percent(share: float) -> str:
    """Round to whole percents, but never to none or all."""
    if 0 < share < 0.01 or 0.99 < share < 1:
        return "<1%" if share < 0.01 else ">99%"
    return f"{share:.0%}"


def _curves(outcomes: Outcomes) -> list[Illustration]:
    if not (places := figures.ranked_classes(outcomes)):
        return []
    roc = "What is found, and at what cost, as the cut-off is lowered. The top left is perfect; dashes are chance."
    precision = "How pure the top of the ranking is as more is picked. The top right is perfect"
    if len(outcomes.names) == 2:
        roc += " The dot is the model's own decision."
        precision += "; dashes are a random pick."
    else:
        which = "Each class" if len(places) == len(outcomes.names) else f"Each of the {len(places)} commonest classes"
        roc += f" {which} is set against all others."
        precision += "."
    return [
        Illustration("ROC curve", roc, as_image(figures.roc(outcomes))),
        Illustration("Precision and recall", precision, as_image(figures.precision_recall(outcomes))),
    ]


def _confusion_table(outcomes: Outcomes) -> TextTable:
    counts = outcomes.confusion(np.arange(len(outcomes.names)))
    rows = [
        [name, *(f"{count:,}" for count in row), _percent(row[place] / row.sum()) if row.sum() else "-"]
        for place, (name, row) in enumerate(zip(outcomes.names, counts, strict=True))
    ]
    header = ["true class", *(f"predicted {name}" for name in outcomes.names), "found"]
    table = plain_table(header, rows, caption="Confusion matrix. The right answers are in bold.")
    return replace(table, bold={(place, place + 1) for place in range(len(rows))})


def _commonest_confusions(outcomes: Outcomes) -> list[TextTable]:
    wrong = outcomes.table.filter(pl.col("label") != pl.col("prediction")).group_by("label", "prediction").len()
    commonest = wrong.sort("len", "label", "prediction", descending=[True, False, False]).head(_CONFUSIONS_LISTED)
    names = outcomes.names
    rows = [
        [names[label], names[prediction], f"{count:,}", _percent(count / outcomes.class_sizes[label])]
        for label, prediction, count in commonest.iter_rows()
    ]
    header = ["true class", "predicted", "times", "share of the true class"]
    return [plain_table(header, rows, 2, "The commonest confusions.")] if rows else []


def reliability_part(outcomes: Outcomes, reliability: pl.DataFrame) -> Part:
    """Show whether the stated probabilities and confidences held, given the target's rows of that table."""
    answer = "set of plausible classes" if outcomes.classes else "interval"
    levels = reliability.filter(curve="coverage").sort("stated")
    pictures = []
    if reliability.filter(pl.col("curve") != "coverage").height:
        subject = f"class “{outcomes.names[1]}”" if len(outcomes.names) == 2 else "the likeliest class"
        caption = (
            f"The probability given to {subject}, against how often that was the true class. On the dashed line, "
            "probabilities can be taken at face value. Larger dots hold more predictions, and those with fewer than "
            f"{figures.FEWEST_JOINED} are not joined."
        )
        pictures.append(Illustration("Calibration", caption, as_image(figures.calibration(reliability))))
    if levels.is_empty():
        summary = f"There are too few held-out labels to check how often the {answer} holds the true one."
    else:
        usual = min(levels.iter_rows(named=True), key=lambda level: abs(level["stated"] - _USUAL_CONFIDENCE))
        summary = (
            f"At a confidence of {usual['stated']:.0%}, the {answer} held the true label for {usual['observed']:.1%} "
            f"of {counted(usual['count'], 'prediction')}. Each was checked against the errors of the others. "
            "Expect the same only of new data that is like the data tested here."
        )
        caption = f"How often the {answer} held the true label. Below the dashed line, it promises too much."
        pictures.append(Illustration("Coverage", caption, as_image(figures.coverage(levels))))
    return Part("How far to trust a prediction", [summary], pictures=pictures)


def worst_part(outcomes: Outcomes, worst: pl.DataFrame, draw: Callable[[dict[str, Any]], str | None]) -> list[Part]:
    """Show the largest errors, given the target's rows of that table and a way to draw one."""
    cards = [
        Card(row["graph_id"], _about_error(outcomes, row) + _about_size(row), draw(row), row["smiles"])
        for row in worst.iter_rows(named=True)
    ]
    which = "The predictions furthest from their measured value"
    if outcomes.classes:
        which = "The wrong answers that gave the true class the lowest probability, before calibration"
    advice = f"{which}. Check their labels, and look for what they have in common."
    return [Part("The worst errors", [advice], cards=cards)] if cards else []


def _about_error(outcomes: Outcomes, row: dict[str, Any]) -> list[str]:
    if outcomes.classes:
        chance = f"the true class got {_percent(max(1 - row['error'], 1e-9))}"
        return [f"true class: {row['label']}", f"predicted: {row['prediction']}", chance]
    prediction = number_text(float(row["prediction"]))
    return [f"measured: {row['label']} {outcomes.unit}", f"predicted: {prediction} {outcomes.unit}"]


def _about_size(row: dict[str, Any]) -> list[str]:
    if row["smiles"]:
        return []
    return [counted(row["nodes"], "node") + (", too large to draw" if row["sources"] is None else "")]


def draw_graph(row: dict[str, Any]) -> str | None:
    """Draw a row of the table of worst errors, unless its graph is too large."""
    has_edges = row["sources"] is not None
    edges = np.array([row["sources"], row["destinations"]], np.int64).T if has_edges else None
    figure = sketch(row["smiles"], row["nodes"] if has_edges else 0, edges, row["node_labels"], bool(row["directed"]))
    return None if figure is None else as_image(figure)
