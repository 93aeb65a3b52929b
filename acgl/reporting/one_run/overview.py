"""The parts of a run's page that are about the whole run."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import polars as pl

from acgl.config.settings import LOWER_IS_BETTER, SKILL, TREES
from acgl.data.parsing.raw_table import counted
from acgl.reporting.one_run import figures
from acgl.reporting.one_run.parts import Illustration, Part, plain_table
from acgl.reporting.pages import as_image
from acgl.reporting.text_table import TextTable
from acgl.runs.display import METRIC_WORDS, direction, number_text, score_text, target_rows
from acgl.runs.record import Run

_MOST_TARGETS_IN_VIEW = 30
# What a split can and cannot show, by a pattern for its description in the run's record.
_SPLITS = {
    r"\d+ (random|stratified) folds": (
        "The {noun}s were dealt out at random, and each was predicted by a model that had not seen it. This shows what "
        "to expect of {noun}s much like these. Expect less on different ones."
    ),
    r"scaffold split|\d+ scaffold folds": (
        "The molecules of each scaffold were kept on one side of the split. This shows what to expect of new series."
    ),
    r"\d+ group folds": "Each group was held out whole. This shows what to expect of a new group.",
    r"\d+ folds? in order of time": "Each model learned from the past and was tested on the period that followed.",
}


def noun_for(run: Run) -> str:
    """Return what the page calls one of the run's graphs."""
    return "molecule" if "rdkit" in run.record else "graph"


def result_part(run: Run) -> Part:
    """Say what the headline score means, and list the other scores."""
    record = run.record
    words = METRIC_WORDS[run.metric]
    folds = [score for score in run.scores if score is not None]
    if record["kind"] == "cluster":
        sentences = [
            "The labels played no part in the clustering. Accuracy is the share of the graphs whose cluster matches "
            "their class, under the best pairing of the two. The baseline puts all graphs in one cluster."
        ]
    else:
        sentences = [
            f"{words.title}: {words.meaning}; {direction(run.metric)}.",
            f"The baseline gives every {noun_for(run)} the same answer, which takes no model.",
            _about_spread(folds),
        ]
    if not _beats(run.metric, run.mean, record["baseline"]):
        sentences.insert(0, "This model does no better than the baseline.")
    if (targets := len(record.get("target_scores", ()))) > 1:
        which = "the targets that they apply to" if run.metric == SKILL else f"the {targets:,} targets"
        sentences.append(f"Scores are means over {which}.")
    rows = [
        [METRIC_WORDS[name].title, score_text(scores).replace(" ", "\N{NO-BREAK SPACE}"), METRIC_WORDS[name].meaning]
        for name, scores in record["metrics"].items()
        if name != run.metric and any(score is not None for score in scores)
    ]
    others = plain_table(["other scores", "", "what they measure"], rows, labels=3)
    return Part("", [" ".join(sentences)], tables=[others] if rows else [])


def _about_spread(scores: list[float]) -> str:
    if len(scores) == 1:
        return "There is one test set, so nothing shows how much the score would differ on another."
    if "±" not in score_text(scores):
        return f"The folds scored {' and '.join(map(number_text, scores))}, too few to give a deviation."
    span = f"{number_text(min(scores))} to {number_text(max(scores))}"
    return f"After ± stands the standard deviation of the {len(scores):,} folds, which range from {span}."


def _beats(metric: str, score: float | None, baseline: float | None) -> bool:
    if score is None or baseline is None:
        return score is not None
    return score < baseline if metric in LOWER_IS_BETTER else score > baseline


def _span(values: Sequence[float], form: str = ",") -> str:
    low, high = format(min(values), form), format(max(values), form)
    return low if low == high else f"{low} to {high}"


