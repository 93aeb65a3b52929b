"""Graphs that are made ready for the members of a run's models."""

import torch

from acgl.data.graphset import GraphSet
from acgl.data.structure import Floats
from acgl.trainer.device import torch_threads
from acgl.trainer.inputs.featurizer import FeatureTables
from acgl.trainer.inputs.loader import Loader
from acgl.trainer.models.network_model import NetworkModel
from acgl.trainer.models.tree_model import TreeModel
from acgl.trainer.trees.counts import Coverage, GraphStatistics

Member = NetworkModel | TreeModel


class Prepared:
    """Graphs to predict for. The work that no fitted model affects is done once, for all the models of a run."""

    def __init__(self, graphs: GraphSet, centrality: Floats, device: torch.device) -> None:
        self.graphs = graphs
        self.centrality = centrality
        self.device = device
        self._derived: dict[tuple[str, ...], FeatureTables] = {}
        self._statistics: dict[tuple[tuple[str, ...], Coverage], GraphStatistics] = {}

    def loader(self, model: NetworkModel) -> Loader:
        extras = model.featurizer.extras  # tuning may have chosen others in another fold
        if extras not in self._derived:
            self._derived[extras] = model.featurizer.derive(self.graphs, self.centrality)
        return Loader(model.featurizer.encode(self._derived[extras]), self.device)

    def outputs(self, member: Member) -> Floats:
        if isinstance(member, NetworkModel):
            with torch_threads(member.settings.threads):
                return member.on(self.device).outputs(self.loader(member))
        key = member.featurizer.flags, member.profile.coverage  # folds may differ, as where a column is 0 or 1 in some
        if key not in self._statistics:
            self._statistics[key] = member.profile.statistics(self.graphs, self.centrality)
        return member.outputs(self._statistics[key])
