"""The optimisers. Each has a `step` method, and lists its state as `tensors` for checkpoints."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam

_MOMENTUM = 0.9
# The root mean square of a matrix's step, in learning rates.
_STEP = 0.6
_MIN_ROWS = 32


class Adam:
    """Adam, or AdamW if `decoupled`, through torch's functional form.

    The class `torch.optim.Adam` imports torch's compiler, which takes longer than a whole fold of a small set, and it
    adds to every step.
    """

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float, decoupled: bool) -> None:
        self.weight_decay = weight_decay
        self.decoupled = decoupled
        # The parameter, the running means of its gradient and of its square, and the number of steps taken.
        self.states = [
            (tensor, torch.zeros_like(tensor), torch.zeros_like(tensor), tensor.new_zeros((), dtype=torch.float32))
            for tensor in parameters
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
            [parameter.grad for parameter in parameters],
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
        for parameter in parameters:
            parameter.grad = None


class Muon:
    """Muon for the weight matrices (Jordan et al., 2024), and AdamW for the other parameters.

    A matrix moves along its momentum with all singular values brought near 1, so rare patterns learn as fast as common
    ones. Torch's own class works in bfloat16, which most processors emulate, and on one matrix at a time.
    """

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float, spared: Iterable[Tensor] = ()) -> None:
        """Sort the parameters into matrices and others. Those in `spared` get no weight decay."""
        self.weight_decay = weight_decay
        self.decaying: list[Tensor] = []
        self.by_shape: dict[torch.Size, list[Tensor]] = {}
        others: list[Tensor] = []
        spared = set(spared)
        for parameter in parameters:
            is_matrix = parameter.dim() == 2 and len(parameter) >= _MIN_ROWS
            (self.by_shape.setdefault(parameter.shape, []) if is_matrix else others).append(parameter)
            if parameter not in spared:
                self.decaying.append(parameter)
        self.momenta = [matrices[0].new_zeros(len(matrices), *shape) for shape, matrices in self.by_shape.items()]
        self.adam = Adam(sorted(others, key=spared.__contains__), 0, decoupled=True)  # the order in checkpoints

    @property
    def tensors(self) -> list[Tensor]:
        return [*self.momenta, *self.adam.tensors]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Move the parameters that have a gradient, and clear it. Matrices of one shape are handled together."""
        kept_share = torch.tensor(1 - learning_rate * self.weight_decay)
        for parameter in self.decaying:
            if parameter.grad is not None:
                parameter.mul_(kept_share)
        for (shape, matrices), momentum in zip(self.by_shape.items(), self.momenta, strict=True):
            gradients = [torch.zeros_like(matrix) if matrix.grad is None else matrix.grad for matrix in matrices]
            stacked = torch.stack(gradients)
            momentum.lerp_(stacked, 1 - _MOMENTUM)
            directions = orthogonalize(stacked.lerp_(momentum, _MOMENTUM)).unbind()
            for matrix, direction in zip(matrices, directions, strict=True):
                if matrix.grad is not None:
                    matrix.sub_(direction, alpha=learning_rate * _STEP * max(shape) ** 0.5)
                    matrix.grad = None
        self.adam.step(learning_rate)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Bring the singular values of [count, rows, columns] near 1, by five of Jordan's Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT.contiguous()).mT
    result = matrices / torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True).add_(1e-7)
    for _ in range(5):
        gram = torch.bmm(result, result.mT)
        result = torch.baddbmm(result, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), result, beta=3.4445)
    return result
