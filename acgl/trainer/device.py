"""Choosing the device that a model runs on, and controlling torch's global settings while it does."""

import multiprocessing
import re
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import torch

from acgl.errors import AcglError

_WORKERS_PER_GPU = 2
# Torch has one random generator and one default type for the whole process, so threads take turns.
_TURN = threading.RLock()


def choose_device(name: str) -> torch.device:
    """Return the device that `--device` names. `auto` is CUDA where there is a GPU, and otherwise the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, colon, number = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (number.isdecimal() or not colon)):
        raise AcglError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N.")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise AcglError(f"There is no device {name}: torch finds {torch.cuda.device_count()} GPUs. Use --device cpu.")
    return torch.device(kind, int(number)) if number else torch.device(kind)


def worker_devices(device: torch.device, cores: int, threads: int) -> list[torch.device]:
    """Return a device for each fold that may train at one time. `cuda` without a number means every GPU."""
    if threads > cores:
        raise AcglError(f"threads is {threads}, but the run may use only {cores} cores. Lower --threads.")
    if device.type != "cuda":
        return [device] * (cores // threads)
    numbers = range(torch.cuda.device_count()) if device.index is None else [device.index]
    # Each process on a GPU holds its own context and copy of the data.
    return ([torch.device("cuda", number) for number in numbers] * _WORKERS_PER_GPU)[: cores // threads]


def own_device(devices: list[torch.device]) -> torch.device:
    """Return this worker process's device. A pool numbers its processes in a row, so they take the devices in turn."""
    numbers = re.findall(r"\d+", multiprocessing.current_process().name) or [0]
    return devices[int(numbers[-1]) % len(devices)]


@contextmanager
def isolated() -> Iterator[None]:
    """Run a block under torch's defaults, whatever the caller has set, and in one thread at a time."""
    with _TURN, ExitStack() as stack:
        # Only what the caller has changed is undone, since all of these together take a tenth of a quick prediction.
        if torch.is_inference_mode_enabled() or not torch.is_grad_enabled():
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.enable_grad())
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        if torch.get_default_device().type != "cpu":  # naming a default device slows every operation
            stack.enter_context(torch.device("cpu"))
        if torch.get_default_dtype() != torch.float32:
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float32)
        yield


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Run a model `isolated`, with this many of torch's threads."""
    with isolated():
        before = torch.get_num_threads()
        torch.set_num_threads(count)
        try:
            yield
        finally:
            torch.set_num_threads(before)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's random numbers as they were."""
    with isolated(), torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        # Not `torch.manual_seed`, which also seeds every GPU that is not in use.
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


def random_states(device: torch.device) -> dict[str, torch.Tensor]:
    """Return the states of torch's random generators, for a checkpoint."""
    states = {"cpu": torch.get_rng_state()}
    if device.type == "cuda":
        states["cuda"] = torch.cuda.get_rng_state(device)
    return states


def set_random_states(states: dict[str, torch.Tensor], device: torch.device) -> None:
    """Restore what `random_states` returned."""
    torch.set_rng_state(states["cpu"])
    if device.type == "cuda" and "cuda" in states:
        torch.cuda.set_rng_state(states["cuda"], device)


def current(device: torch.device) -> AbstractContextManager[Any]:
    """Make a GPU the current one inside a block. Otherwise, pinning memory would open a context on the first GPU."""
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()
