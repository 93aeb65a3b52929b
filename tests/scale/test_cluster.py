import subprocess
import sys
import threading
from pathlib import Path

import networkx as nx
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import acgl
from acgl.data.cache.catalog import Catalog
from acgl.data.cache.files import list_files
from tests.api.conftest import QUICK, command
from tests.data.samples import Sample, as_json_lines
from tests.scale import servers

GRID = 'datasets = ["demo"]\nreadouts = ["acread", "sum"]\n[settings]\nepochs = 3\nfolds = 4\nwith_trees = true\n'


def slow_graphs():
    """Enough for a dozen shards, with one graph whose searches are split into parts."""
    return [nx.cycle_graph(size) for size in (*range(1500, 1560), 6000)]


def kill_a_worker_once(condition, cluster):
    def watch():
        servers.wait_until(condition, 60)
        cluster.workers[0].kill()

    (thread := threading.Thread(target=watch, daemon=True)).start()
    return thread


def test_a_cluster_gives_one_processs_values_though_a_worker_is_killed(cluster, any_cache):
    graphs, folder, at_kill = slow_graphs(), Catalog(any_cache).folder, []
    killer = kill_a_worker_once(lambda: (at_kill.append(len(list_files(folder))), at_kill[-1])[1], cluster)
    result = acgl.precompute(graphs, scheduler=cluster.address, cache=any_cache)
    killer.join()
    assert 0 < at_kill[-1] < len(list_files(folder)) and not servers.is_running(cluster.workers[0])
    assert_array_equal(result.values, acgl.precompute(graphs, jobs=1).values)
    stored = acgl.precompute(graphs, cache=any_cache)
    assert stored.reused == len(graphs)
    assert_array_equal(stored.values, result.values)


def test_a_benchmark_on_a_cluster_ends_as_in_one_process_though_a_worker_is_killed(cluster):
    Path("grid.toml").write_text(GRID)
    killer = kill_a_worker_once(lambda: any(Path("out").glob("cells/*/fold-*")), cluster)
    remote = acgl.benchmark("grid.toml", out="out", scheduler=cluster.address, device="cpu")
    killer.join()
    assert remote.equals(acgl.benchmark("grid.toml", out="local", jobs=1, device="cpu"))
    files = [path.relative_to("local") for path in Path("local").rglob("*.safetensors")]
    assert len(files) == 24 and all(
        Path("out", file).read_bytes() == Path("local", file).read_bytes() for file in files
    )


def test_a_single_worker_still_does_the_work(cluster, monkeypatch):
    cluster.workers[0].kill()
    servers.wait_until(lambda: not servers.is_running(cluster.workers[0]))
    monkeypatch.setattr("acgl.pipeline.worker.Worker.compute", lambda *_: pytest.fail("computed locally"))
    assert acgl.precompute([nx.path_graph(3)], scheduler=cluster.address).values[:, 0].tolist() == [0.5, 1, 0.5]


def test_a_worker_of_another_release_refuses(cluster, monkeypatch):
    monkeypatch.setattr("acgl.runtime.dask.release", lambda: "0.0.1")
    with pytest.raises(acgl.AcglError, match="Install the same on both"):
        acgl.precompute([nx.path_graph(3)], scheduler=cluster.address)


def test_an_absent_scheduler_is_a_clear_error(monkeypatch):
    pytest.importorskip("distributed", reason="needs Dask")
    monkeypatch.setattr("acgl.runtime.dask._CONNECT_SECONDS", 0.3)
    for address in (f"tcp://127.0.0.1:{servers.free_port()}", "nonsense://"):
        with pytest.raises(acgl.AcglError, match="Cannot reach a Dask scheduler"):
            acgl.precompute("demo", scheduler=address)


def test_a_scheduler_that_dies_is_a_clear_error(tmp_path):
    pytest.importorskip("distributed", reason="needs Dask")
    data = as_json_lines(tmp_path, Sample(slow_graphs() + [nx.cycle_graph(n) for n in range(9000, 9020)], [0] * 81))
    with servers.dask_cluster(tmp_path) as own:
        arguments = "-m", "acgl", "precompute", data, "--scheduler", own.address
        with servers.started(sys.executable, *arguments, stderr=subprocess.PIPE, text=True) as process:
            servers.wait_until(lambda: list_files(Catalog(None).folder))
            own.scheduler.kill()
            _, errors = process.communicate(timeout=100)
    assert process.returncode == 1 and "the connection was lost" in errors and "Traceback" not in errors


def test_a_bucket_serves_training_and_upkeep_and_no_secret_is_written(bucket, molecules_file):
    first = command("train", molecules_file, "--cache", bucket, "--epochs", 1, "--folds", 2, "--out", "run")
    assert first.returncode == 0, first.stderr
    written = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    for secret in (servers.KEY, servers.SECRET):
        assert secret.encode() not in written and secret not in first.stdout + first.stderr
    assert not Path("s3:").exists() and not Path("user-cache").exists()
    assert acgl.precompute(molecules_file, cache=Path(bucket)).reused == 8
    assert acgl.predict("run", molecules_file, cache=bucket).equals(acgl.predict("run", molecules_file))

    folder = Catalog(bucket).folder
    (name,) = list_files(folder)
    folder.write(name, folder.read(name)[:-9])
    assert acgl.cache("verify", cache=bucket)["ok"].to_list() == [False]
    assert acgl.train(molecules_file, cache=bucket, **QUICK).mean is not None
    assert acgl.cache(cache=bucket)["graphs"].to_list() == [8] * 9
    assert acgl.cache("prune", cache=bucket, everything=True).height == 1 and not list_files(folder)


@pytest.fixture
def molecules_file():
    pl.DataFrame({"smiles": ["C" * size for size in range(1, 9)], "y": [0, 1] * 4}).write_csv("molecules.csv")
    return "molecules.csv"


@pytest.mark.parametrize(
    ("address", "changes", "message"),
    [
        ("s3://absent/cache", {}, "no bucket absent"),
        ("s3://lab/cache", {"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, "Check the AWS credentials"),
        ("s3://name:wrong-secret@lab/cache", {}, "Credentials belong in the environment"),
        ("gs://lab/cache", {}, "A cache is a folder, or s3://"),
    ],
)
def test_a_bucket_that_cannot_be_used_is_a_clear_error_without_the_secret(
    bucket, address, changes, message, monkeypatch
):
    for name, value in changes.items():
        monkeypatch.setenv(name, value)
    done = command("precompute", "demo", "--cache", address)
    assert done.returncode == 1 and message in done.stderr and "wrong-secret" not in done.stderr
