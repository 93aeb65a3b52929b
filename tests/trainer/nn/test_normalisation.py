"""A trained model normalises with the statistics of its own weights."""

import copy
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from acgl.config.settings import Settings
from acgl.data.graphset import Fold
from acgl.data.read import read_graphs
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.inputs.loader import Loader
from acgl.trainer.inputs.problem import Problem
from acgl.trainer.nn.encoders import ENCODERS
from acgl.trainer.nn.readouts import READOUTS
from acgl.trainer.training.fit_fold import fit_network
from tests.graphs import CPU

TRAIN, OTHERS = np.arange(16), np.arange(16, 24)
# Each encoder and each readout, in pairs that a seed draws.
PAIRS = list(zip(np.resize(np.random.default_rng(0).permutation(list(ENCODERS)), len(READOUTS)), READOUTS, strict=True))


class OwnEncoder(nn.Module):
    """Torch's own layer after dropout and on three dimensions, and one that its author froze."""

    def __init__(self, in_channels, width):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(in_channels, 2 * width), nn.Dropout(0.5), nn.Unflatten(1, (width, 2)))
        self.norm = nn.BatchNorm1d(width)
        self.frozen = nn.BatchNorm1d(width)

    def train(self, mode=True):
        super().train(mode)
        self.frozen.eval()
        return self

    def forward(self, batch):
        return self.frozen(self.norm(self.layers(batch.x)).relu().sum(2))


@pytest.fixture(scope="module")
def graphs():
    random, networks = np.random.default_rng(0), []
    for number in range(24):
        network = nx.gnp_random_graph(int(random.integers(5, 12)), 0.3 + 0.3 * (number % 2), seed=number)
        network.graph["y"] = "ab"[number % 2]
        nx.set_node_attributes(network, {node: random.normal() for node in network}, "charge")
        networks.append(network)
    return read_graphs(networks)


def trained(graphs, valid=None, **options):
    """Return the result of two steps, and a loader of all graphs."""
    settings = Settings(**{"measures": ("degree",), "width": 8, "epochs": 1, "batch_size": 8, "dropout": 0.3} | options)
    centrality = graphs.structure.degrees()[:, None].astype(float)
    problem = Problem(graphs=graphs, centrality=centrality, settings=settings)
    if settings.method is None:
        problem = replace(problem, task=Task.infer(graphs), metric="accuracy")
    fitted = fit_network(problem, Fold(TRAIN, OTHERS, valid), CPU)
    featurizer = fitted.model.featurizer
    return fitted, Loader(featurizer.encode(featurizer.derive(graphs, centrality)), CPU)


def with_exact_statistics(model, loader):
    """Measure in NumPy, graph by graph. Each round makes at least one more layer right."""
    model = copy.deepcopy(model).eval()
    norms = [module for name, module in model.named_modules() if isinstance(module, nn.BatchNorm1d)]
    inputs = {norm: [] for norm in norms if norm is not getattr(model.network.encoder, "frozen", None)}
    for norm in inputs:
        norm.reset_running_stats()
        norm.register_forward_hook(lambda norm, given, _: inputs[norm].append(given[0].numpy().astype(float)))
    with torch.no_grad():
        for _ in inputs:
            for position in TRAIN:
                model(loader.batch(position[None]))
            for norm, seen in inputs.items():
                rows = np.concatenate(seen)
                axes = (0, *range(2, rows.ndim))
                norm.running_mean[:] = torch.tensor(rows.mean(axes))
                norm.running_var[:] = torch.tensor(rows.var(axes))
                seen.clear()
    return model


@pytest.mark.parametrize(
    "options",
    [
        *({"encoder": str(encoder), "readout": readout} for encoder, readout in PAIRS),
        {"method": "infograph"},
        {"method": "graphcl"},
        {"valid": OTHERS, "epochs": 3},
    ],
    ids=lambda options: "-".join(value if isinstance(value, str) else name for name, value in options.items()),
)
def test_a_briefly_trained_model_predicts_as_with_the_exact_statistics(graphs, options):
    fitted, loader = trained(graphs, **options)
    expected = with_exact_statistics(fitted.model, loader).outputs(loader)
    assert_allclose(fitted.model.outputs(loader), expected, atol=2e-4, rtol=1e-4)
    assert_allclose(fitted.outputs, expected[OTHERS], atol=2e-4, rtol=1e-4)


def test_a_users_own_layers_are_measured_unless_frozen(graphs, monkeypatch):
    monkeypatch.setitem(ENCODERS, "own", OwnEncoder)
    fitted, loader = trained(graphs, encoder="own")
    assert_allclose(
        fitted.model.outputs(loader), with_exact_statistics(fitted.model, loader).outputs(loader), atol=1e-4
    )
    assert fitted.model.network.encoder.frozen.running_var.eq(1).all()


def test_every_validation_scores_the_model_that_stopping_there_would_save(graphs):
    curve = trained(graphs, valid=OTHERS, epochs=3, schedule="constant")[0].state.curve
    for epoch in curve:
        probabilities = trained(graphs, epochs=epoch.epoch, schedule="constant")[0].outputs[:, 0]
        assert epoch.valid_loss == pytest.approx(-np.log(probabilities[np.arange(8), OTHERS % 2]).mean(), abs=1e-5)


def test_graphs_too_large_for_one_batch_are_all_counted(graphs, monkeypatch):
    """The first layer's inputs depend on no statistics, so its own are exact in any number of batches."""
    monkeypatch.setattr("acgl.trainer.nn.normalisation._VALUES_PER_BATCH", 1)
    fitted, loader = trained(graphs, batch_size=3)
    found, exact = (
        model.network.encoder.blocks[0].norm for model in (fitted.model, with_exact_statistics(fitted.model, loader))
    )
    assert_allclose(found.running_mean, exact.running_mean, atol=1e-5)
    assert_allclose(found.running_var, exact.running_var, rtol=1e-4)
