"""The readouts that weight nodes by their centralities."""

import torch
from torch import Tensor, nn

from acgl.trainer.inputs.batch import Batch
from acgl.trainer.inputs.segments import Segments
from acgl.trainer.nn.ops.attention import attend
from acgl.trainer.nn.ops.gate import softmax_pool

HEAD_SIZE = 16


class ACReadout(nn.Module):
    """The adaptive centrality readout of Yu, Wu, Lu, Wang and Wang (IJCAI 2025).

    With Ĉ the standardised centralities times a learned w, and attention running within each graph:

        Y_h = softmax(Ĉ Wq_h (Ĉ Wk_h)ᵀ / √16) Ĉ Wv_h,   Ξ = [Y_1 … Y_H] Wo,   z = Σ_v softmax_v(Ξ)_v ⊙ h_v

    Ĉ has few columns, so w, Wq and Wk are multiplied into one small matrix per head, and w, Wv and Wo into another.
    The keys and values of every head are then the standardised centralities themselves.
    """

    def __init__(
        self, channels: int, num_measures: int, heads: int = 8, combine: str = "hadamard", softmax: bool = True
    ) -> None:
        super().__init__()
        self.out_channels = channels
        self.softmax = softmax
        self.w = nn.Parameter(torch.empty(num_measures))
        self.query = nn.Parameter(torch.empty(heads, num_measures, HEAD_SIZE))
        self.key = nn.Parameter(torch.empty(heads, num_measures, HEAD_SIZE))
        self.value = nn.Parameter(torch.empty(heads, num_measures, HEAD_SIZE))
        self.out = nn.Parameter(torch.empty(heads, HEAD_SIZE, channels))
        self.score = nn.Parameter(torch.empty(channels, 1)) if combine == "linear" else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.ones_(self.w)
        for weight in (self.query, self.key, self.value):
            nn.init.normal_(weight, std=len(self.w) ** -0.5)
        nn.init.normal_(self.out, std=(len(self.out) * HEAD_SIZE) ** -0.5)
        if self.score is not None:
            nn.init.normal_(self.score, std=len(self.score) ** -0.5)

    def matrices(self) -> tuple[Tensor, Tensor]:
        """Return the weights multiplied out: each head's similarity of measures, and the map from all heads to Ξ."""
        w = self.w.unsqueeze(1)
        similarity = torch.bmm(w * self.query, (w * self.key).mT) / HEAD_SIZE**0.5
        projection = torch.bmm(w * self.value, self.out).flatten(0, 1)
        if self.score is not None:
            projection = projection @ self.score
        return similarity, projection

    def adaptive_centrality(self, standardized: Tensor, segments: Segments) -> Tensor:
        """Return Ξ: [nodes, channels], or [nodes, 1] for the linear form."""
        similarity, projection = self.matrices()
        return attend(standardized, similarity, segments) @ projection

    def node_weights(self, batch: Batch) -> Tensor:
        """Return [nodes]: each node's weight, averaged over the channels."""
        scores = self.adaptive_centrality(batch.standardized, batch.segments)
        return (batch.segments.softmax(scores) if self.softmax else scores).mean(1)

    def pool(self, h: Tensor, standardized: Tensor, segments: Segments) -> Tensor:
        """Pool [nodes, channels] into [graphs, channels], given centralities standardised within each graph."""
        scores = self.adaptive_centrality(standardized, segments)
        return softmax_pool(scores, h, segments) if self.softmax else segments.sum(scores * h)

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        return self.pool(h, batch.standardized, batch.segments)


class FixedCentrality(nn.Module):
    """Weight the nodes by their shares of the first measure; uniformly in a graph where it is all zero."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.out_channels = channels

    def node_weights(self, batch: Batch) -> Tensor:
        values = batch.centrality[:, 0]
        values = torch.where(batch.segments.sum(values.abs())[batch.batch] > 0, values, 1)
        return values / batch.segments.sum(values.abs())[batch.batch]

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        return batch.segments.sum(self.node_weights(batch)[:, None] * h)
