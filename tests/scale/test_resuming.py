import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import acgl
from acgl.trainer.training import optimizers
from tests.api.conftest import QUICK, networks
from tests.scale.servers import is_running, started, wait_until


def outcome(run):
    weights = [path.read_bytes() for path in sorted(run.path.rglob("*.safetensors"))]
    return run.scores, run.record["chosen_epoch"], run.table("curves").drop("seconds").rows(), weights


@pytest.mark.parametrize(
    ("workflow", "options"),
    [
        (acgl.train, {"dropout": 0.3, "validation": 0.25, "folds": 2}),
        (acgl.train, {"readout": "sread", "optimizer": "adamw", "folds": 2}),
        (acgl.train, {"preset": "best", "folds": 2}),
        (acgl.cluster, {"method": "graphcl"}),
    ],
)
def test_a_run_stopped_again_and_again_repeats_no_step_and_ends_the_same(workflow, options, monkeypatch):
    options = options | {"epochs": 4, "width": 32, "batch_size": 4, "jobs": 1, "device": "cpu"}
    kind = optimizers.Muon if workflow is acgl.train and "optimizer" not in options else optimizers.Adam
    step, steps, stops = kind.step, [], []

    def step_or_stop(optimizer, rate):
        if len(steps) in stops:
            stops.remove(len(steps))
            raise KeyboardInterrupt
        steps.append(rate)
        step(optimizer, rate)

    monkeypatch.setattr(kind, "step", step_or_stop)
    unbroken, needed = workflow(networks(), out="unbroken", **options), len(steps)
    monkeypatch.setattr("acgl.trainer.training.checkpoint.SECONDS_BETWEEN", 0)
    steps.clear()
    stops += [1, 3, 7, needed - 1]
    while stops:
        with pytest.raises(KeyboardInterrupt):
            workflow(networks(), out="run", **options)
    assert not Path("run").exists()
    assert outcome(workflow(networks(), out="run", **options)) == outcome(unbroken)
    assert len(steps) == needed + ("preset" in options)  # a finished member goes on from before its last step
    assert not list(Path().rglob(".*"))


def test_other_settings_or_a_damaged_checkpoint_start_afresh(monkeypatch):
    unbroken = acgl.train(networks(), out="unbroken", **QUICK)
    with monkeypatch.context() as patch:
        patch.setattr("acgl.trainer.training.checkpoint.SECONDS_BETWEEN", 0)
        patch.setattr(
            "acgl.trainer.models.network_model.NetworkModel.save", lambda *_: signal.raise_signal(signal.SIGINT)
        )
        for changes in ({"seed": 1}, {}):
            with pytest.raises(KeyboardInterrupt):
                acgl.train(networks(), out="run", **QUICK | changes)
    checkpoints = list(Path().glob(".run.*/run/.checkpoints-0/1-network"))
    assert len(checkpoints) == 2
    for path in checkpoints:
        path.write_bytes(path.read_bytes()[:-4] + b"\x7f" * 4)
    assert outcome(acgl.train(networks(), out="run", **QUICK)) == outcome(unbroken)


@pytest.mark.skipif(psutil.cpu_count() < 2 or os.name != "posix", reason="needs two cores and process groups")
@pytest.mark.parametrize("stop", [lambda process: os.killpg(process.pid, signal.SIGINT), psutil.Popen.kill])
def test_a_stopped_command_leaves_no_worker_and_no_traceback(stop):
    arguments = "train", "demo", "--folds", 200, "--epochs", 10, "--jobs", 2, "--device", "cpu", "--out", "run"
    with started(sys.executable, "-m", "acgl", *arguments, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: any(Path().glob(".run.*/run/fold-*")))
        children = process.children(recursive=True)
        stop(process)
        _, errors = process.communicate(timeout=60)
    wait_until(lambda: not any(map(is_running, children)), 30)
    assert len(children) >= 2 and "Traceback" not in errors and any(Path().glob(".run.*/run/fold-*"))
