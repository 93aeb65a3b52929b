"""The note that compiling has begun. Each script is a process of its own, since the note comes once."""

import subprocess
import sys
from pathlib import Path

import pytest

KERNELS = """
import sys
from acgl.runtime.jit import kernel

def double(number):
    return 2 * number

double.__module__ = "acgl.example"
sys.modules["acgl.example"] = sys.modules[__name__]
compiled = kernel(double)

def call(number):
    return compiled(number)
"""
HERE = "assert [call(1), call(1.5)] == [2, 3]"
IN_WORKERS = "assert worker_pool(2)(delayed(call)(number) for number in (1, 1.5)) == [2, 3]"


def notes_of(statement, context="nullcontext"):
    script = f"""
from contextlib import nullcontext
from joblib import delayed
from acgl.runtime.console import quiet
from acgl.runtime.processes import worker_pool
from example import call
with {context}():
    {statement}
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stderr.count("Compiling")


@pytest.fixture(autouse=True)
def example(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "numba"))
    Path("example.py").write_text(KERNELS)


def test_compiling_is_announced_once_and_loading_not_at_all():
    assert notes_of(HERE) == 1
    assert notes_of(HERE) == 0


@pytest.mark.parametrize(("context", "expected"), [("nullcontext", 1), ("quiet", 0)])
def test_the_parent_speaks_for_its_workers(context, expected):
    assert notes_of(IN_WORKERS, context) == expected
