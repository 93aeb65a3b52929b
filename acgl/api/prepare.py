"""Preparing a run: reading its data, making its folds, and working out its identity."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import xxhash

import acgl.trainer
from acgl.config.read_options import ReadOptions
from acgl.config.settings import Settings
from acgl.data.columns.leaks import check_leaks, graphs_to_check
from acgl.data.graphset import Fold, GraphSet
from acgl.data.molecules.parsed import rdkit_version
from acgl.data.read import Pieces, Purpose, describe
from acgl.data.spill import RowFile, Spill, SpillFolder
from acgl.data.structure import Floats
from acgl.errors import AcglError
from acgl.measures import measure_versions
from acgl.pipeline.centralities import Centralities
from acgl.runs.layout import FINAL
from acgl.runs.provenance import Provenance, hash_of
from acgl.runtime.console import note, progress
from acgl.runtime.dask import Scheduler, release
from acgl.runtime.paths import PathLike
from acgl.runtime.plugins import Plugin
from acgl.trainer.evaluation.groups import count_copies, for_training
from acgl.trainer.evaluation.permutations import shuffled
from acgl.trainer.evaluation.scaffolds import grouped_by_scaffold
from acgl.trainer.evaluation.splits import final_fold, folds_as_json, make_folds
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.inputs.duplicates import fingerprint, graph_hashes, twins_across
from acgl.trainer.inputs.problem import Problem, bytes_of, windows
from acgl.trainer.inputs.wl_hashes import Hashes
from acgl.trainer.nn.network import check_attention
from acgl.trainer.training.recipe import Recipe
from acgl.trainer.training.run_folds import Experiment

MAX_BYTES_IN_MEMORY = 1_500_000_000
# Hashed as it is imported, since a later edit does not change what runs.
_TRAINER_HASH = xxhash.xxh3_64_hexdigest(
    b"".join(path.read_bytes() for path in sorted(Path(acgl.trainer.__file__).parent.rglob("[!.]*.py")))
)

Measured = tuple[Floats | RowFile, Hashes]


@dataclass(eq=False)
class Dataset:
    """Graphs that were read once, with what several experiments on them can share."""

    graphs: GraphSet
    """If the graphs are on disk in a `spill`, this holds only their outline."""
    source: str | None
    """The path or name that the user gave, or None for graphs in memory."""
    options: ReadOptions
    jobs: int | None
    cache: PathLike | None
    spill: Spill | None = None
    spill_folder: SpillFolder | None = None
    _measured: dict[Any, Measured] = field(default_factory=dict)

    @classmethod
    def read(
        cls, data: Any, options: ReadOptions, need_targets: bool, jobs: int | None, cache: PathLike | None
    ) -> Self:
        """Read the data and describe it to the user. Graphs that are too many for memory are spilled to disk."""
        pieces = Pieces(data, options, Purpose.TRAIN if need_targets else Purpose.DESCRIBE, jobs=jobs, cache=cache)
        graphs, spill, folder = Pieces.retrying([pieces], lambda: _in_memory_or_spilled(pieces))
        for line in (*describe(graphs), *graphs.notes):
            note(line)
        if need_targets:
            checked = graphs_to_check(graphs.structure)
            check_leaks(spill.take(graphs, checked) if spill else graphs.take(checked), options)
        if folder:
            note(f"The graphs are too many for memory, so training reads them from {folder.path}.")
        source = os.fspath(data) if isinstance(data, str | os.PathLike) else None
        return cls(graphs, source, options, jobs, cache, spill, folder)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the graphs with their features and targets."""
        if self.spill is None:
            return fingerprint(self.graphs)
        return xxhash.xxh3_128_hexdigest("".join(map(fingerprint, self._windows(self.spill))).encode())

    @cached_property
    def identity(self) -> str:
        """A hash of the fingerprint and of the rest that a run uses or saves: ids, groups and rejected rows."""
        graphs = self.graphs
        annotations = graphs.annotations.drop("smiles", "written_smiles", strict=False)
        tables = graphs.graph_ids.to_frame(), annotations, graphs.rejected
        texts = (table.write_csv().encode() for table in tables if table.width)
        return hash_of([self.fingerprint, *map(xxhash.xxh3_64_hexdigest, texts)])

    def _windows(self, spill: Spill) -> Iterator[GraphSet]:
        return (spill.take(self.graphs, part) for part in windows(self.graphs, np.arange(len(self.graphs))))

    def plan(self, settings: Settings, plugins: Sequence[Plugin] = ()) -> "Plan":
        """Check that the settings suit the data, and make the folds. This is quick: no centrality is computed."""
        graphs = self.graphs
        check_attention(settings, graphs)
        settings = replace(settings, measures=graphs.schema.edges.measures(settings.measures))
        if settings.method is None:
            task = Task.infer(graphs, settings.task, settings.positive)
            if settings.split == "scaffold":
                graphs = grouped_by_scaffold(graphs, settings.folds, self.jobs, self.cache)
            folds, split = make_folds(graphs, task, settings)
            metric = task.choose_metric(graphs, settings.metric)
            if any(settings.values_of("loss")) and task.kind == "classification":
                raise AcglError("--loss is for quantities, and these labels are classes. Drop it, or see --task.")
            return Plan(self, graphs, settings, list(plugins), folds, split, task, metric)
        classes = Task.classes_of(graphs)
        clusters = settings.clusters or (classes.width if classes else None)
        if clusters is None:
            raise AcglError(f"{graphs.name} has no single column of classes to count. Say how many with --clusters.")
        if clusters > len(graphs):
            raise AcglError(f"Cannot make {clusters} clusters of {len(graphs)} graphs. Lower --clusters.")
        everything = np.arange(len(graphs))
        folds = [Fold(everything, everything)]
        return Plan(self, graphs, replace(settings, clusters=clusters), list(plugins), folds, "all graphs")

    def measured(self, settings: Settings, scheduler: Scheduler | None) -> Measured:
        """Return the centralities and the graphs' hashes."""
        if (key := (settings.measures, settings.samples)) not in self._measured:
            with Centralities(*key, cache=self.cache, jobs=self.jobs, scheduler=scheduler) as source:
                if self.spill is None:
                    values = source.of(self.graphs.structure)
                    self._measured[key] = values, graph_hashes(self.graphs, values)
                else:
                    self._measured[key] = self._spill_centralities(self.spill, source)
        return self._measured[key]

    def _spill_centralities(self, spill: Spill, source: Centralities) -> Measured:
        path = spill.nodes.rows.path.with_name(f"centralities-{len(self._measured)}")
        path.unlink(missing_ok=True)
        file = RowFile(path, np.dtype((np.float64, len(source.columns))))
        hashes = []
        with progress("Centralities", len(self.graphs)) as advance:
            for window in self._windows(spill):
                file.append(values := source.of(window.structure, first_position=int(window.rows[0])))
                hashes.append(graph_hashes(window, values))
                advance(len(window))
        return file, np.concatenate(hashes)

    def release(self) -> None:
        """Free the memory of the centralities."""
        self._measured.clear()


