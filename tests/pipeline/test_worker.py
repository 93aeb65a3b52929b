"""The worker process, as scripts meet it. None of the scripts has a main guard."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import psutil
import pytest

from acgl.api.cache import cache
from tests.conftest import stored_files, stored_folder

PRELUDE = """
import sys
import numpy as np
from acgl.pipeline.centralities import centralities
from acgl.data.structure import Structure

def cycles(sizes):
    offsets = np.cumsum([0, *sizes])
    following = np.arange(1, offsets[-1] + 1)
    following[offsets[1:] - 1] = offsets[:-1]
    return Structure.from_pairs(offsets, np.arange(offsets[-1]), following)[0]

def in_worker(structure):
    return centralities(structure, ["degree", "core"])
"""
LONG_RUN = "centralities(cycles(range(2000, 4000)), jobs=1)"


@contextmanager
def script(body):
    Path("script.py").write_text(PRELUDE + body)
    process = psutil.Popen([sys.executable, "script.py"], stderr=subprocess.PIPE, text=True, start_new_session=True)
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def run(body):
    with script(body) as process:
        _, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    assert "Warning" not in errors
    return errors


def worker_once_it_has_stored_a_shard(process):
    while not stored_files():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    [worker] = [child for child in process.children() if "popen_loky" in " ".join(child.cmdline())]
    return worker


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_one_worker_serves_every_call_and_keeps_heavy_libraries_out_of_the_caller():
    run("""
import multiprocessing
for size in (3, 4, 5):
    assert in_worker(cycles([size]))[0, 0] == 2 / (size - 1)
assert len(multiprocessing.active_children()) == 1
assert not {"networkit", "numba", "torch"} & set(sys.modules)
""")
    run("""
import multiprocessing
in_worker(cycles([5, 3, 4]))
assert "numba" not in sys.modules
centralities(cycles([5, 3, 6]))
assert not multiprocessing.active_children() and "networkit" not in sys.modules
""")


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process")
def test_a_failing_write_keeps_the_run_going_and_leaves_no_partial_file():
    errors = run("""
import multiprocessing, resource
in_worker(cycles([3]))
resource.prlimit(multiprocessing.active_children()[0].pid, resource.RLIMIT_FSIZE, (100, 100))
assert in_worker(cycles([3, 5]))[[0, 3], 0].tolist() == [1, 0.5]
""")
    assert "Cannot write to the cache" in errors
    assert len(list(stored_folder().iterdir())) == 1


def test_joblib_workers_can_compute():
    run("""
from joblib import Parallel, delayed
results = Parallel(2)(delayed(in_worker)(cycles([size])) for size in (3, 5))
assert [values[0, 0] for values in results] == [1, 0.5]
""")


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_pool_does_not_share_its_parents_worker():
    run("""
import multiprocessing
in_worker(cycles([4]))
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply(in_worker, [cycles([5])])[0, 0] == 0.5
assert in_worker(cycles([3]))[0, 0] == 1
""")


@pytest.mark.parametrize("stop", [psutil.Popen.kill, lambda process: os.killpg(process.pid, signal.SIGINT)])
def test_a_stopped_run_keeps_its_finished_shards_and_leaves_no_worker(stop):
    with script(LONG_RUN) as process:
        worker = worker_once_it_has_stored_a_shard(process)
        stop(process)
        process.communicate(timeout=60)  # the worker holds the pipe open for as long as it lives
    while not has_ended(worker):
        time.sleep(0.02)
    assert cache("verify")["ok"].all()
    assert 0 < pl.read_parquet(stored_files()).height < 2000


def test_a_killed_worker_is_a_clear_error_and_the_next_call_starts_another():
    body = f"""
try:
    {LONG_RUN}
except ValueError as error:
    print(error, file=sys.stderr)
assert in_worker(cycles([3]))[0, 0] == 1
"""
    with script(body) as process:
        worker_once_it_has_stored_a_shard(process).kill()
        _, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    assert "The process computing centralities ended with code -9" in errors
