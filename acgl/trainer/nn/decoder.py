"""The last step of a network, which turns its raw outputs into predictions."""

import torch
from torch import Tensor, nn

from acgl.trainer.evaluation.tasks import Task


class Decoder(nn.Module):
    """Turns the head's raw outputs into predictions, shaped [graphs, targets, width].

    Classes get probabilities. Quantities get values in the labels' units, through `scale` and `shift`.
    """

    shift: Tensor
    scale: Tensor
    classifies: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.kind = task.kind
        shift = torch.zeros(len(task.targets), task.width, dtype=torch.float64)
        scale = torch.ones_like(shift)
        for place, classes in enumerate(task.target_classes):
            if classes is None:
                scale[place, 1:] = 0  # a quantity has only one output
            else:
                shift[place, len(classes) :] = -1e9  # this target has no such class
        self.register_buffer("shift", shift)
        self.register_buffer("scale", scale)
        self.register_buffer("classifies", torch.from_numpy(task.classifies), persistent=False)

    def by_target(self, raw: Tensor) -> Tensor:
        """Reshape [graphs, targets · width] to [graphs, targets, width]."""
        return raw.view(-1, *self.shift.shape)

    def log_probabilities(self, raw: Tensor) -> Tensor:
        return (self.by_target(raw) + self.shift.to(raw.dtype)).log_softmax(2)

    def forward(self, raw: Tensor) -> Tensor:
        """Return probabilities or values."""
        raw = raw.double()
        if self.kind == "classification":
            return self.log_probabilities(raw).exp()
        values = self.by_target(raw) * self.scale + self.shift
        if self.kind == "regression":
            return values
        return torch.where(self.classifies[:, None], self.log_probabilities(raw).exp(), values)
