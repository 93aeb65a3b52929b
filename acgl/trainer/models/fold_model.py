"""A fold's model: one or more members whose outputs are averaged with weights."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from acgl.data.graphset import GraphSet
from acgl.data.structure import Structure
from acgl.runs.layout import fold_folder
from acgl.runs.record import Run, loading_model, write_json
from acgl.trainer.device import torch_threads
from acgl.trainer.inputs.featurizer import FeatureTables
from acgl.trainer.inputs.loader import Loader
from acgl.trainer.models.network_model import NetworkModel
from acgl.trainer.models.tree_model import TreeModel
from acgl.trainer.trees.counts import GraphStatistics

Floats = NDArray[np.float64]
Member = NetworkModel | TreeModel

_WEIGHTS = "members.json"
_KINDS: dict[str, type[Member]] = {"network": NetworkModel, "acgl": NetworkModel, "trees": TreeModel}


class Prepared:
    """Graphs with the unfitted work done once, for all the models of one run."""

    def __init__(self, graphs: GraphSet, centrality: Floats, device: torch.device) -> None:
        self.graphs, self.centrality, self.device = graphs, centrality, device
        self._derived: FeatureTables | None = None
        self._censuses: dict[tuple[str, ...], GraphStatistics] = {}

    def loader(self, model: NetworkModel) -> Loader:
        self._derived = self._derived or model.featurizer.derive(self.graphs, self.centrality)
        return Loader(model.featurizer.encode(self._derived), self.device)

    def outputs(self, member: Member) -> Floats:
        if isinstance(member, NetworkModel):
            with torch_threads(member.settings.threads):
                return member.to(self.device).outputs(self.loader(member))
        if (flags := member.featurizer.flags) not in self._censuses:  # a column may be 0 or 1 in only some folds
            self._censuses[flags] = member.profile.statistics(self.graphs, self.centrality)
        return member.outputs(self._censuses[flags])


@dataclass(frozen=True)
class FoldModel:
    members: dict[str, Member]
    weights: dict[str, float]
    """They sum to 1. A member that is only there to be compared with has 0."""

    @cached_property
    def first(self) -> Member:
        return next(iter(self.members.values()))

    def mean(self, outputs: dict[str, Floats]) -> Floats:
        return np.sum([weight * outputs[name] for name, weight in self.weights.items() if weight], axis=0)

    def outputs(self, prepared: Prepared) -> Floats:
        return self.mean({name: prepared.outputs(each) for name, each in self.members.items() if self.weights[name]})

    def save(self, folder: Path) -> None:
        for name, member in self.members.items():
            _folder_of(name, folder).mkdir(exist_ok=True)
            member.save(_folder_of(name, folder))
        write_json(folder / _WEIGHTS, self.weights)

    @classmethod
    def load(cls, run: Run, fold: int, admit: Callable[[str], None]) -> Self:
        """Load a fold's model. `admit` gets each `module:Class` that it names, before anything is imported."""
        folder = fold_folder(run.path, fold)
        run.verify(f"{folder.name}/")
        with loading_model(folder):
            weights = _saved_weights(run, fold)
            members = {}
            for name in weights:
                settings = json.loads((_folder_of(name, folder) / "model.json").read_bytes())["settings"]
                for part in (settings["encoder"], settings["readout"]):
                    if ":" in part and _KINDS[name] is NetworkModel:
                        admit(part)
                members[name] = _KINDS[name].load(_folder_of(name, folder))
            for member in members.values():
                _check_description(member)
            return cls(members, weights)


def _saved_weights(run: Run, fold: int) -> dict[str, float]:
    if run.record["format_version"] == 1:
        return {"network": 1.0}
    saved = json.loads((fold_folder(run.path, fold) / _WEIGHTS).read_bytes())
    weights = {name: float(weight) for name, weight in saved.items()}
    # Format 2 has no checksum of this file, but its record repeats the weights.
    recorded = [(name, member["weights"][fold]) for name, member in run.record.get("members", {}).items()]
    if not np.isclose(sum(weights.values()), 1) or (recorded and list(weights.items()) != recorded):
        raise ValueError(f"{_WEIGHTS} does not hold the weights that were trained")
    return weights


def _check_description(member: Member) -> None:
    """Raise if the names, scales and classes of a model.json do not work on a graph of one edge."""
    featurizer, ends = member.featurizer, np.array([0, 1])
    node, edge, graph = (
        pl.DataFrame([pl.Series(name, [None] * rows, pl.Float64) for name in featurizer.own_columns[level]])
        for level, rows in {"node": 2, "edge": 1, "graph": 1}.items()
    )
    structure = Structure.from_pairs(2 * ends, ends[:1], ends[1:])[0]
    ids = {"graph_ids": pl.Series([0]), "node_ids": pl.Series(ends), "rows": ends[:1]}
    graphs = GraphSet(name="", structure=structure, node_features=node, edge_features=edge, graph_features=graph, **ids)  # type: ignore[arg-type]
    featurizer.encode(featurizer.derive(graphs, np.ones((2, len(member.settings.measures)))))
    if member.task is not None:
        member.task.table(np.zeros((1, len(member.task.targets), member.task.width)))


def _folder_of(member: str, fold: Path) -> Path:
    return fold if member == "network" else fold / member
