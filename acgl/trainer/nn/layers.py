"""Small pieces that encoders, readouts and heads share."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

_NOISE_LEVELS = 2**16


class BatchNorm(nn.BatchNorm1d):
    """Batch normalisation that also trains on a single row, which has no variance of its own."""

    def forward(self, x: Tensor) -> Tensor:
        from_batch = self.training and len(x) > 1
        return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, from_batch, 0.1, self.eps)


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