def _in_memory_or_spilled(pieces: Pieces) -> tuple[GraphSet, Spill | None, SpillFolder | None]:
    stream = iter(pieces)
    first = next(stream)
    if not pieces.reading.streaming:
        next(stream, None)  # lets the reader close its files
        return first, None, None
    folder = SpillFolder()
    spill, outline = Spill.write(pieces.shown(chain([first], stream)), folder.path)
    graphs = pieces.finished(outline)
    everything = np.arange(len(outline))
    if bytes_of(graphs, everything).sum() <= MAX_BYTES_IN_MEMORY:
        return spill.take(graphs, everything), None, None
    return graphs, spill, folder


@dataclass(frozen=True, eq=False)
class Plan:
    """Settings and folds for a dataset, checked but with nothing computed yet."""

    dataset: Dataset
    graphs: GraphSet
    """The dataset's graphs, which for a scaffold split have their scaffolds as groups."""
    settings: Settings
    plugins: list[Plugin]
    folds: list[Fold]
    split: str
    task: Task | None = None
    metric: str | None = None

    @cached_property
    def numbers(self) -> list[int]:
        """The numbers of all pieces of work: those of `to_train`, then one for each permutation."""
        return [*self.to_train, *range(FINAL + 1, FINAL + 1 + self.settings.permutations)]

    def shuffle(self, number: int) -> tuple[GraphSet, list[Fold]]:
        """Return the graphs and the folds of the permutation with this number."""
        assert self.task is not None
        graphs, folds = shuffled(self.graphs, self.task, self.settings, self.folds, number)
        return for_training(graphs), folds

    @cached_property
    def to_train(self) -> dict[int, Fold]:
        """The folds by number, and with --refit all graphs as one more."""
        numbered = dict(enumerate(self.folds))
        if self.settings.refit and self.task:
            numbered[FINAL] = final_fold(self.graphs, self.task, self.settings)
        return numbered

    @cached_property
    def provenance(self) -> Provenance:
        """All that decides the result. `train` and `benchmark` reuse stored work only if all of it is the same."""
        dataset = self.dataset
        folds = xxhash.xxh3_64()
        for text in folds_as_json(self.folds, dataset.graphs):
            folds.update(text)
        problem = self._problem(np.empty((0, 0)))
        return Provenance(
            data=dataset.identity,
            reading=hash_of([asdict(dataset.options), dataset.graphs.schema.to_json()]),
            folds=folds.hexdigest(),
            task=hash_of([self.task and asdict(self.task), self.metric]),
            # The folds themselves count, not the name of the file that they came from.
            settings=hash_of(asdict(self.settings) | {"split": None, "folds": None}),
            recipe=hash_of([asdict(Recipe.of(problem, fold.train)) | {"settings": None} for fold in self.folds]),
            measures=measure_versions(self.settings.measures),
            release=release(),
            trainer=_TRAINER_HASH,
            plugins={plugin.name: plugin.hashes for plugin in self.plugins},
        )

    def experiment(self, folder: Path, scheduler: Scheduler | None = None) -> Experiment:
        """Compute or fetch the centralities, and return an experiment that saves its folds in `folder`."""
        dataset = self.dataset
        centrality, hashes = dataset.measured(self.settings, scheduler)
        about = {
            "data": dataset.source,
            "split": self.split,
            "graphs": len(dataset.graphs),
            "rejected": dataset.graphs.rejected.height,
            "twins": twins_across(hashes, self.folds) if self.task else None,
            "copies": count_copies(dataset.graphs, self.task) if self.task else None,
            "fingerprint": dataset.fingerprint,
            "read_options": asdict(dataset.options),
            "schema": dataset.graphs.schema.to_json(),
            "measure_versions": self.provenance.measures,
            "provenance": asdict(self.provenance),
        }
        if "smiles" in dataset.graphs.annotations.columns:
            about["rdkit"] = rdkit_version(dataset.cache)
        return Experiment(
            problem=self._problem(centrality),
            to_train=self.to_train,
            numbers=self.numbers,
            shuffle=self.shuffle,
            hashes=hashes,
            smiles=dataset.graphs.annotations.get_column("smiles", default=None),
            folder=folder,
            about=about,
            plugins=self.plugins,
        )

    def _problem(self, centrality: Floats | RowFile) -> Problem:
        return Problem(
            graphs=for_training(self.graphs),  # every worker gets a copy, and none needs the SMILES
            centrality=centrality,
            settings=self.settings,
            task=self.task,
            metric=self.metric,
            metric_follows_labels=bool(self.task and not self.task.settled_metric(self.graphs, self.settings.metric)),
            spill=self.dataset.spill,
        )
