"""Small pieces that encoders, readouts and heads share."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

_NOISE_LEVELS = 2**16


class BatchNorm(nn.BatchNorm1d):
    """Batch normalisation that also trains on a single row, which has no variance of its own."""

    momentum: float

    def learns_from(self, x: Tensor, repeats: Tensor | None) -> bool:
        """Tell whether these rows are normalised by their own statistics."""
        return self.training and (len(x) > 1 or (repeats is not None and bool(repeats.sum() > 1)))

    def forward(self, x: Tensor, repeats: Tensor | None = None) -> Tensor:
        """Normalise [rows, channels]. With `repeats`, each row counts that many times."""
        learning = self.learns_from(x, repeats)
        if repeats is None or not learning:
            statistics = self.running_mean, self.running_var
            return F.batch_norm(x, *statistics, self.weight, self.bias, learning, self.momentum, self.eps)
        count, mean, variance = moments(x, repeats)
        assert self.running_mean is not None and self.running_var is not None
        self.running_mean.lerp_(mean.detach(), self.momentum)
        self.running_var.lerp_(variance.detach() * count / (count - 1), self.momentum)
        return (x - mean) * (self.weight * (variance + self.eps).rsqrt()) + self.bias


def moments(rows: Tensor, repeats: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the number of rows, and each column's mean and variance, where each row counts `repeats` times."""
    count = repeats.sum()
    shares = repeats.to(rows.dtype) / count
    mean = shares @ rows
    return count, mean, shares @ (rows - mean).square()


def mlp(in_channels: int, hidden: int, out_channels: int) -> nn.Sequential:
    """Return two linear layers with a ReLU between them."""
    return nn.Sequential(nn.Linear(in_channels, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, out_channels))


def dropout(x: Tensor, share: float) -> Tensor:
    """Set a random `share` of the entries to zero and scale up the others, as `F.dropout` does in training.

    On a CPU the noise is 16 bits an entry from NumPy, seeded from torch, whose own noise takes longer than the layer.
    """
    if not (share and x.is_cpu and len(x) > 1):
        return F.dropout(x, share)
    words = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(x.numel() // 4 + 1)
    threshold = round(share * _NOISE_LEVELS)
    kept = words.view(np.uint16)[: x.numel()].reshape(x.shape) >= threshold
    return x * torch.from_numpy(kept * np.float32(_NOISE_LEVELS / (_NOISE_LEVELS - threshold)))
