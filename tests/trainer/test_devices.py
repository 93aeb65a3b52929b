"""What the GPU path promises, checked without a GPU where that is possible."""

import json
from itertools import product

import numpy as np
import pytest
import torch

from acgl.api.prepare import Dataset
from acgl.config.read_options import ReadOptions
from acgl.config.settings import Settings
from acgl.data.read import read_graphs
from acgl.trainer.device import worker_devices
from acgl.trainer.evaluation.tasks import Task
from acgl.trainer.inputs.problem import Problem
from acgl.trainer.nn.encoders import ENCODERS
from acgl.trainer.nn.readouts import READOUTS
from acgl.trainer.training.fit_fold import build_loop
from acgl.trainer.training.run_folds import run_folds

# Their shapes depend on values, so they have to wait for the device.
WAITING = {"gat", "unet", "set-transformer"}
MODELS = [model for model in [*product(ENCODERS, ["acread"]), *product(["gcn"], READOUTS)] if WAITING.isdisjoint(model)]


def training_on(device, encoder, readout):
    graphs = read_graphs("demo")
    settings = Settings(encoder=encoder, readout=readout, measures=("degree",), width=8, layers=1, batch_size=3)
    centrality = graphs.structure.degrees()[:, None].astype(float)
    problem = Problem(graphs=graphs, centrality=centrality, settings=settings, task=Task.infer(graphs))
    return build_loop(problem, np.arange(6), torch.device(device), np.random.default_rng(0))


def pass_without_values(encoder, readout):
    """A tensor on the meta device has no values, so any attempt to bring one to the host fails."""
    training = training_on("meta", encoder, readout)
    training.optimizer.step = lambda learning_rate: None  # fused Adam needs a real device
    return training.one_pass()


@pytest.mark.parametrize(("encoder", "readout"), MODELS)
def test_a_pass_reads_nothing_back_from_the_device(encoder, readout):
    assert pass_without_values(encoder, readout).is_meta


def test_a_model_that_does_read_back_is_caught():
    with pytest.raises((NotImplementedError, RuntimeError), match=r"(?i)meta|nonzero"):
        pass_without_values("unet", "sum")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_pass_never_waits_for_the_gpu():
    training = training_on("cuda", "gcn", "acread")
    training.one_pass()
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = training.one_pass()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@pytest.mark.parametrize(
    ("name", "cores", "threads", "expected"),
    [
        ("cuda", 16, 1, [0, 1, 2, 0, 1, 2]),
        ("cuda", 8, 2, [0, 1, 2, 0]),
        ("cuda:2", 16, 1, [2, 2]),
        ("cpu", 3, 1, [None] * 3),
    ],
)
def test_workers_are_spread_over_the_gpus(name, cores, threads, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    assert [device.index for device in worker_devices(torch.device(name), cores, threads)] == expected


def test_each_worker_keeps_a_device_of_its_own(tmp_path):
    """Numbered CPU devices stand in for GPUs."""
    devices = [torch.device("cpu", number) for number in range(2)]
    plan = Dataset.read("demo", ReadOptions(), True, 1, None).plan(Settings(folds=6, epochs=8, width=8))
    experiment = plan.experiment(tmp_path)
    assert not any(done.error for done in run_folds([(experiment, number) for number in range(6)], devices))
    assert {json.loads(path.read_text())["device"] for path in tmp_path.glob("fold-*/fold.json")} == {"cpu:0", "cpu:1"}
