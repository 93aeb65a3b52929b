"""The optimiser."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """Torch's fused Adam, or AdamW if `decoupled`, through its function.

    Its class imports the compiler, which takes longer than a whole fold of a small set, and adds to every step.
    """

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float, decoupled: bool) -> None:
        self.weight_decay, self.decoupled = weight_decay, decoupled
        self.states = [
            (each, torch.zeros_like(each), torch.zeros_like(each), each.new_zeros((), dtype=torch.float32))
            for each in parameters
        ]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Move the parameters that have a gradient, and clear it."""
        moving = [state for state in self.states if state[0].grad is not None]
        parameters, means, squares, counts = map(list, zip(*moving, strict=True))
        adam(
            parameters,
            [each.grad for each in parameters],
            means,
            squares,
            [],
            counts,
            fused=True,
            decoupled_weight_decay=self.decoupled,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for each in parameters:
            each.grad = None
