"""The readouts, which pool [nodes, channels] states into [graphs, out_channels]. `READOUTS` names them all."""

from collections.abc import Callable

from torch import nn

from acgl.trainer.nn.readouts import standard
from acgl.trainer.nn.readouts.acread import ACReadout, FixedCentrality
from acgl.trainer.nn.readouts.janossy import JanossyGRU, JanossyMLP
from acgl.trainer.nn.readouts.kerread import KerRead
from acgl.trainer.nn.readouts.sread import SRead

READOUTS: dict[str, Callable[..., nn.Module]] = {
    "acread": ACReadout,
    "centrality": FixedCentrality,
    "sum": standard.Sum,
    "mean": standard.Mean,
    "max": standard.maximum,
    "attention": standard.attention,
    "set2set": standard.set2set,
    "deepsets": standard.deep_sets,
    "set-transformer": standard.SetTransformer,
    "janossy-mlp": JanossyMLP,
    "janossy-gru": JanossyGRU,
    "sread": SRead,
    "kerread": KerRead,
}
