"""acgl inside a program that has threads, processes and torch settings of its own."""

import functools
import inspect
import multiprocessing
import pickle
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import torch

import acgl
from tests.api.conftest import WIDE, networks

GRAPHS = networks(12)
LABELS = [graph.graph["y"] for graph in GRAPHS]


def everything():
    """Return the numbers from each way into torch."""
    run = acgl.train(GRAPHS, dropout=0.3, **WIDE)
    small = {"epochs": 2, "width": 8, "device": "cpu"}
    with acgl.quiet():
        return [
            [path.read_bytes() for path in sorted(run.path.glob("fold-*/weights.safetensors"))],
            acgl.predict(run, GRAPHS, jobs=1, device="cpu").rows(),
            acgl.explain(run, GRAPHS[:2], fold=0, jobs=1, device="cpu").nodes.rows(),
            acgl.ACGLClassifier(**small).fit(GRAPHS, LABELS).predict_proba(GRAPHS).tolist(),
            acgl.ACGLTransformer(method="graphcl", **small).fit_transform(GRAPHS).tolist(),
        ]


lone_result = functools.cache(everything)


def callers_state():
    settings = torch.get_default_dtype(), torch.is_grad_enabled(), torch.get_num_threads()
    return settings, torch.get_rng_state().tolist(), pickle.dumps(np.random.get_state()), random.getstate()


@contextmanager
def float64_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "setting",
    [torch.no_grad, torch.inference_mode, float64_by_default, lambda: torch.autocast("cpu")],
    ids=["no_grad", "inference_mode", "float64", "autocast"],
)
def test_the_callers_torch_settings_change_nothing_and_are_kept(setting):
    alone = lone_result()
    with setting():
        before = callers_state()
        assert everything() == alone
        assert callers_state() == before


def test_three_threads_each_get_the_result_of_a_lone_call(muon_steps):
    alone = lone_result()
    before = callers_state()
    with ThreadPoolExecutor(3) as threads:
        calls = [threads.submit(everything) for _ in range(3)]
    assert [call.result() for call in calls] == [alone] * 3
    assert callers_state() == before and muon_steps


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_after_a_call_fails_at_once_and_names_spawn():
    acgl.info(GRAPHS)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for function in (acgl.info, acgl.precompute, acgl.train, acgl.profile, acgl.ACGLTransformer().fit):
            with pytest.raises(acgl.AcglError, match="spawn"):
                pool.apply_async(function, [GRAPHS]).get(60)


def test_the_functions_keep_their_signatures_and_help():
    assert "overwrite" in inspect.signature(acgl.train).parameters
    assert acgl.train.__name__ == "train" and acgl.train.__doc__.startswith("Train")
