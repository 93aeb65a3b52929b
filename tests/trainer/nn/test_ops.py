"""The fused kernels against plain torch in float64, in values and gradients."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from acgl.trainer.inputs.batch import Routes
from acgl.trainer.inputs.segments import Segments
from acgl.trainer.nn.encoders import GCNLayer, SAGELayer
from acgl.trainer.nn.layers import BatchNorm, dropout
from acgl.trainer.nn.ops.attention import attend, attend_padded
from acgl.trainer.nn.ops.gate import softmax_pool
from acgl.trainer.nn.ops.messages import propagate
from acgl.trainer.nn.ops.residual import add_activated
from tests.graphs import AWKWARD, CPU, FEATURES, ORDINARY, batch_of

sizes = st.lists(st.integers(1, 70), min_size=1, max_size=5)
seeds = st.integers(0, 2**16)


def assert_same(fused, plain, *inputs, tolerance=2e-5):
    single = [tensor.float().requires_grad_() for tensor in inputs]
    double = [tensor.float().double().requires_grad_() for tensor in inputs]
    actual, expected = fused(*single), plain(*double)
    pull = torch.randn(expected.shape)
    gradients = torch.autograd.grad(actual, single, pull), torch.autograd.grad(expected, double, pull.double())
    for got, wanted in zip([actual, *gradients[0]], [expected, *gradients[1]], strict=True):
        assert_close(
            got.double(),
            wanted,
            rtol=0,
            atol=tolerance * (1 + float(wanted.detach().norm(np.inf) if wanted.numel() else 0)),
        )


@given(sizes, st.integers(1, 5), st.sampled_from([1, 9]), st.sampled_from([0.1, 1, 20]), seeds)
def test_attention(sizes, heads, columns, sharpness, seed):
    torch.manual_seed(seed)
    keys = torch.randn(sum(sizes), columns)

    def plain(similarity):
        parts = [(own @ similarity @ own.T).softmax(2) @ own for own in keys.double().split(sizes)]
        return torch.cat(parts, dim=1).transpose(0, 1).flatten(1)

    segments, similarity = Segments(np.array(sizes), CPU), sharpness * torch.randn(heads, columns, columns)
    assert_same(
        lambda tensor: attend(keys, tensor, segments), plain, similarity, tolerance=2e-5 * max(1, 5 * sharpness)
    )


@given(sizes, seeds)
def test_attention_over_merged_rows_equals_torchs_own_over_the_nodes(sizes, seed):
    torch.manual_seed(seed)
    keys = torch.randn(sum(sizes), 9)
    repeats = torch.randint(1, 4, (len(keys),))
    merged = Segments(np.array(sizes), CPU, repeats.float())
    nodes = Segments(np.array([int(part.sum()) for part in repeats.split(sizes)]), CPU)

    def plain(similarity):
        return attend_padded(keys.double().repeat_interleave(repeats, 0), similarity, nodes)[repeats.cumsum(0) - 1]

    for function in (attend, attend_padded):
        assert_same(partial(function, keys, segments=merged), plain, torch.randn(4, 9, 9) / 3)


@given(st.integers(1, 30), st.integers(1, 40), st.booleans(), seeds)
def test_a_residual_step_equals_torchs_normalisation_of_the_repeated_rows(rows, channels, fused, seed):
    torch.manual_seed(seed)
    repeats = torch.randint(1 + (rows == 1), 4, (rows,))
    ours = BatchNorm(channels, dtype=torch.float32 if fused else torch.float64)
    theirs = torch.nn.BatchNorm1d(channels).double()
    del ours.weight, ours.bias, theirs.weight, theirs.bias

    def merged(*inputs):
        h, x, ours.weight, ours.bias = (tensor.to(ours.running_mean) for tensor in inputs)
        return add_activated(h, x, ours, Segments(np.array([rows]), CPU, repeats.float()))

    def plain(h, x, weight, bias):
        theirs.weight, theirs.bias = weight, bias
        return h + theirs(x.repeat_interleave(repeats, 0)).relu()[repeats.cumsum(0) - 1]

    x = 5 + torch.rand(rows, channels).argsort(0).float()
    assert_same(merged, plain, torch.randn(rows, channels), x, *torch.randn(2, channels), tolerance=2e-4)
    assert_close(ours.running_mean.double(), theirs.running_mean, atol=1e-5, rtol=1e-5)
    assert_close(ours.running_var.double(), theirs.running_var, atol=1e-5, rtol=1e-5)


@given(sizes, seeds)
def test_sum_over_graphs(sizes, seed):
    torch.manual_seed(seed)

    def plain(values):
        return torch.stack([own.sum(0) for own in values.split(sizes)])

    assert_same(Segments(np.array(sizes), CPU).sum, plain, torch.randn(sum(sizes), 5))


def test_torchs_attention_keeps_memory_linear_in_the_nodes_for_its_backward_pass():
    dtype = torch.float64

    def saved_numbers(size):
        counts, segments = [], Segments(np.array([size, *[3] * 20]), CPU)
        with torch.autograd.graph.saved_tensors_hooks(
            lambda tensor: counts.append(tensor.numel()) or tensor, lambda tensor: tensor
        ):
            attend(
                torch.randn(size + 60, 9, dtype=dtype), torch.randn(8, 9, 9, dtype=dtype, requires_grad=True), segments
            )
        return sum(counts) / (size + 60)

    assert saved_numbers(2000) < 1.2 * saved_numbers(200) < 1000


@given(sizes, st.integers(1, 40), st.sampled_from([1, 200]), seeds)
def test_softmax_pool(sizes, channels, sharpness, seed):
    torch.manual_seed(seed)
    segments = Segments(np.array(sizes), CPU)

    def plain(scores, h):
        return torch.stack(
            [(s.softmax(0) * own).sum(0) for s, own in zip(scores.split(sizes), h.split(sizes), strict=True)]
        )

    scores, h = torch.randn(2, sum(sizes), channels)
    assert_same(lambda *inputs: softmax_pool(*inputs, segments), plain, sharpness * scores, h)


@given(st.integers(1, 30), st.integers(0, 60), st.integers(1, 40), st.booleans(), seeds)
def test_propagation(nodes, count, channels, with_edge_states, seed):
    torch.manual_seed(seed)
    routes = Routes(torch.randint(nodes, (count, 2)), torch.rand(count), (1, 1), *torch.rand(2, nodes, 2))

    def either(h, edge_h=None):
        return propagate(h, routes, edge_h)

    assert_same(either, either, torch.randn(nodes, channels), *[torch.randn(count, channels)] * with_edge_states)


def test_dropout_drops_its_share_scales_the_rest_and_follows_torchs_seed():
    x = torch.rand(2000, 50) + 1
    torch.manual_seed(0)
    dropped = dropout(x, 0.3)
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert_close(dropped, x * (dropped != 0) / 0.7, atol=1e-3, rtol=1e-4)
    assert not dropout(x, 0.3).equal(dropped)
    torch.manual_seed(0)
    assert dropout(x, 0.3).equal(dropped)


def test_not_a_number_is_not_swallowed():
    segments, broken = Segments(np.array([3]), CPU), torch.full((3, 9), torch.nan)
    assert attend(torch.randn(3, 9), torch.full((1, 9, 9), torch.nan), segments).isnan().all()
    assert softmax_pool(broken, torch.ones(3, 9), segments).isnan().all()
    assert dropout(broken, 0.5).isnan().all()
    assert add_activated(torch.ones(3, 9), broken, BatchNorm(9), segments).isnan().all()


@pytest.mark.parametrize("layer", [GCNLayer, SAGELayer])
@pytest.mark.parametrize("directed", [False, True])
def test_gathering_the_features_equals_gathering_their_embedding(layer, directed):
    torch.manual_seed(0)
    batch = replace(batch_of(ORDINARY, *AWKWARD, edge_features=False), directed=directed)
    embed = torch.nn.Linear(FEATURES, 8)
    convolution = layer(8, 0, directed)
    results = convolution.after(embed, batch), convolution(embed(batch.x), batch)
    parameters = [*embed.parameters(), *convolution.parameters()]
    assert_close(*results)
    assert_close(*(torch.autograd.grad(result.sin().mean(), parameters) for result in results))
