"""A fold's model: one or more members whose outputs are averaged with weights."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from acgl.data.graphset import GraphSet
from acgl.data.structure import Floats, Structure
from acgl.measures import column_names
from acgl.runs import layout
from acgl.runs.record import Run, loading_model, write_json
from acgl.runtime.plugins import split_arguments
from acgl.trainer.evaluation.thresholds import Thresholds
from acgl.trainer.models.network_model import NetworkModel
from acgl.trainer.models.prepared import Member, Prepared
from acgl.trainer.models.tree_model import TreeModel

_KINDS: dict[str, type[Member]] = {"network": NetworkModel, "acgl": NetworkModel, "trees": TreeModel}


@dataclass(frozen=True)
class FoldModel:
    """The model of one fold: a network, trees or several such members, with the weight of each."""

    members: dict[str, Member]
    weights: dict[str, float]
    """They sum to 1. A member that is only there to be compared with has 0."""
    thresholds: Thresholds = field(default_factory=dict)

    @cached_property
    def first(self) -> Member:
        """The main member, which is the network if there is one."""
        return next(iter(self.members.values()))

    def mean(self, outputs: dict[str, Floats]) -> Floats:
        """Return the weighted mean of the members' outputs."""
        return np.sum([weight * outputs[name] for name, weight in self.weights.items() if weight], axis=0)

    def outputs(self, prepared: Prepared) -> Floats:
        """Return the model's outputs. Members without weight are not run."""
        return self.mean({name: prepared.outputs(self.members[name]) for name in self.members if self.weights[name]})

    def save(self, folder: Path) -> None:
        for name, member in self.members.items():
            layout.member_folder(folder, name).mkdir(exist_ok=True)
            member.save(layout.member_folder(folder, name))
        write_json(folder / layout.MEMBER_WEIGHTS, self.weights)
        write_json(folder / layout.THRESHOLDS, self.thresholds)

    @classmethod
    def load(cls, run: Run, fold: int, admit: Callable[[str], None]) -> Self:
        """Load a fold's model. `admit` gets each `module:Class` that it names, before anything is imported."""
        folder = layout.fold_folder(run.path, fold)
        run.verify(f"{folder.name}/")
        with loading_model(folder):
            weights = _saved_weights(run, fold)
            members = {}
            for name in weights:
                settings = json.loads((layout.member_folder(folder, name) / layout.MODEL).read_bytes())["settings"]
                if settings["measures"] != list(run.record["measure_versions"]):  # or one could be imported unasked
                    raise ValueError("its measures are not those of the run")
                for part in (settings["encoder"], settings["readout"]):
                    if ":" in part and _KINDS[name] is NetworkModel:
                        admit(split_arguments(part)[0])
                members[name] = _KINDS[name].load(layout.member_folder(folder, name))
            for member in members.values():
                _check_description(member)
            is_current = run.record["format_version"] >= 3
            return cls(members, weights, json.loads((folder / layout.THRESHOLDS).read_bytes()) if is_current else {})


def _saved_weights(run: Run, fold: int) -> dict[str, float]:
    if run.record["format_version"] == 1:
        return {"network": 1.0}
    saved = json.loads((layout.fold_folder(run.path, fold) / layout.MEMBER_WEIGHTS).read_bytes())
    weights = {name: float(weight) for name, weight in saved.items()}
    # Format 2 has no checksum of this file, but its record repeats the weights.
    members = run.record.get("members", {}) if run.record["format_version"] == 2 else {}
    recorded = [(name, member["weights"][fold]) for name, member in members.items()]
    if not np.isclose(sum(weights.values()), 1) or (recorded and list(weights.items()) != recorded):
        raise ValueError(f"{layout.MEMBER_WEIGHTS} does not hold the weights that were trained")
    return weights


def _check_description(member: Member) -> None:
    """Try a loaded member's names, scales and classes on a graph of one edge, so that damage shows at once."""
    featurizer = member.featurizer
    ends = np.array([0, 1])
    node, edge, graph = (
        pl.DataFrame([pl.Series(name, [None] * rows, pl.Float64) for name in featurizer.own_columns[level]])
        for level, rows in {"node": 2, "edge": 1, "graph": 1}.items()
    )
    structure = Structure.from_pairs(2 * ends, ends[:1], ends[1:])[0]
    ids = {"graph_ids": pl.Series([0]), "node_ids": pl.Series(ends), "rows": ends[:1]}
    graphs = GraphSet(name="", structure=structure, node_features=node, edge_features=edge, graph_features=graph, **ids)  # type: ignore[arg-type]
    featurizer.encode(featurizer.derive(graphs, np.ones((2, len(column_names(member.settings.measures))))))
    if member.task is not None:
        outputs = np.zeros((1, len(member.task.targets), member.task.width))
        member.task.columns(outputs, outputs)
