"""The state of a fold in training, saved now and then so that a killed run can go on."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor, nn
from xxhash import xxh3_128_digest

from acgl.runtime.paths import atomic_path

SECONDS_BETWEEN = 30.0
_CHECKSUM_BYTES = 16


class Checkpoint:
    """The file that holds one network's unfinished training.

    It has a checksum, a line of JSON and safetensors. If it is damaged or cannot be written, only time is lost.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._saved_at = time.monotonic()

    @property
    def is_due(self) -> bool:
        """Whether enough time has passed to save again."""
        return time.monotonic() - self._saved_at >= SECONDS_BETWEEN

    def save(self, facts: dict[str, Any], tensors: dict[str, Tensor]) -> None:
        plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
        content = json.dumps(facts).encode() + b"\n" + safetensors.torch.save(plain)
        with suppress(OSError), atomic_path(self.path) as partial:
            partial.write_bytes(xxh3_128_digest(content) + content)
        self._saved_at = time.monotonic()

    def load(self) -> tuple[dict[str, Any], dict[str, Tensor]] | None:
        """Return the facts and tensors last saved, or None if the file is missing or damaged."""
        with suppress(OSError):
            stored = self.path.read_bytes()
            if stored[:_CHECKSUM_BYTES] == xxh3_128_digest(content := stored[_CHECKSUM_BYTES:]):
                facts, _, tensors = content.partition(b"\n")
                return json.loads(facts), safetensors.torch.load(tensors)
        return None


def plain_state(module: nn.Module) -> dict[str, Any]:
    """Return the flags and counters that a module keeps outside its `state_dict`."""
    return {name: value for name, value in vars(module).items() if type(value) in (bool, int, float)}
