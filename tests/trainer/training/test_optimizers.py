import copy

import pytest
import torch

from acgl.trainer.training.optimizers import Adam, Muon, orthogonalize


@pytest.mark.parametrize("reference", [torch.optim.Adam, torch.optim.AdamW])
def test_steps_equal_those_of_torchs_class_even_when_a_layer_sits_some_out(reference):
    torch.manual_seed(0)
    ours = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Linear(3, 3))
    theirs = copy.deepcopy(ours)
    own = Adam(ours.parameters(), 0.3, decoupled=reference is torch.optim.AdamW)
    stock = reference(theirs.parameters(), weight_decay=0.3, fused=True)
    for step in range(1, 8):
        x = torch.randn(5, 3)
        stock.zero_grad()
        for model in (ours, theirs):
            model[: 1 + step % 2](x).square().sum().backward()
        own.step(0.1 / step)
        stock.param_groups[0]["lr"] = 0.1 / step
        stock.step()
    assert all(map(torch.equal, ours.parameters(), theirs.parameters()))


@pytest.mark.parametrize("shape", [(32, 64), (64, 20)])
def test_orthogonalizing_keeps_the_singular_vectors_and_evens_out_the_values(shape):
    torch.manual_seed(0)
    matrices = torch.randn(3, *shape) * torch.tensor([1e-3, 1, 1e3])[:, None, None]
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    in_their_basis = left.mT @ orthogonalize(matrices) @ right.mT
    values = in_their_basis.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(in_their_basis, values.diag_embed(), atol=1e-4, rtol=0)
    assert values.min() > 0.6 and values.max() < 1.25


def test_muon_follows_torchs_class_within_its_rounding():
    torch.manual_seed(0)
    ours = torch.nn.Linear(40, 32)
    theirs, start = copy.deepcopy(ours), ours.weight.detach().clone()
    own = Muon(ours.parameters(), 0.3)
    # Torch scales its step to 0.2 learning rates, and acgl to 0.6.
    stock = torch.optim.Muon([theirs.weight], 0.03, weight_decay=0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        x = torch.randn(200, 40)
        stock.zero_grad()
        for model in (ours, theirs):
            (x @ model.weight.T + model.bias * 0).square().sum().backward()
        own.step(0.01)
        stock.step()
    assert (ours.weight - theirs.weight).norm() < 0.05 * (theirs.weight - start).norm()