def method_part(run: Run) -> Part:
    """Say what the data was, how it was split and which model was trained."""
    record = run.record
    noun = noun_for(run)
    facts = {"Data": f"{counted(record['graphs'], noun)}."}
    if record["rejected"]:
        facts["Data"] += f" Left out: {counted(record['rejected'], 'row')} that could not be read."
    if (copies := record.get("copies")) and copies["conflicting"]:
        facts["Data"] += f" The labels disagree for {counted(copies['conflicting'], 'repeated molecule')}."
    if record["kind"] == "cluster":
        facts["Model"] = f"{_model(run)}, trained by {record['settings']['method']} without labels; then k-means."
        return Part("How it was made", facts=facts)
    if run.mean is None:
        return Part("How it was made", facts=facts | {"Model": f"{_model(run)}."})

    split = record["split"]
    meaning = next((words for pattern, words in _SPLITS.items() if re.fullmatch(pattern, split)), "")
    facts["Split"] = f"{split[0].upper()}{split[1:]}. {meaning.format(noun=noun)}"
    sizes = f"{_span(record['train_sizes'])} {noun}s to learn from and {_span(record['test_sizes'])} to test on"
    facts["Sizes"] = f"{sizes}{', in each fold' if len(run.scores) > 1 else ''}."
    if record["twins"] is not None:
        tested = f"of {sum(record['test_sizes']):,} test {noun}s had an identical one in training."
        facts["Repeats"] = f"{record['twins']:,} {tested}" if record["twins"] else f"None {tested}"
    facts["Model"] = f"{_model(run)}."
    if run.is_refitted:
        facts["Model"] += f" New predictions come from one more model, trained on all {noun}s."
    if thresholds := [value for about in record.get("targets", {}).values() for value in about.get("threshold", ())]:
        facts["Threshold"] = (
            f"The positive class is predicted where its probability before calibration exceeds a threshold, which "
            f"was chosen without the test {noun}s: {_span(thresholds, '.2g')}."
        )
    return Part("How it was tested", facts=facts)


def _settings(run: Run) -> dict[str, Any]:
    """Return the settings, where a tuned one names all the values that it could take."""
    settings = dict(run.record["settings"])
    listed = settings.pop("tune", None) or {}
    return settings | {name: " or ".join(map(_setting_text, values)) for name, values in listed.items()}


def _model(run: Run) -> str:
    settings = _settings(run)
    if settings["encoder"] == TREES:
        return "Decision trees on each graph's profile of centralities"
    network = f"graph neural network (encoder {settings['encoder']}, readout {settings['readout']})"
    if members := run.record.get("members"):
        return f"An ensemble of {len(members)} models ({', '.join(members)}), among them a {network}"
    return f"A {network}"


def targets_part(run: Run) -> list[Part]:
    """List each target's score, if there are several."""
    rows = target_rows(run)
    if len(rows) < 2:
        return []
    part = Part("Each target")
    if targets := run.record.get("targets"):
        better = sum(_beats(about["metric"], about["mean"], about["baseline"]) for about in targets.values())
        part.paragraphs.append(f"{better:,} of the {len(rows):,} targets score better than their baseline.")
    table = plain_table(["target", "metric", "score", "baseline"], rows, 2)
    if len(rows) <= _MOST_TARGETS_IN_VIEW:
        part.tables.append(table)
        return [part]
    part.inner.append(Part(f"All {len(rows):,} scores", tables=[table], is_folded=True))
    scored = [about for about in (targets or {}).values() if about["mean"] is not None]
    for metric in Counter(about["metric"] for about in scored):
        means = [about["mean"] for about in scored if about["metric"] == metric]
        image = as_image(figures.histogram(means, None, METRIC_WORDS[metric].title, "targets"))
        part.pictures.append(Illustration("The targets' scores", f"{direction(metric).capitalize()}.", image))
    return [part]


def permutations_part(run: Run) -> list[Part]:
    """Set the score beside those of models that learned from shuffled labels, if the run has them."""
    found = run.record.get("permutations")
    if not found or found["p_value"] is None:
        return []
    repeats = len(found["scores"])
    as_good = round(found["p_value"] * (repeats + 1)) - 1  # the real labels count as one of the shuffles
    scores = [score for score in found["scores"] if score is not None]
    summary = (
        f"The whole run was repeated with shuffled labels. {as_good:,} of "
        f"{counted(repeats, 'repeat')} scored as well as the real labels did, so p = {found['p_value']:.2g}."
    )
    if not as_good:
        summary += " This many repeats cannot give a smaller p."
    figure = figures.histogram(scores, run.mean, METRIC_WORDS[run.metric].title, "repeats", figures.GREY)
    picture = Illustration("Scores on shuffled labels", "The orange line is the real score.", as_image(figure))
    return [Part("Could it be chance?", [summary], pictures=[picture])]


