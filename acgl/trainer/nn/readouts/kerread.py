"""The kernel readout of Yu et al., 2024."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from acgl.trainer.inputs.batch import Batch
from acgl.trainer.nn.layers import mlp

CENTRES = 4


class KerRead(nn.Module):
    """Compare each channel, as a vector over the graph's nodes, with learned centres.

    H̃ = MLP(H),   c_j = s_j (H̃ w + b),   Z_jl = exp(-‖H̃[:, l] - c_j‖ / β),   z = MLP(Z / ‖Z‖)
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.out_channels = channels
        self.before = mlp(channels, channels, channels)
        self.centre = nn.Linear(channels, 1)
        self.scales = nn.Parameter(torch.ones(CENTRES))
        self.log_beta = nn.Parameter(torch.zeros(()))
        self.after = mlp(CENTRES * channels, channels, channels)

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        h = self.before(h)
        centre = self.centre(h)
        scales = self.scales[:, None]
        total = batch.segments.sum
        # ‖h - s·c‖² expanded, which needs no [nodes, centres, channels] tensor.
        squared = (
            total(h * h)[:, None] - 2 * scales * total(h * centre)[:, None] + scales**2 * total(centre**2)[:, None]
        )
        distances = squared.flatten(1).clamp(min=1e-12).sqrt()  # the root's gradient is infinite at 0
        # The shift cancels in the normalisation. Without it, Z underflows on large graphs.
        shifted = distances - distances.detach().amin(1, keepdim=True)
        return self.after(F.normalize(torch.exp(-shifted / self.log_beta.exp())))
