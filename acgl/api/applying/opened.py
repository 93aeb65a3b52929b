"""A saved run, opened for new graphs: its models, how it reads them, and where their centralities come from."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from acgl.config.read_options import ReadOptions
from acgl.config.settings import Settings
from acgl.data.graphset import GraphSet
from acgl.data.molecules.chemistry import ATOM_FEATURES
from acgl.data.parsing.raw_table import counted
from acgl.data.read import Pieces, Purpose, read_graphs
from acgl.data.schema import Schema
from acgl.data.structure import Floats, Structure
from acgl.pipeline.centralities import Centralities, uncached_centralities
from acgl.runs.record import Run
from acgl.runtime.console import note
from acgl.runtime.paths import PathLike
from acgl.trainer.device import choose_device
from acgl.trainer.inputs.featurizer import count_unseen
from acgl.trainer.models.run_models import RunModels
from acgl.trainer.nn.network import check_attention

_ATOM = r"\[[^][]+\]|Cl|Br|[BCNOPSFIbcnops*]"
SPELLED_AS_SMILES = re.compile(rf"\s*({_ATOM})({_ATOM}|[-=#$:/\\().%\d])*\s*")


@dataclass(frozen=True)
class _Uncached:
    """Serves centralities as `Centralities` does, but computes them afresh and stores nothing."""

    settings: Settings

    def of(self, structure: Structure, first_position: int = 0) -> Floats:
        if not len(structure):
            return np.empty((0, 0))
        return uncached_centralities(structure, self.settings.measures, self.settings.samples)


@dataclass(frozen=True)
class OpenedRun:
    """All that applying a run takes. It refers to none of the run's files, and no call changes it."""

    trained: RunModels
    options: ReadOptions
    schema: Schema
    of_molecules: bool
    jobs: int | None = None
    cache: PathLike | None = None
    is_loaded: bool = False
    """Whether it serves `acgl.load`, which neither uses the cache nor gathers notes."""

    @classmethod
    def of(
        cls,
        run: Run,
        fold: int | None,
        allow_import: bool = False,
        device: str = "auto",
        jobs: int | None = None,
        cache: PathLike | None = None,
        **read_options: Any,
    ) -> Self:
        """Load a run's models. New data is read as the run's own was, but for the options given."""
        trained = RunModels.of_run(run, fold, choose_device(device), allow_import)
        options = ReadOptions.of(run.record["read_options"] | read_options)
        schema = trained.schema(run.record.get("schema"))
        of_molecules = "rdkit" in run.record or schema.features["node"].keys() >= set(ATOM_FEATURES)
        return cls(trained, options, schema, of_molecules, jobs, cache)

    def reading_with(self, read_options: Mapping[str, Any]) -> Self:
        """Return the run with some other reading options."""
        return replace(self, options=ReadOptions.of({**asdict(self.options), **read_options})) if read_options else self

    def main_networks(self) -> tuple[Self, str]:
        """Return the run with each fold's main network alone, and a description of those for the user."""
        trained = self.trained
        settings = trained.settings
        described = trained.describe()
        if settings.ensemble:
            described += f" (only the member {settings.encoder} + {settings.readout}, not ACGL or the trees)"
        return replace(self, trained=RunModels.of_networks(trained.models, trained.device)), described

    def pieces(self, data: Any, **details: Any) -> Pieces:
        """Return new data as pieces to read. `details` are further arguments of `Pieces`."""
        return Pieces(self._source(data), self.options, Purpose.FEATURES, **self._reading, **details)

    def read(self, data: Any) -> GraphSet:
        """Read new data whole, and refuse it unless it has a usable graph."""
        return read_graphs(self._source(data), self.options, Purpose.FEATURES, **self._reading)

    @property
    def _reading(self) -> dict[str, Any]:
        return {"known": self.schema, "jobs": self.jobs, "cache": self.cache, "use_cache": not self.is_loaded}

    def _source(self, data: Any) -> Any:
        """Take a lone SMILES as a molecule, where the readers would take it as a path."""
        is_smiles = self.of_molecules and isinstance(data, str) and SPELLED_AS_SMILES.fullmatch(data)
        return [data] if is_smiles and not os.path.exists(data) else data  # noqa: PTH110 (Path fails on a long text)

    def centralities(self) -> AbstractContextManager[Centralities | _Uncached]:
        """Open the source of the centralities that the models need."""
        settings = self.trained.settings
        if self.is_loaded:
            return nullcontext(_Uncached(settings))
        return Centralities(settings.measures, settings.samples, cache=self.cache, jobs=self.jobs)

    def measured(self, pieces: Pieces) -> Iterator[tuple[GraphSet, Floats]]:
        """Yield each piece of the input with its centralities, and end with a note on any unseen categories."""
        total = 0
        unseen: Counter[str] = Counter()
        with self.centralities() as source:
            for graphs in pieces if self.is_loaded else pieces.shown():
                check_attention(self.trained.settings, graphs)
                yield graphs, source.of(graphs.structure, first_position=total)
                total += graphs.input_size
                unseen.update(self.unseen(graphs))
        note_unseen(unseen)

    def unseen(self, graphs: GraphSet) -> dict[str, int]:
        """Count, by column, the values of categories that none of the models met in training."""
        if self.is_loaded:
            return {}
        return count_unseen([fold.first.featurizer for fold in self.trained.folds], graphs)


def note_unseen(unseen: Mapping[str, int]) -> None:
    """Tell the user of categories that the models never saw."""
    for column, count in unseen.items():
        were, counts = ("was", "counts") if count == 1 else ("were", "count")
        note(f"{counted(count, 'value')} of the {column} {were} not seen in training, and {counts} as missing.")
