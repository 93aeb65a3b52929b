"""Real servers on loopback: MinIO, and a Dask scheduler with two workers."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import psutil

KEY, SECRET = "acgl-test-key", "acgl-test-secret-value"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def started(*command, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen(list(map(str, command)), start_new_session=True, **quiet | options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def find_minio():
    return shutil.which("minio", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))


def client_environment(endpoint):
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": "127.0.0.1",
    }


@contextmanager
def minio(folder):
    """Yield the environment of a client. The server has an empty bucket called `lab`."""
    address = f"127.0.0.1:{free_port()}"
    (folder / "data" / "lab").mkdir(parents=True)
    own = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    command = find_minio(), "server", folder / "data", "--address", address, "--certs-dir", folder / "certificates"
    with (folder / "log").open("w") as log, started(*command, env=os.environ | own, stdout=log, stderr=log):
        wait_until(lambda: "API: http" in (folder / "log").read_text())
        yield client_environment(f"http://{address}")


@contextmanager
def dask_cluster(folder):
    """Yield the `address`, the `scheduler` and `workers`, and `fill`, which replaces dead ones. They know no secret."""
    from distributed import Client

    environment = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "ACGL_"))}
    dask, file = (sys.executable, "-m", "dask"), folder / "scheduler.json"
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with ExitStack() as stack:

        def start(*arguments):
            return stack.enter_context(started(*dask, *arguments, *local, env=environment, cwd=folder))

        scheduler = start("scheduler", "--port", 0, "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().strip().endswith("}"))
        address, workers = json.loads(file.read_text())["address"], []

        def fill():
            workers[:] = filter(is_running, workers)
            workers.extend(start("worker", address, "--nthreads", 1, "--no-nanny") for _ in range(2 - len(workers)))
            with Client(address, set_as_default=False) as client:
                wait_until(lambda: set(client.run(os.getpid, on_error="ignore").values()) == {w.pid for w in workers})

        fill()
        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers, fill=fill)
