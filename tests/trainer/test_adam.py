import copy

import pytest
import torch

from acgl.trainer.adam import Adam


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
