"""ACRead over a GCN from PyG's and torch's stock parts: the baseline of training.py and whole_run.py."""

from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GCNConv, global_add_pool
from torch_geometric.utils import softmax, to_dense_batch

from acgl.trainer.training.loop import TrainingLoop


def as_pyg(training: TrainingLoop, positions: Iterable[int]) -> list[Data]:
    """Return graphs with the encoded features and standardised centralities that acgl trains on."""
    graphs = []
    for position in positions:
        one = training.loader.batch(np.array([position]))
        label = torch.tensor([int(training.objective.labels[position, 0])])
        graphs.append(Data(one.x.cpu(), one.edge_index.cpu(), y=label, centrality=one.standardized.cpu()))
    return graphs


class StockACRead(nn.Module):
    def __init__(self, width: int, measures: int) -> None:
        super().__init__()
        self.embed = nn.Linear(measures, 128, bias=False)
        self.attention = nn.MultiheadAttention(128, 8, bias=False, batch_first=True)
        self.out = nn.Linear(128, width, bias=False)

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        dense, mask = to_dense_batch(self.embed(batch.centrality), batch.batch, batch_size=batch.num_graphs)
        attended, _ = self.attention(dense, dense, dense, key_padding_mask=~mask, need_weights=False)
        weights = softmax(self.out(attended[mask]), batch.batch, num_nodes=batch.num_graphs)
        return global_add_pool(weights * h, batch.batch, batch.num_graphs)


class StockModel(nn.Module):
    """The layers of acgl's gcn, without extras."""

    def __init__(self, example: Data, width: int, layers: int, classes: int, readout: str) -> None:
        super().__init__()
        self.embed = nn.Linear(example.num_features, width)
        self.convs = nn.ModuleList(GCNConv(width, width, bias=False) for _ in range(layers))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(layers))
        self.readout = StockACRead(width, example.centrality.shape[1]) if readout == "acread" else None
        self.head = nn.Sequential(nn.BatchNorm1d(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, classes))

    def forward(self, batch: Batch) -> Tensor:
        h = self.embed(batch.x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            h = h + norm(conv(h, batch.edge_index)).relu()
        return self.head(self.readout(h, batch) if self.readout else global_add_pool(h, batch.batch, batch.num_graphs))


class StockTraining:
    def __init__(
        self, graphs: list[Data], width: int, layers: int, batch_size: int, readout: str, device: torch.device
    ) -> None:
        classes = 1 + max(int(graph.y) for graph in graphs)
        self.model, self.device = StockModel(graphs[0], width, layers, classes, readout).to(device), device
        self.loader = DataLoader(graphs, batch_size, shuffle=True, drop_last=len(graphs) % batch_size == 1)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), fused=True)
        self.schedule: torch.optim.lr_scheduler.LRScheduler | None = None

    def one_pass(self) -> Tensor:
        losses = []
        for batch in self.loader:
            batch = batch.to(self.device)
            loss = F.cross_entropy(self.model(batch), batch.y)
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            if self.schedule:
                self.schedule.step()
            losses.append(loss.detach())
        return torch.stack(losses).mean()

    def fit(self, epochs: int, learning_rate: float, weight_decay: float) -> None:
        self.optimizer.param_groups[0]["weight_decay"] = weight_decay
        self.schedule = torch.optim.lr_scheduler.OneCycleLR(
            self.optimizer, learning_rate, epochs * len(self.loader), pct_start=0.2, cycle_momentum=False
        )
        for _ in range(epochs):
            self.one_pass()

    @torch.no_grad()
    def probabilities(self, graphs: list[Data]) -> np.ndarray:
        self.model.eval()
        outputs = [self.model(batch.to(self.device)) for batch in DataLoader(graphs, self.loader.batch_size)]
        return torch.cat(outputs).softmax(1).cpu().numpy()
