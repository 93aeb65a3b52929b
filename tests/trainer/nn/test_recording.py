"""`acgl.ACRead` under tracing, export and compilation, and on a device without float64."""

import io

import networkx as nx
import pytest
import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close

import acgl
from acgl.trainer.nn.readouts.traceable import standardize
from acgl.trainer.training.augment import grow_subgraph
from tests.graphs import AWKWARD, FEATURES, LARGE, ORDINARY, batch_of, dressed

pytestmark = pytest.mark.filterwarnings("error::torch.jit.TracerWarning", "ignore::DeprecationWarning")


class Pooling(nn.Module):
    def __init__(self, by="index", **options):
        super().__init__()
        torch.manual_seed(0)
        self.by = by
        self.readout = acgl.ACRead(FEATURES, num_measures=3, heads=2, **options)

    def forward(self, x, groups, centrality):
        return self.readout(x, **{self.by: groups}, centrality=centrality)

    def inputs(self, *graphs):
        batch = batch_of(*graphs)
        if self.by == "ptr":
            return batch.x, torch.tensor(batch.segments.offsets), batch.centrality
        order = torch.randperm(len(batch.x))
        return batch.x[order], batch.batch[order], batch.centrality[order]


def traced(model, example):
    stored = io.BytesIO()
    torch.jit.save(torch.jit.trace(model, example), stored)
    return torch.jit.load(io.BytesIO(stored.getvalue()))


def exported(model, example):
    program = torch.export.export(model, example, dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}] * 3)
    assert "acgl" not in str(program.graph)
    return program.module()


def compiled(model, example):
    return torch.compile(model, fullgraph=True, dynamic=True, backend="eager")


@pytest.mark.parametrize(
    ("record", "options"),
    [
        (traced, {}),
        (traced, {"by": "ptr", "combine": "linear"}),
        (traced, {"softmax": False}),
        (exported, {}),
        (compiled, {}),
    ],
)
def test_a_recording_is_right_on_more_and_larger_graphs(record, options):
    model = Pooling(**options)
    recording = record(model, model.inputs(ORDINARY, *AWKWARD[:2]))
    for graphs in ([LARGE, *AWKWARD, ORDINARY], [ORDINARY]):
        results = []
        x, *others = model.inputs(*graphs)
        for module in (recording, model):
            pooled = module(x.requires_grad_(), *others)
            results.append([pooled, *torch.autograd.grad(pooled.square().sum(), [x, *module.parameters()])])
        assert_close(*results, atol=1e-3, rtol=1e-3)


class WithoutFloat64(TorchFunctionMode):
    """As on Apple's GPUs."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **(keywords or {}))
        assert getattr(result, "dtype", None) is not torch.float64, function
        return result


def test_no_float64_is_needed():
    model, batch = Pooling(), batch_of(ORDINARY, *AWKWARD)
    with WithoutFloat64():
        pooled = model(batch.x, batch.batch, batch.centrality)
    assert_close(pooled, model.readout.readout(batch.x, batch))


def test_float32_standardises_as_float64_does():
    batch = batch_of(dressed(nx.cycle_graph(150)), LARGE, *AWKWARD)
    found = standardize(batch.centrality, batch.batch, batch.num_graphs)
    assert_close(found, batch.standardized, atol=1e-4, rtol=0)
    assert not found[:150].any()


def test_graphcl_gives_scipy_the_indices_that_its_older_releases_need(monkeypatch):
    from scipy.sparse import csgraph

    search, kinds = csgraph.dijkstra, set()

    def watched(matrix, **options):
        kinds.update({matrix.indices.dtype.name, matrix.indptr.dtype.name})
        return search(matrix, **options)

    monkeypatch.setattr(csgraph, "dijkstra", watched)
    assert len(grow_subgraph(batch_of(LARGE)).x) == 56 and kinds == {"int32"}
