"""A trained network with all that it needs to predict, and how it is saved and loaded."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from acgl.config.settings import Settings
from acgl.data.structure import Floats, Indices
from acgl.runs import layout
from acgl.runs.record import loading_model
from acgl.trainer.device import isolated
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.inputs.batch import Batch
from acgl.trainer.inputs.featurizer import Featurizer
from acgl.trainer.inputs.loader import Batches
from acgl.trainer.nn.decoder import Decoder
from acgl.trainer.nn.network import Network, Shapes


class NetworkModel(nn.Module):
    """A network with its vocabularies, scales and class names. Without a task, it only embeds."""

    average_state: Tensor
    """The mean state of training nodes, against which explanations measure each node."""

    def __init__(self, settings: Settings, featurizer: Featurizer, task: Task | None, max_nodes: int) -> None:
        super().__init__()
        self.settings = settings
        self.featurizer = featurizer
        self.task = task
        self.max_nodes = max_nodes
        shapes = Shapes(
            in_channels=featurizer.encoders["node"].width,
            edge_channels=featurizer.encoders["edge"].width,
            graph_channels=featurizer.encoders["graph"].width,
            max_nodes=max_nodes,
            outputs=0 if task is None else len(task.targets) * task.width,
            directed=featurizer.directed,
            weighted=featurizer.weight_unit is not None,
        )
        self.network = Network(settings, shapes)
        self.decoder = nn.Identity() if task is None else Decoder(task)
        self.register_buffer("average_state", torch.zeros(self.network.node_channels))

    def forward(self, batch: Batch) -> Tensor:
        """Return the task's outputs, or the embeddings where there is no task."""
        return self.decoder(self.network(batch))

    def on(self, device: torch.device) -> Self:
        """Move the model to a device. Unlike `to`, this costs nothing where it is there already."""
        return self if self.average_state.device == device else self.to(device)

    def evaluate(
        self, function: Callable[[Batch], Tensor], loader: Batches, positions: Indices | None = None
    ) -> Tensor:
        """Apply a function of this model to all graphs, or those at `positions`, in evaluation mode."""
        if self.training:
            self.eval()
        positions = np.arange(len(loader.sizes)) if positions is None else positions
        with torch.no_grad():
            return torch.cat(list(map(function, loader.batches(loader.in_order(positions)))))

    def outputs(self, loader: Batches, positions: Indices | None = None) -> Floats:
        """Return the predictions for all graphs, or those at `positions`, as [graphs, targets, width]."""
        return self.evaluate(self, loader, positions).cpu().numpy()

    def embeddings(self, loader: Batches) -> NDArray[np.float32]:
        return self.evaluate(self.network.embed, loader).cpu().numpy()

    def save(self, folder: Path) -> None:
        """Write the description as JSON and the weights as safetensors into an existing folder."""
        description = {
            "settings": asdict(self.settings),
            "featurizer": self.featurizer.to_json(),
            "task": self.task and asdict(self.task),
            "max_nodes": self.max_nodes,
        }
        (folder / layout.MODEL).write_text(json.dumps(description), encoding="utf-8")
        weights = {name: tensor.cpu().contiguous().clone() for name, tensor in self.state_dict().items()}
        (folder / layout.NETWORK_WEIGHTS).write_bytes(safetensors.torch.save(weights))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote, without disturbing torch's random numbers."""
        with loading_model(folder), isolated():
            saved = json.loads((folder / layout.MODEL).read_bytes())
            task = saved["task"] and Task(**saved["task"])
            weights = safetensors.torch.load_file(folder / layout.NETWORK_WEIGHTS)
            with torch.random.fork_rng(devices=[]), _limit_parameters(sum(map(torch.numel, weights.values()))):
                model = cls(
                    Settings(**saved["settings"]), Featurizer.from_json(saved["featurizer"]), task, saved["max_nodes"]
                )
            model.load_state_dict(weights)
        return model.eval()


@contextmanager
def _limit_parameters(saved: int) -> Iterator[None]:
    """Stop building a model that is far larger than its saved weights, before its parameters fill the memory."""
    room = 2 * saved + 1_000_000
    builder = threading.get_ident()

    def count(module: nn.Module, name: str, parameter: Tensor) -> None:
        nonlocal room
        if threading.get_ident() == builder and not nn.parameter.is_lazy(parameter):
            room -= parameter.numel()
            if room < 0:
                raise ValueError("its settings do not match its weights")

    with nn.modules.module.register_module_parameter_registration_hook(count):
        yield
