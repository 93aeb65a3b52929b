"""The fused kernels against plain torch in float64, in values and gradients."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from acgl.trainer.inputs.segments import Segments
from acgl.trainer.nn.layers import BatchNorm
from acgl.trainer.nn.ops.attention import attend, attend_padded
from acgl.trainer.nn.ops.gate import softmax_pool
from acgl.trainer.nn.ops.messages import propagate
from acgl.trainer.nn.ops.residual import add_activated
from tests.graphs import CPU

sizes = st.lists(st.integers(1, 70), min_size=1, max_size=5)
seeds = st.integers(0, 2**16)


def assert_same(fused, plain, *inputs, tolerance=2e-5):
    single = [each.float().requires_grad_() for each in inputs]
    double = [each.float().double().requires_grad_() for each in inputs]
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
    assert_same(lambda each: attend(keys, each, segments), plain, similarity, tolerance=2e-5 * max(1, 5 * sharpness))


@given(sizes, seeds)
def test_the_attention_operator_equals_torchs_own_attention(sizes, seed):
    torch.manual_seed(seed)
    keys, segments = torch.randn(sum(sizes), 9), Segments(np.array(sizes), CPU)
    assert_same(
        lambda similarity: torch.ops.acgl.attend(keys, similarity, torch.from_numpy(segments.offsets))[0].T,
        lambda similarity: attend_padded(keys.double(), similarity, segments),
        torch.randn(4, 9, 9) / 3,
    )


def test_the_attention_operator_keeps_torchs_contract():
    """Its schema, its gradient's registration, its shapes without data, and its results when traced."""
    inputs = torch.randn(20, 9), torch.randn(4, 9, 9, requires_grad=True), torch.tensor([0, 3, 20])
    assert set(torch.library.opcheck(torch.ops.acgl.attend.default, inputs).values()) == {"SUCCESS"}


@given(sizes, seeds)
def test_sum_over_graphs(sizes, seed):
    torch.manual_seed(seed)

    def plain(values):
        return torch.stack([own.sum(0) for own in values.split(sizes)])

    assert_same(Segments(np.array(sizes), CPU).sum, plain, torch.randn(sum(sizes), 5))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_attention_keeps_memory_linear_in_the_nodes_for_its_backward_pass(dtype):
    def saved_numbers(size):
        counts, segments = [], Segments(np.array([size, *[3] * 20]), CPU)
        with torch.autograd.graph.saved_tensors_hooks(
            lambda each: counts.append(each.numel()) or each, lambda each: each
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
    edges, weights, own = torch.randint(nodes, (count, 2)), torch.rand(count), torch.rand(nodes)

    def either(h, edge_h=None):
        return propagate(h, edges, weights.to(h.dtype), own.to(h.dtype), edge_h)

    assert_same(either, either, torch.randn(nodes, channels), *[torch.randn(count, channels)] * with_edge_states)


@given(st.integers(8, 200), st.integers(1, 40), seeds)
def test_normalised_residual_and_its_running_statistics(rows, channels, seed):
    torch.manual_seed(seed)
    norm = BatchNorm(channels)
    torch.nn.init.normal_(norm.weight), torch.nn.init.normal_(norm.bias)
    reference = torch.nn.BatchNorm1d(channels).double()
    reference.load_state_dict(norm.state_dict())
    h, x = torch.randn(2, rows, channels)

    def with_parameters(module, function):
        def run(h, x, weight, bias):
            own = copy.copy(module)
            own._parameters = {"weight": weight, "bias": bias}
            return function(h, x, own)

        return run

    fused = with_parameters(norm, lambda h, x, own: add_activated(h, x, own, 0))
    plain = with_parameters(reference, lambda h, x, own: h + own(x).relu())
    assert_same(fused, plain, h, 3 * x + 5, norm.weight.detach(), norm.bias.detach())
    assert_close([norm.running_mean, norm.running_var], [reference.running_mean.float(), reference.running_var.float()])


def test_dropout_drops_its_share_and_scales_the_rest_in_both_passes():
    torch.manual_seed(0)
    norm, x = BatchNorm(50), torch.randn(2000, 50, requires_grad=True)
    torch.nn.init.constant_(norm.bias, 10)
    dropped = add_activated(torch.zeros_like(x), x, norm, 0.3)
    expected = norm(x) * (dropped != 0) / 0.7
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    pull, inputs = torch.randn_like(x), (x, norm.weight, norm.bias)
    assert_close(dropped, expected, atol=1e-3, rtol=1e-4)
    assert_close(
        torch.autograd.grad(dropped, inputs, pull), torch.autograd.grad(expected, inputs, pull), atol=1e-3, rtol=1e-3
    )


def test_not_a_number_is_not_swallowed():
    segments, broken = Segments(np.array([3]), CPU), torch.full((3, 9), torch.nan)
    assert attend(torch.randn(3, 9), torch.full((1, 9, 9), torch.nan), segments).isnan().all()
    assert softmax_pool(broken, torch.ones(3, 9), segments).isnan().all()
    assert add_activated(torch.ones(3, 9), broken, BatchNorm(9), 0).isnan().all()
