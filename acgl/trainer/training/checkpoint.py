"""The state of a fold in training, saved now and then so that a killed run can go on, and how far it has come."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor, nn
from xxhash import xxh3_128_digest

from acgl.runs.layout import PROGRESS
from acgl.runtime.paths import atomic_path

SECONDS_BETWEEN = 30.0
_SECONDS_BETWEEN_REPORTS = 0.5
_CHECKSUM_BYTES = 16


class Checkpoints:
    """A folder for the checkpoints of the models that one fold trains, which come in a fixed order.

    It also holds a line on the fold's progress, which is how a worker's epochs reach the user's screen.
    """

    def __init__(self, folder: Path, fits: int) -> None:
        self.folder = folder
        self.fits = fits
        self._begun = 0
        self._reported_at = time.monotonic()

    def begin(self, member: str) -> "Checkpoint":
        """Return the checkpoint of the next model."""
        self._begun += 1
        self.report(0, member)
        return Checkpoint(self.folder / f"{self._begun}-{member}", self)

    def report(self, share: float, doing: str) -> None:
        """Note what the current model is doing, and the share of it that is done."""
        if time.monotonic() - self._reported_at >= _SECONDS_BETWEEN_REPORTS:
            self._reported_at = time.monotonic()
            doing = f"model {self._begun} of {self.fits}, {doing}" if self.fits > 1 else doing
            with suppress(OSError), atomic_path(self.folder / PROGRESS) as partial:
                partial.write_text(json.dumps([(self._begun - 1 + share) / self.fits, doing]))


def read_progress(folder: Path) -> tuple[float, str] | None:
    """Return the share of a fold that is done and what it is doing, if it has reported that."""
    with suppress(OSError, ValueError):
        share, doing = json.loads((folder / PROGRESS).read_bytes())
        return share, doing
    return None


class Checkpoint:
    """The file that holds one network's unfinished training.

    It has a checksum, a line of JSON and safetensors. If it is damaged or cannot be written, only time is lost.
    """

    def __init__(self, path: Path, of_fold: Checkpoints) -> None:
        self.path = path
        self.of_fold = of_fold
        self._saved_at = time.monotonic()

    @property
    def is_due(self) -> bool:
        """Whether enough time has passed to save again."""
        return time.monotonic() - self._saved_at >= SECONDS_BETWEEN

    def report(self, epochs_done: float, epochs: int) -> None:
        self.of_fold.report(epochs_done / epochs, f"epoch {int(epochs_done) + 1} of {epochs}")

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
