"""Explaining predictions: how much each node and each centrality contributes."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from acgl.data.graphset import GraphSet
from acgl.data.structure import Floats, Indices, Structure, rows_of
from acgl.runtime.console import progress
from acgl.trainer.inputs.batch import Batch
from acgl.trainer.models.network_model import NetworkModel
from acgl.trainer.models.run_models import RunModels

STEPS = 12
MIN_SHUFFLES = 3
# Each shuffle predicts once for every measure, so it takes only some of the graphs if they are large or dense.
_EDGES_PER_SHUFFLE = 60_000
_MIN_GRAPHS_PER_SHUFFLE = 10


class NodeShares(NamedTuple):
    """Two figures for each node, as means over a run's models."""

    contributions: Floats
    """Its share of its graph's evidence for a class, or of the predicted value."""
    weights: Floats | None
    """The readout's weight of it, scaled to (0, 1) within its graph. None if the readout has no such weights."""


def node_shares(run: RunModels, graphs: GraphSet, centrality: Floats, target: int, classes: Indices) -> NodeShares:
    """Return each node's part in the prediction of one target. `classes` has the class to explain in each graph."""
    structure = graphs.structure
    contributions = np.zeros(structure.num_nodes)
    weights = np.zeros(structure.num_nodes)
    has_weights = hasattr(run.models[0].network.readout, "node_weights")
    with progress("Contributions", len(run.models) * structure.num_nodes, unit="%") as advance:
        for model, loader in run.loaders(graphs, centrality):
            model.eval()
            for positions in loader.in_order(np.arange(len(graphs))):
                batch = loader.batch(positions)
                rows = rows_of(structure.node_offsets, positions)
                chosen = torch.from_numpy(classes[positions])
                contributions[rows] += _integrated_gradients(model, batch, target, chosen).cpu().numpy()
                if has_weights:
                    with torch.no_grad():
                        weights[rows] += model.network.readout.node_weights(batch).cpu().numpy()  # type: ignore[operator]
                advance(len(rows))
    return NodeShares(contributions / len(run.models), _scaled(weights, structure) if has_weights else None)


def _scaled(weights: Floats, structure: Structure) -> Floats:
    low, high = (
        np.repeat(end.reduceat(weights, structure.node_offsets[:-1]), structure.node_counts)
        for end in (np.minimum, np.maximum)
    )
    varies = high - low > 1e-5 * np.abs(high)  # or else rounding noise would be stretched to the whole range
    return np.where(varies, (weights - low) / np.where(varies, high - low, 1), 0.5)


def evidence(model: NetworkModel, h: Tensor, batch: Batch, target: int, classes: Tensor) -> Tensor:
    """Return [graphs]: the predicted value, or how far the class's logit lies above the mean of the other classes'."""
    assert model.task is not None
    raw = model.network.head(model.network.pool(h, batch))
    if not model.task.classifies[target]:
        return model.decoder(raw)[:, target, 0]
    count = model.task.widths[target]
    logits = raw.view(len(raw), -1, model.task.width)[:, target, :count]
    chosen = logits.gather(1, classes.to(raw.device)[:, None]).squeeze(1)
    return chosen - (logits.sum(1) - chosen) / (count - 1)


def _integrated_gradients(model: NetworkModel, batch: Batch, target: int, classes: Tensor) -> Tensor:
    """Return each node's contribution by integrated gradients (Sundararajan et al., 2017).

    Each node's state moves in a straight line from that of an average training node to its own.
    """
    with torch.no_grad():
        start = model.average_state
        change = model.network.encoder(batch) - start
    slope = torch.zeros_like(change)
    # cuDNN refuses to differentiate a recurrent readout in evaluation mode.
    with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
        for step in range(STEPS):
            h = (start + (step + 0.5) / STEPS * change).requires_grad_()
            slope += torch.autograd.grad(evidence(model, h, batch, target, classes).sum(), h)[0]
    return (slope * change).sum(1) / STEPS


def measure_importance(run: RunModels, graphs: GraphSet, centrality: Floats, target: int) -> Floats:
    """Return [shuffles, measures]: how far predictions move, on average, when one measure is shuffled over all nodes.

    That is the share of probability that changes class, or the absolute change of a value. The models take turns.
    """
    random = np.random.default_rng(0)
    count = max(_MIN_GRAPHS_PER_SHUFFLE, _EDGES_PER_SHUFFLE * len(graphs) // max(len(graphs.structure.edges), 1))
    changes = []
    for shuffle in range(max(MIN_SHUFFLES, len(run.models))):
        single = RunModels.of_networks([run.models[shuffle % len(run.models)]], run.device)
        positions = np.sort(np.random.default_rng(shuffle).permutation(len(graphs))[:count])
        part = graphs.take(positions)
        rows = rows_of(graphs.structure.node_offsets, positions)
        intact = single.outputs(part, centrality[rows])
        donors = random.permutation(len(centrality))[rows]
        row = []
        for measure in range(centrality.shape[1]):
            shuffled = centrality[rows]
            shuffled[:, measure] = centrality[donors, measure]
            row.append(np.abs(single.outputs(part, shuffled) - intact)[0, :, target].sum(1).mean())
        changes.append(row)
    return np.array(changes) / (2 if run.task.classifies[target] else 1)
