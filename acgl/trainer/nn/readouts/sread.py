"""The structural semantic readout of Lee et al., 2021."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from acgl.trainer.inputs.batch import Batch

PROTOTYPES = 4
SOFTNESS = 0.01


class SRead(nn.Module):
    """Group the nodes by their nearest prototype in cosine distance, and return the groups' sums side by side."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.out_channels = PROTOTYPES * channels
        self.prototypes = nn.Parameter(torch.randn(PROTOTYPES, channels))
        self.placed = False

    def distances(self, h: Tensor) -> Tensor:
        """Return [nodes, prototypes]. The prototypes follow the encoder's states, and do not pull on them."""
        return 1 - F.normalize(h.detach()) @ F.normalize(self.prototypes).T

    def auxiliary_loss(self, h: Tensor, batch: Batch) -> Tensor:
        """Return the loss that moves the prototypes: the mean soft minimum of each node's distances."""
        return (-SOFTNESS * torch.logsumexp(-self.distances(h) / SOFTNESS, dim=1)).mean()

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        with torch.no_grad():
            if self.training and not self.placed:
                # A prototype that starts far from all states is nearest to none, and so would never move.
                chosen = torch.randint(len(h), (PROTOTYPES,), device=h.device)
                self.prototypes.copy_(F.normalize(h[chosen]) + 0.1 * F.normalize(self.prototypes))
                self.placed = True
            groups = batch.batch * PROTOTYPES + self.distances(h).argmin(1)
        sums = h.new_zeros(batch.num_graphs * PROTOTYPES, h.shape[1]).index_add_(0, groups, h)
        return sums.view(batch.num_graphs, -1)
