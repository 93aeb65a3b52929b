"""The `explain` workflow."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from acgl.api.applying.opened import OpenedRun, note_unseen
from acgl.config.commands import OPTIONS
from acgl.config.signatures import showing
from acgl.data.graphset import GraphSet
from acgl.data.guard import OutputGuard
from acgl.data.parsing.raw_table import counted
from acgl.data.structure import Floats, Indices, owners
from acgl.data.write import TABLE_SUFFIXES, check_output_path, write_table
from acgl.errors import AcglError, check_choice
from acgl.reporting.drawing.layout import is_dense
from acgl.reporting.explanation import PICTURE_SUFFIXES, Explanation
from acgl.runs.record import Run
from acgl.runtime.console import note, progress
from acgl.runtime.paths import PathLike
from acgl.trainer.models.attribution import NodeShares, measure_importance, node_shares
from acgl.trainer.models.cohort import DIRECTIONS, MIN_GRAPHS, cohort_table, feature_values
from acgl.trainer.models.run_models import RunModels
from acgl.trainer.nn.network import check_attention

DRAWN_BY_DEFAULT = 6
MAX_DRAWN = 40
SAMPLE_SIZE = 500
# Each class costs a pass over the graphs.
_MOST_COHORT_CLASSES = 8
_ERROR_BARS = ("lower", "upper", "plausible")
_FAMILIARITY = {name: name for name in ("familiar", "nearest", "similarity")}
_SIDE_TABLES = ("nodes", "importance", "cohort")


@showing(OPTIONS["explain"])
def explain(
    run: PathLike | Run,
    data: Any,
    *,
    graph: str | int | Sequence[str | int] = (),
    out: PathLike | None = None,
    target: str | None = None,
    limit: int = SAMPLE_SIZE,
    fold: int | None = None,
    **options: Any,
) -> Explanation:
    """Explain which nodes and which centralities a run's predictions rest on.

    It explains the graphs that `graph` names, or else a sample. If a sample's nodes have names, such as brain regions,
    the result's `cohort` also ranks them over its graphs.

    Args:
        run: A finished run, or its folder.
        data: A path, a TU or OGB name, `demo`, or Python objects such as a list of graphs or SMILES.

    Example:
        >>> run = acgl.train("demo", folds=2, epochs=1, width=8, jobs=1)
        >>> explanation = acgl.explain(run, "demo", graph=[0, 7], jobs=1)
        >>> explanation.predictions["graph_id"].to_list()
        [0, 7]
    """
    wanted = _wanted(graph)
    if out is not None:
        check_output_path(out, PICTURE_SUFFIXES + TABLE_SUFFIXES)
        beside = _tables_beside(Path(out)).values()
        for path in beside:
            check_output_path(path, TABLE_SUFFIXES)
        OutputGuard.of([data], runs=[run], cache=options.get("cache")).check_files(out, *beside)
        if len(wanted) > MAX_DRAWN and Path(out).suffix.lower() in PICTURE_SUFFIXES:
            raise AcglError(f"A picture holds up to {MAX_DRAWN} graphs. For more, write a .csv or .parquet table.")
    opened = OpenedRun.of(Run.open(run), fold, **options)
    explanation = explain_with(opened, data, graph=wanted, target=target, limit=limit)
    if out is not None:
        _write(explanation, Path(out))
    return explanation


def _wanted(graph: str | int | Sequence[str | int]) -> list[str]:
    graph_ids = [graph] if isinstance(graph, str) or not np.iterable(graph) else graph
    return [str(graph_id) for graph_id in graph_ids]


def explain_with(
    opened: OpenedRun, data: Any, *, graph: str | int | Sequence[str | int], target: str | None, limit: int
) -> Explanation:
    """Explain with a run that is open already, and write no file. The arguments are those of `explain`."""
    wanted = _wanted(graph)
    if limit < 1:
        raise AcglError(f"limit must be at least 1, not {limit}.")
    trained = opened.trained
    described = _describe(trained)
    note(f"Explaining with {described}.")
    targets = trained.task.targets
    if target is not None:
        check_choice("target", target, targets)
    elif len(targets) > 1:
        note(f"Explaining the target {targets[0]!r}. Pick another with --target.")
    place = targets.index(target or targets[0])

    graphs = _choose(opened.read(data), wanted, limit)
    check_attention(trained.settings, graphs)
    with opened.centralities() as source:
        found = _Attributions(trained, graphs, source.of(graphs.structure), place)
    note_unseen(opened.unseen(graphs))
    cohort = None if wanted or graphs.node_names is None else found.cohort()
    return Explanation(
        graphs=graphs,
        drawn=np.arange(min(len(graphs), MAX_DRAWN)) if wanted else _to_draw(graphs, found.predictions),
        target=targets[place],
        classes=found.classes,
        models=described,
        predictions=found.predictions,
        nodes=found.nodes(),
        importance=found.importance(),
        cohort=cohort,
        cohort_size=0 if cohort is None else len(graphs),
    )


def _describe(trained: RunModels) -> str:
    """Say which models predict and, of an ensemble, which member the contributions come from."""
    described = trained.describe()
    settings = trained.models[0].settings
    if not settings.ensemble:
        return described
    share = np.mean([fold.weights["network"] for fold in trained.folds])
    return (
        f"{described}. The whole ensemble predicts, but contributions and measures explain only the member "
        f"{settings.encoder} + {settings.readout}, which has {share:.0%} of its weight"
    )


def _choose(graphs: GraphSet, wanted: list[str], limit: int) -> GraphSet:
    """Return the graphs with these ids, or else a seeded sample: files are often sorted by class."""
    if wanted:
        return graphs.take(_positions(graphs, wanted))
    if graphs.rejected.height:
        _, graph_id, error = graphs.rejected.row(0)
        note(
            f"Left out {counted(graphs.rejected.height, 'graph')} that could not be read, such as {graph_id}: {error}."
        )
    if len(graphs) > limit:
        note(f"Using a seeded sample of {limit:,} of the {len(graphs):,} graphs. --limit sets how many.")
    return graphs.take(np.sort(np.random.default_rng(0).permutation(len(graphs))[:limit]))


def _to_draw(graphs: GraphSet, predictions: pl.DataFrame) -> Indices:
    """Choose the graphs to draw, taking the predicted classes in turns so that each is seen."""
    shuffled = predictions.with_row_index().sample(fraction=1, shuffle=True, seed=0)
    in_turns = shuffled.sort(pl.int_range(pl.len()).over("prediction"), maintain_order=True)
    count = DRAWN_BY_DEFAULT
    if is_dense(graphs.structure).all():  # a matrix fills a page
        classes = predictions["prediction"].n_unique() if "probability" in predictions.columns else 0
        count = min(count, max(2, classes))
    return in_turns["index"].head(count).sort().to_numpy().astype(np.int64)


def _positions(graphs: GraphSet, wanted: list[str]) -> Indices:
    """Return the positions of the graphs with these ids."""
    ids = graphs.graph_ids.cast(pl.String)
    positions = []
    errors = dict(graphs.rejected.select("graph_id", "error").iter_rows())
    for graph_id in dict.fromkeys(wanted):
        if not (found := (ids == graph_id).arg_true().to_list()):
            if graph_id in errors:
                raise AcglError(f"Graph {graph_id!r} could not be read: {errors[graph_id]}.")
            raise AcglError(
                f"{graphs.name} has no graph {graph_id!r}. Its ids begin: {', '.join(map(str, ids.head(5)))}."
            )
        positions += found
    return np.array(positions)


@dataclass(frozen=True, eq=False)
class _Attributions:
    """The predictions of one target for some graphs, and the nodes' parts in them."""

    trained: RunModels
    graphs: GraphSet
    centrality: Floats
    place: int
    """Which of the run's targets it is."""

    @property
    def classes(self) -> list[Any] | None:
        return self.trained.task.target_classes[self.place]

    @cached_property
    def networks(self) -> RunModels:
        """The models that are explained: each fold's main network, without an ensemble's other members."""
        return RunModels.of_networks(self.trained.models, self.trained.device)

    @cached_property
    def answers(self) -> pl.DataFrame:
        """What `predict` gives for this target, without the target in the columns' names."""
        task = self.trained.task
        with progress("Predicting"):
            table = self.trained.predictions(self.graphs, self.centrality)
        of_target = ["prediction", *(f"probability_{label}" for label in self.classes or ()), *_ERROR_BARS]
        names = {task.column(name, task.targets[self.place]): name for name in of_target} | _FAMILIARITY
        return table.select(pl.col(column).alias(name) for column, name in names.items() if column in table.columns)

    @cached_property
    def predicted(self) -> Indices:
        """The number of each graph's predicted class."""
        assert self.classes is not None
        return (
            self.answers["prediction"]
            .replace_strict(self.classes, range(len(self.classes)), return_dtype=pl.Int64)
            .to_numpy()
        )

    @cached_property
    def towards(self) -> Indices:
        """The number of the output that each graph's contributions are towards."""
        width = self.trained.task.widths[self.place]
        return self.predicted if width > 2 else np.full(len(self.graphs), width - 1)

    @cached_property
    def shares(self) -> NodeShares:
        return self._shares_in(self.towards)

    def _shares_in(self, classes: Indices) -> NodeShares:
        return node_shares(self.networks, self.graphs, self.centrality, self.place, classes)

    @cached_property
    def predictions(self) -> pl.DataFrame:
        """A row per graph."""
        rows = np.arange(len(self.graphs))
        table = pl.DataFrame({"graph_id": self.graphs.graph_ids}).hstack(self.answers)
        if self.classes is not None:
            probabilities = self.answers[:, 1 : 1 + len(self.classes)].to_numpy()
            table = table.insert_column(2, pl.Series("probability", probabilities[rows, self.predicted]))
        return table.with_columns(
            towards=pl.Series(self.classes or DIRECTIONS).gather(self.towards),
            with_average_nodes=self.shares.with_average_nodes.mean(0)[rows, self.towards],
            with_own_nodes=self.shares.with_own_nodes.mean(0)[rows, self.towards],
        )

    def nodes(self) -> pl.DataFrame:
        """Return a row per node."""
        of_graph = self.predictions[owners(self.graphs.structure.node_counts)]
        weights = self.shares.weights
        return self.graphs.node_table().with_columns(
            prediction=of_graph["prediction"],
            adaptive_centrality=pl.lit(None, pl.Float64) if weights is None else weights,
            contribution=self.shares.contributions,
            towards=of_graph["towards"],
            **self._measures(),
        )

    def importance(self) -> pl.DataFrame:
        """Return a row per measure, the most important first."""
        changes = measure_importance(self.networks, self.graphs, self.centrality, self.place)
        table = pl.DataFrame({"measure": self.trained.measures, "change": changes.mean(0), "deviation": changes.std(0)})
        return table.sort("change", descending=True, maintain_order=True)

    def _measures(self) -> dict[str, Floats]:
        return dict(zip(self.trained.measures, self.centrality.T, strict=True))

    def cohort(self) -> pl.DataFrame | None:
        """Return a row per node name, or say why there is none."""
        table = None
        if len(self.graphs) >= MIN_GRAPHS:
            table = cohort_table(self.graphs, *self._by_outcome(), self._measures() | feature_values(self.graphs))
        if table is None and len(self.graphs) > 1:
            note(f"Ranking the named nodes takes at least {MIN_GRAPHS} graphs whose predictions differ.")
        return table

    def _by_outcome(self) -> tuple[Floats, Floats, Sequence[Any]]:
        """Return the contributions as [nodes, outcomes], the evidence as [graphs, outcomes], and the outcomes."""
        outputs = self.shares.with_own_nodes
        if self.classes is None:
            return np.outer(self.shares.contributions, [1, -1]), outputs.mean(0) * [1, -1], DIRECTIONS
        count = len(self.classes)
        logits = np.log(outputs.clip(np.finfo(float).tiny)).mean(0)
        evidence = logits - (logits.sum(1, keepdims=True) - logits) / (count - 1)
        if count == 2:  # what speaks for one class speaks as much against the other
            return np.outer(self.shares.contributions, [-1, 1]), evidence, self.classes
        varying = np.argsort(-outputs.mean(0).std(0), kind="stable")[:_MOST_COHORT_CLASSES]
        contributions = [self._shares_in(np.full(len(self.graphs), number)).contributions for number in varying]
        return np.stack(contributions, 1), evidence[:, varying], [self.classes[number] for number in varying]


def _tables_beside(out: Path) -> dict[str, Path]:
    """Return where each of an explanation's tables goes, if `out` is a picture."""
    is_picture = out.suffix.lower() in PICTURE_SUFFIXES
    return {name: out.with_suffix(f".{name}.csv") for name in _SIDE_TABLES if is_picture}


def _write(explanation: Explanation, out: Path) -> None:
    if out.suffix.lower() in TABLE_SUFFIXES:
        write_table(explanation.nodes, out)
        return
    explanation.save(out)
    written = [out]
    for name, path in _tables_beside(out).items():
        if (table := getattr(explanation, name)) is not None:
            write_table(table, path)
            written.append(path)
    note(f"Wrote {', '.join(map(str, written[:-1]))} and {written[-1]}.")
