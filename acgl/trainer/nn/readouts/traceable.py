"""ACRead in torch's own operators alone, which tracing, export and compilation can record.

Nothing here turns a size or a value into a Python number, which a recording would keep for all later inputs.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from acgl.trainer.inputs.table_encoder import ROUNDING_NOISE
from acgl.trainer.nn.readouts.acread import ACReadout


def is_recording() -> bool:
    """Tell whether `torch.jit.trace`, `torch.export` or `torch.compile` is running the code."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def as_size(number: Tensor) -> Any:
    """Return a tensor's one number for use as a size. Tracing follows only the tensor, and export only the item."""
    return number if torch.jit.is_tracing() else torch.sym_max(number.item(), 0)


def standardize(centrality: Tensor, index: Tensor, graphs: int) -> Tensor:
    """Standardise [nodes, measures] within each graph as the featurizer does, without needing float64."""
    values = centrality.detach().to(torch.promote_types(centrality.dtype, torch.float32))
    sizes = _graph_sums(torch.ones_like(values[:, :1]), index, graphs)[index]
    # Measured from the largest value, a constant column is exactly 0 however the sums round.
    peak = _graph_peaks(values, index, graphs)[index]
    shifted = values - peak
    mean = _graph_sums(shifted, index, graphs)[index] / sizes
    centred = shifted - mean
    deviation = (_graph_sums(centred.square(), index, graphs)[index] / sizes).sqrt()
    return torch.where(deviation <= ROUNDING_NOISE * (peak + mean).abs(), 0, centred / deviation)


def pool(readout: ACReadout, h: Tensor, standardized: Tensor, index: Tensor, graphs: int) -> Tensor:
    """Pool [nodes, channels] into [graphs, channels] as `readout.pool` does. `index` may be in any order."""
    similarity, projection = readout.matrices()
    scores = _attend(standardized, similarity, index, graphs) @ projection
    if readout.softmax:
        weights = (scores - _graph_peaks(scores.detach(), index, graphs)[index]).exp()
        scores = weights / _graph_sums(weights, index, graphs)[index]
    return _graph_sums(scores * h, index, graphs)


def _attend(keys: Tensor, similarity: Tensor, index: Tensor, graphs: int) -> Tensor:
    """Attend within each graph, with all graphs padded to the largest."""
    sizes = _graph_sums(torch.ones_like(index)[:, None], index, graphs)[:, 0]
    places = index.argsort().argsort() - (sizes.cumsum(0) - sizes)[index]
    # At least two of each, since export treats sizes of 0 and 1 as special cases.
    length = as_size(sizes.max()) + 2
    is_node = torch.arange(length, device=index.device) < F.pad(sizes, (0, 2)).clamp(min=1)[:, None]

    def padded(by_head: Tensor) -> Tensor:
        room = by_head.new_zeros(graphs + 2, length, by_head.size(1), by_head.size(2))
        return room.index_put((index, places), by_head).transpose(1, 2)

    queries = torch.einsum("na,hab->nhb", keys, similarity)
    shared = padded(keys[:, None].expand_as(queries))
    mixed = F.scaled_dot_product_attention(padded(queries), shared, shared, attn_mask=is_node[:, None, None], scale=1.0)
    return mixed[index, :, places].flatten(1)


def _graph_sums(values: Tensor, index: Tensor, graphs: int) -> Tensor:
    return values.new_zeros(graphs, values.size(1)).index_add(0, index, values)


def _graph_peaks(values: Tensor, index: Tensor, graphs: int) -> Tensor:
    spread = index[:, None].expand_as(values)
    return values.new_zeros(graphs, values.size(1)).scatter_reduce(0, spread, values, "amax", include_self=False)
