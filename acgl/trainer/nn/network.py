"""The whole network: an encoder, a readout and a head, chosen by their names in the settings."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from acgl.config.settings import TREES, Settings
from acgl.data.graphset import GraphSet
from acgl.errors import AcglError, check_choice
from acgl.measures import column_names
from acgl.runtime.plugins import Plugin, find_plugin, search_in, split_arguments
from acgl.trainer.inputs.batch import Batch
from acgl.trainer.nn.encoders import ENCODERS
from acgl.trainer.nn.layers import BatchNorm
from acgl.trainer.nn.ops.gate import softmax_pool
from acgl.trainer.nn.readouts import READOUTS
from acgl.trainer.nn.readouts.standard import FromAggregation

Factory = Callable[..., nn.Module]

MAX_ATTENDING_NODES = 100_000
# A softmax this sharp is nearly a maximum, but it treats tied nodes alike.
_PEAK_SHARPNESS = 4
_ATTENDING = ("acread", "set-transformer")


@dataclass(frozen=True, kw_only=True)
class Shapes:
    """The sizes of a network that follow from its data and not from the settings."""

    in_channels: int
    edge_channels: int
    graph_channels: int
    max_nodes: int
    outputs: int
    """0 for a network without a head."""
    directed: bool = False
    weighted: bool = False


def find(what: str, spelled: str) -> Factory:
    """Return the encoder or readout with this name, or the user's own class at `module:Class(arguments)`."""
    table = {"encoder": ENCODERS, "readout": READOUTS}[what]
    if ":" not in spelled:
        check_choice(what, spelled, table)
        return table[spelled]
    name, arguments = split_arguments(spelled)
    if not is_module_class(found := find_plugin(name)):
        raise AcglError(f"{name} is not a subclass of torch.nn.Module.")
    try:
        inspect.signature(found).bind_partial(**arguments)
    except TypeError as error:
        raise AcglError(f"{name} {error}. It takes: {', '.join(inspect.signature(found).parameters)}.") from error
    return partial(found, **arguments)


def is_module_class(found: object) -> bool:
    return isinstance(found, type) and issubclass(found, nn.Module)


def check_names(settings: Settings, folder: Path) -> list[Plugin]:
    """Refuse an encoder or readout that does not exist, and return the user's own, which may lie in `folder`."""
    plugins = {}
    for what in ("encoder", "readout") if settings.encoder != TREES else ():
        for spelled in settings.values_of(what):
            if ":" in spelled and (name := split_arguments(spelled)[0]) not in plugins:
                search_in(folder)
                plugins[name] = Plugin.load(name)
            find(what, spelled)
    return list(plugins.values())


def check_attention(settings: Settings, graphs: GraphSet) -> None:
    """Refuse a graph on which attention among all its nodes would take hours."""
    sizes = graphs.structure.node_counts
    attending = [name for name in settings.values_of("readout") if name in _ATTENDING]
    if attending and sizes.max(initial=0) > MAX_ATTENDING_NODES:
        raise AcglError(
            f"Graph {graphs.graph_ids[int(sizes.argmax())]} has {sizes.max():,} nodes, and the attention of "
            f"{attending[0]} stops at {MAX_ATTENDING_NODES:,}, since its time grows with their square. "
            "Train with --readout sum, or with --encoder trees."
        )


def _build(factory: Factory, offered: Mapping[str, Any]) -> nn.Module:
    """Call a factory with those of the offered values that its signature names, unless it has them already."""
    names = inspect.signature(factory).parameters.keys() - getattr(factory, "keywords", {})
    return factory(**{name: offered[name] for name in names if name in offered})


class Network(nn.Module):
    """Maps a batch of graphs to one row of raw outputs per graph.

    The encoder gives each node a state, the readout pools them into an embedding, and the head predicts from that.
    """

    def __init__(self, settings: Settings, shapes: Shapes) -> None:
        super().__init__()
        offered = asdict(settings) | asdict(shapes) | {"num_measures": len(column_names(settings.measures))}
        self.encoder = _build(find("encoder", settings.encoder), offered)
        self.node_channels: int = getattr(self.encoder, "out_channels", settings.width)
        readout = _build(
            find("readout", settings.readout), offered | dict.fromkeys(("channels", "in_channels"), self.node_channels)
        )
        pooled: int = getattr(readout, "out_channels", self.node_channels)
        is_aggregation = "index" in inspect.signature(readout.forward).parameters
        self.readout = FromAggregation(readout, pooled) if is_aggregation else readout
        self.with_sum = "sum" in settings.extras and settings.readout != "sum"
        # What marks a flow or a call graph is often a few of its nodes, which a sum or a mean drowns.
        self.with_peaks = self.with_sum and shapes.directed
        pooled += self.node_channels * (self.with_sum + self.with_peaks)
        self.embedding_channels = pooled + shapes.graph_channels
        # Readouts differ in scale by orders of magnitude. Normalised, they all suit one learning rate.
        self.norm = BatchNorm(pooled) if shapes.outputs else nn.Identity()
        self.head: nn.Module = nn.Identity()
        if shapes.outputs:
            self.head = nn.Sequential(
                nn.Linear(self.embedding_channels, settings.width),
                nn.ReLU(),
                nn.Dropout(settings.dropout),
                nn.Linear(settings.width, shapes.outputs),
            )

    def pool(self, h: Tensor, batch: Batch) -> Tensor:
        """Return the graphs' embeddings from their nodes' states."""
        return self.with_extras(self.readout(h, batch), h, batch)

    def with_extras(self, pooled: Tensor, h: Tensor, batch: Batch) -> Tensor:
        """Return the graphs' embeddings, given what the readout made of the states `h`."""
        if self.with_sum:
            pooled = torch.cat([pooled, batch.segments.sum(h)], dim=1)
        if self.with_peaks:
            pooled = torch.cat([pooled, softmax_pool(_PEAK_SHARPNESS * h, h, batch.segments)], dim=1)
        return torch.cat([self.norm(pooled), batch.graph_x], dim=1)

    def embed(self, batch: Batch) -> Tensor:
        """Return the graphs' embeddings: [graphs, embedding_channels]."""
        return self.pool(self.encoder(batch), batch)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.embed(batch))

    def auxiliary_loss(self, h: Tensor, batch: Batch) -> Tensor | float:
        """Return the readout's own term of the loss, or 0 if it has none."""
        readout_loss = getattr(self.readout, "auxiliary_loss", None)
        return 0.0 if readout_loss is None else readout_loss(h, batch)
