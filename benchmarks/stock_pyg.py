"""acgl's default model, built from PyG's and torch's stock parts: the rival in training.py and whole_run.py."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import SAGEConv, global_add_pool
from torch_geometric.utils import softmax, to_dense_batch

from acgl.config.settings import Settings
from acgl.data.graphset import GraphSet
from acgl.measures import DEFAULT_MEASURES
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.inputs.loader import Loader
from acgl.trainer.inputs.problem import Problem
from acgl.trainer.nn.readouts.acread import HEAD_SIZE
from acgl.trainer.training.loop import TrainingLoop
from acgl.trainer.training.optimizers import Muon


def default_problem(graphs: GraphSet, centrality: np.ndarray, **options: int) -> Problem:
    """Return the default preset's problem without edge features, which SAGEConv cannot take."""
    graphs = replace(graphs, edge_features=pl.DataFrame())
    settings = Settings(measures=DEFAULT_MEASURES, **options)
    return Problem(graphs=graphs, centrality=centrality, settings=settings, task=Task.infer(graphs))


def as_pyg(loop: TrainingLoop, positions: Iterable[int]) -> list[Data]:
    """Return graphs with the inputs that acgl trains on: encoded features, extras and standardised centralities."""
    labels = loop.problem.task.labels(loop.problem.graphs.targets)
    featurizer = loop.model.featurizer
    # The loop's own loader has merged the nodes that are alike.
    loader = Loader(
        featurizer.encode(featurizer.derive(loop.problem.graphs, loop.problem.centrality)), torch.device("cpu")
    )
    graphs = []
    for position in positions:
        one = loader.batch(np.array([position]))
        label = torch.tensor([int(labels[position, 0])])
        graphs.append(Data(one.x, one.edge_index, y=label, centrality=one.standardized, graph_x=one.graph_x))
    return graphs


class StockACRead(nn.Module):
    """ACRead with torch's attention, which pads every graph of a batch to the largest."""

    def __init__(self, width: int, measures: int, heads: int) -> None:
        super().__init__()
        self.embed = nn.Linear(measures, heads * HEAD_SIZE, bias=False)
        self.attention = nn.MultiheadAttention(heads * HEAD_SIZE, heads, bias=False, batch_first=True)
        self.out = nn.Linear(heads * HEAD_SIZE, width, bias=False)

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        dense, mask = to_dense_batch(self.embed(batch.centrality), batch.batch, batch_size=batch.num_graphs)
        attended, _ = self.attention(dense, dense, dense, key_padding_mask=~mask, need_weights=False)
        weights = softmax(self.out(attended[mask]), batch.batch, num_nodes=batch.num_graphs)
        return global_add_pool(weights * h, batch.batch, batch.num_graphs)


class StockModel(nn.Module):
    """Residual sage layers, a sum with ACRead beside it or alone, and a head that also sees the graph's statistics."""

    def __init__(self, example: Data, settings: Settings, classes: int, readout: str) -> None:
        super().__init__()
        width = settings.width
        self.embed = nn.Linear(example.num_features, width)
        self.convs = nn.ModuleList(SAGEConv(width, width, bias=False) for _ in range(settings.layers))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(settings.layers))
        self.readouts = nn.ModuleList()
        if readout == "acread":
            self.readouts.append(StockACRead(width, len(settings.measures), settings.heads))
        pooled = width * (1 + len(self.readouts))
        self.norm = nn.BatchNorm1d(pooled)
        embedding = pooled + example.graph_x.shape[1]
        self.head = nn.Sequential(nn.Linear(embedding, width), nn.ReLU(), nn.Linear(width, classes))

    def forward(self, batch: Batch) -> Tensor:
        h = self.embed(batch.x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            h = h + norm(conv(h, batch.edge_index)).relu()
        pooled = [readout(h, batch) for readout in self.readouts] + [global_add_pool(h, batch.batch, batch.num_graphs)]
        return self.head(torch.cat([self.norm(torch.cat(pooled, dim=1)), batch.graph_x], dim=1))


class StockTraining:
    """Trains a stock model on the graphs of one of acgl's loops, with the same batch size, schedule and optimiser.

    The optimiser is acgl's, because torch's Muon works in bfloat16, which most processors only emulate.
    """

    def __init__(self, loop: TrainingLoop, graphs: list[Data], readout: str, device: torch.device) -> None:
        classes = 1 + max(int(graph.y) for graph in graphs)
        batch_size = math.ceil(len(graphs) / loop.recipe.steps)
        self.recipe = loop.recipe
        self.device = device
        self.model = StockModel(graphs[0], loop.problem.settings, classes, readout).to(device)
        self.loader = DataLoader(graphs, batch_size, shuffle=True, drop_last=len(graphs) % batch_size == 1)
        self.optimizer = Muon(self.model.parameters(), self.recipe.weight_decay, self.model.readouts.parameters())
        self.steps = 0

    def one_pass(self) -> Tensor:
        losses = []
        for batch in self.loader:
            batch = batch.to(self.device)
            loss = F.cross_entropy(self.model(batch), batch.y)
            loss.backward()
            self.optimizer.step(self.recipe.learning_rate(self.steps))
            self.steps += 1
            losses.append(loss.detach())
        return torch.stack(losses).mean()

    @torch.no_grad()
    def probabilities(self, graphs: list[Data]) -> np.ndarray:
        self.model.eval()
        outputs = [self.model(batch.to(self.device)) for batch in DataLoader(graphs, self.loader.batch_size)]
        return torch.cat(outputs).softmax(1).cpu().numpy()
