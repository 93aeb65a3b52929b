"""Explaining predictions: how much each node and each centrality contributes."""

from collections.abc import Callable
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
from acgl.trainer.nn.network import Network
from acgl.trainer.nn.readouts.acread import ACReadout, FixedCentrality
from acgl.trainer.nn.readouts.standard import Mean, Sum

STEPS = 12
_WEIGHTED_SUMS = (ACReadout, FixedCentrality, Sum, Mean)
MIN_SHUFFLES = 3
# Among a few nodes, one shuffle says little and costs little.
_FEW_NODES = 500
_SHUFFLES_OF_FEW_NODES = 10
# Each shuffle predicts once for every measure, so it takes only some of the graphs if they are large or dense.
_EDGES_PER_SHUFFLE = 60_000
_MIN_GRAPHS_PER_SHUFFLE = 10


class NodeShares(NamedTuple):
    """What the nodes do to the prediction of one target. The nodes' figures are means over a run's models."""

    contributions: Floats
    """Each node's share of its graph's evidence for a class, or of the predicted value."""
    weights: Floats | None
    """The readout's weight of each node, scaled to (0, 1) within its graph. None if it has no such weights."""
    with_average_nodes: Floats
    """[models, graphs, classes or 1]: the probabilities or values from which the contributions start."""
    with_own_nodes: Floats
    """Those at which they end."""


def node_shares(run: RunModels, graphs: GraphSet, centrality: Floats, target: int, classes: Indices) -> NodeShares:
    """Return each node's part in the prediction of one target. `classes` has the class to explain in each graph."""
    structure = graphs.structure
    count = len(run.models)
    width = run.task.widths[target]
    contributions = np.zeros(structure.num_nodes)
    weights = np.zeros(structure.num_nodes)
    ends = np.zeros((2, count, len(graphs), width))
    has_weights = all(hasattr(model.network.readout, "node_weights") for model in run.models)  # tuned folds differ
    with progress("Contributions", count * structure.num_nodes, unit="%") as advance:
        for number, (model, loader) in enumerate(run.loaders(graphs, centrality)):
            model.eval()
            for positions in loader.in_order(np.arange(len(graphs))):
                batch = loader.batch(positions)
                rows = rows_of(structure.node_offsets, positions)
                parts, outputs = _integrated_gradients(model, batch, target, torch.from_numpy(classes[positions]))
                contributions[rows] += parts.cpu().numpy()
                ends[:, number, positions] = outputs[:, :, target, :width].cpu().numpy()
                if has_weights:
                    with torch.no_grad():
                        weights[rows] += model.network.readout.node_weights(batch).cpu().numpy()  # type: ignore[operator]
                advance(len(rows))
    return NodeShares(contributions / count, _scaled(weights, structure) if has_weights else None, *ends)


def _scaled(weights: Floats, structure: Structure) -> Floats:
    low, high = (
        np.repeat(end.reduceat(weights, structure.node_offsets[:-1]), structure.node_counts)
        for end in (np.minimum, np.maximum)
    )
    varies = high - low > 1e-5 * np.abs(high)  # or else rounding noise would be stretched to the whole range
    return np.where(varies, (weights - low) / np.where(varies, high - low, 1), 0.5)


def _evidence(model: NetworkModel, embeddings: Tensor, target: int, classes: Tensor) -> Tensor:
    """Return [graphs]: the predicted value, or how far the class's logit lies above the mean of the other classes'."""
    assert model.task is not None
    raw = model.network.head(embeddings)
    if not model.task.classifies[target]:
        return model.decoder(raw)[:, target, 0]
    count = model.task.widths[target]
    logits = raw.view(len(raw), -1, model.task.width)[:, target, :count]
    chosen = logits.gather(1, classes.to(raw.device)[:, None]).squeeze(1)
    return chosen - (logits.sum(1) - chosen) / (count - 1)


def _integrated_gradients(model: NetworkModel, batch: Batch, target: int, classes: Tensor) -> tuple[Tensor, Tensor]:
    """Return each node's contribution by integrated gradients (Sundararajan et al., 2017), and both ends' outputs.

    Each node's state moves in a straight line from that of an average training node to its own.
    """
    network = model.network
    with torch.no_grad():
        states = network.encoder(batch)
        change = states - model.average_state
    shares = [(step + 0.5) / STEPS for step in range(STEPS)]
    # cuDNN refuses to differentiate a recurrent readout in evaluation mode.
    with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
        embed, is_straight = _embeddings_on_the_way(network, batch, states.requires_grad_(), change)
        slope = torch.zeros_like(change)
        # Steps that each pool the states are differentiated one by one, to hold only one in memory.
        for together in [shares] if is_straight else [[share] for share in shares]:
            evidence = torch.stack([_evidence(model, embed(share), target, classes) for share in together])
            slope += torch.autograd.grad(evidence.sum(), states, retain_graph=True)[0]
    with torch.no_grad():
        ends = torch.stack([model.decoder(network.head(embed(share))) for share in (0, 1)])
    return (slope * change).sum(1) / STEPS, ends


def _embeddings_on_the_way(
    network: Network, batch: Batch, states: Tensor, change: Tensor
) -> tuple[Callable[[float], Tensor], bool]:
    """Return a function from a share of the way to the embeddings there, and whether they move in a straight line.

    A weighted sum moves in a straight line when the states do, so its costly weights are needed only at the two ends.
    """

    def states_at(share: float) -> Tensor:
        return states.sub(change, alpha=1 - share)

    def between_ends(pool: Callable[[Tensor, Batch], Tensor]) -> Callable[[float], Tensor]:
        last = pool(states, batch)
        with torch.no_grad():
            whole_way = last - pool(states_at(0), batch)
        return lambda share: last.sub(whole_way, alpha=1 - share)

    if type(network.readout) not in _WEIGHTED_SUMS:
        return lambda share: network.pool(states_at(share), batch), False
    if network.with_peaks:
        read_out = between_ends(network.readout)
        return lambda share: network.with_extras(read_out(share), states_at(share), batch), False
    return between_ends(network.pool), True


def measure_importance(run: RunModels, graphs: GraphSet, centrality: Floats, target: int) -> Floats:
    """Return [shuffles, measures]: how far predictions move, on average, when one measure is shuffled over all nodes.

    That is the share of probability that changes class, or the absolute change of a value. The models take turns.
    """
    random = np.random.default_rng(0)
    count = max(_MIN_GRAPHS_PER_SHUFFLE, _EDGES_PER_SHUFFLE * len(graphs) // max(len(graphs.structure.edges), 1))
    fewest = _SHUFFLES_OF_FEW_NODES if len(centrality) <= _FEW_NODES else MIN_SHUFFLES
    changes = np.zeros((max(fewest, len(run.models)), centrality.shape[1]))
    with progress("Ranking the measures", changes.size, unit="%") as advance:
        for shuffle in range(len(changes)):
            single = RunModels.of_networks([run.models[shuffle % len(run.models)]], run.device)
            positions = np.sort(np.random.default_rng(shuffle).permutation(len(graphs))[:count])
            part = graphs.take(positions)
            rows = rows_of(graphs.structure.node_offsets, positions)
            intact = single.outputs(part, centrality[rows])
            donors = random.permutation(len(centrality))[rows]
            for measure in range(centrality.shape[1]):
                shuffled = centrality[rows]
                shuffled[:, measure] = centrality[donors, measure]
                changes[shuffle, measure] = np.abs(single.outputs(part, shuffled) - intact)[0, :, target].sum(1).mean()
                advance(1)
    return changes / (2 if run.task.classifies[target] else 1)