def tuned_part(run: Run) -> list[Part]:
    """Show which of the listed values the folds chose, if the run was tuned."""
    chosen = run.record.get("tuned")
    if not chosen or not any(chosen):
        return []
    rows = [
        [name, value, f"{folds} of {len(chosen)}"]
        for name in chosen[0]
        for value, folds in Counter(_setting_text(fold[name]) for fold in chosen).most_common()
    ]
    summary = f"Each fold chose these among the listed values, on its training {noun_for(run)}s alone."
    if final := run.record.get("refit_tuned"):
        values = "; ".join(f"{name} {_setting_text(value)}" for name, value in final.items())
        summary += f" The model that was trained on all of them chose: {values}."
    return [Part("Tuned settings", [summary], tables=[plain_table(["setting", "chosen value", "folds"], rows, 2)])]


def _setting_text(value: Any) -> str:
    return (", ".join(map(str, value)) or "none") if isinstance(value, list) else str(value)


def clusters_part(run: Run) -> Part:
    """Show a cluster run's embeddings, and the sizes of its clusters."""
    embeddings = run.table("embeddings").drop("row", "graph_id")
    shown = figures.sampled(embeddings.height)
    figure = figures.cluster_map(embeddings[shown].to_numpy(), run.table("clusters")["cluster"].to_numpy()[shown])
    which = "" if len(shown) == embeddings.height else f", of a random {len(shown):,}"
    caption = (
        f"Each point is one {noun_for(run)}{which}, coloured by its cluster. The embeddings are flattened to two "
        "dimensions, so clusters that overlap here may still be apart."
    )
    picture = Illustration("The embeddings", caption, as_image(figure))
    return Part("The clusters", pictures=[picture], tables=[cluster_sizes(run)])


def cluster_sizes(run: Run) -> TextTable:
    """Return the table of a cluster run's clusters."""
    data = pl.DataFrame({"graphs": run.record["cluster_sizes"]}).with_row_index("cluster")
    rows = [[str(cluster), f"{size:,}", f"{size / data['graphs'].sum():.1%}"] for cluster, size in data.iter_rows()]
    header = ["cluster", f"{noun_for(run)}s", "share"]
    return TextTable("clusters", "Clusters", "The size of each cluster.", header, rows, labels=1, data=data)


def details_part(run: Run) -> Part:
    """Gather what it takes to repeat or to debug the run, folded away."""
    record = run.record
    part = Part("Folds, training and settings", is_folded=True)
    if run.table("curves").height:
        caption = "Training loss (solid) and any validation loss (dashed), averaged over the folds still training."
        part.pictures.append(Illustration("Learning curve", caption, as_image(figures.learning_curve(run))))
    if record["kind"] == "train":
        by_fold = enumerate(zip(record["train_sizes"], record["test_sizes"], run.scores, strict=True))
        rows = [[str(fold), f"{train:,}", f"{test:,}", number_text(score)] for fold, (train, test, score) in by_fold]
        part.tables.append(plain_table(["fold", "trained on", "tested on", METRIC_WORDS[run.metric].title], rows))
    if run.mean is not None and (members := record.get("members")):
        rows = [[name, score_text(member["scores"])] for name, member in members.items()]
        part.tables.append(plain_table(["model of the ensemble, alone", METRIC_WORDS[run.metric].title], rows))
    for heading, values in (("setting", _settings(run)), ("library", record["versions"])):
        rows = [[name, _setting_text(value)] for name, value in values.items() if value not in (None, {}, [])]
        part.tables.append(plain_table([heading, "value" if heading == "setting" else "version"], rows, 2))
    return part
