"""The optimisers. Each has `step`, and its state as `tensors`."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam

_MOMENTUM = 0.9
# The root mean square of a matrix's step, in learning rates.
_STEP = 0.6
_MIN_ROWS = 32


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

    @property
    def tensors(self) -> list[Tensor]:
        return [tensor for state in self.states for tensor in state[1:]]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Move the parameters that have a gradient, and clear it."""
        moving = [state for state in self.states if state[0].grad is not None]
        if not moving:
            return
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


class Muon:
    """Muon for the weight matrices (Jordan et al., 2024), and AdamW for the other parameters.

    A matrix moves along its momentum with all singular values brought near 1, so rare patterns learn as fast as common
    ones. Torch's own class works in bfloat16, which most processors emulate, and on one matrix at a time.
    """

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float, spared: Iterable[Tensor] = ()) -> None:
        """The `spared` among the parameters do not decay."""
        self.weight_decay, self.spared = weight_decay, set(spared)
        self.by_shape: dict[torch.Size, list[Tensor]] = {}
        others: list[Tensor] = []
        for each in parameters:
            is_matrix = each.dim() == 2 and len(each) >= _MIN_ROWS
            (self.by_shape.setdefault(each.shape, []) if is_matrix else others).append(each)
        self.momenta = [own[0].new_zeros(len(own), *shape) for shape, own in self.by_shape.items()]
        self.adams = [
            Adam(own, 0 if is_spared else weight_decay, decoupled=True)
            for is_spared in (False, True)
            if (own := [each for each in others if (each in self.spared) == is_spared])
        ]

    @property
    def tensors(self) -> list[Tensor]:
        return [*self.momenta, *(tensor for each in self.adams for tensor in each.tensors)]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        for (shape, matrices), momentum in zip(self.by_shape.items(), self.momenta, strict=True):
            gradient = torch.stack([torch.zeros_like(each) if each.grad is None else each.grad for each in matrices])
            direction = orthogonalize(gradient.lerp_(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM))
            for each, own in zip(matrices, direction, strict=True):
                if each.grad is not None:
                    each.mul_(1 - learning_rate * self.weight_decay * (each not in self.spared))
                    each.sub_(own, alpha=learning_rate * _STEP * max(shape) ** 0.5)
                    each.grad = None
        for optimizer in self.adams:
            optimizer.step(learning_rate)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps on [count, rows, columns], with Jordan's coefficients."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    result = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(5):
        gram = result @ result.mT
        result = torch.baddbmm(result, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), result, beta=3.4445)
    return result
