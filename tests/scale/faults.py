"""Put the commands through faults, and check that every value is still a clean run's and no finished work is lost.

    python -m tests.scale.faults [--kills 100] [--processes 8] [--seed 0] [FAULT...]

A full and a read-only disk are real mounts, so those two need Linux's `unshare`.
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import polars as pl
from numpy.testing import assert_array_equal

import acgl
from tests.conftest import stored_files
from tests.data.samples import Sample, as_json_lines, as_tu, zipped
from tests.scale.servers import started, wait_until

ACGL = sys.executable, "-m", "acgl"
FAULTS = {}


class UnavailableError(Exception):
    pass


def fault(function):
    FAULTS[function.__name__] = function
    return function


class Scene:
    """A dataset of many shards, and its values from a clean run."""

    def __init__(self, folder, kills, processes, seed):
        self.folder, self.kills, self.processes, self.random = folder, kills, processes, random.Random(seed)
        self.graphs = [nx.connected_watts_strogatz_graph(400, 4, 0.1, seed=seed + number) for number in range(300)]
        self.data = as_json_lines(folder, Sample(self.graphs, [0, 1] * 150))
        self.clean = acgl.precompute(self.data, cache=folder / "clean").values

    def precompute(self, cache, *more):
        return *ACGL, "precompute", self.data, "--cache", cache, "--json", *more

    def check(self, cache, least=0):
        """Return how many graphs the cache held."""
        assert acgl.cache("verify", cache=cache)["ok"].all()
        result = acgl.precompute(self.data, cache=cache)
        assert_array_equal(result.values, self.clean)
        assert result.reused >= least
        return result.reused

    def check_output(self, path):
        assert_array_equal(pl.read_parquet(path).drop("graph_id", "node_id"), self.clean)

    def kill_soon_after(self, command, condition, seconds):
        """Kill the command, or at random its whole group. Return whether it was still running."""
        with started(*command) as process:
            wait_until(lambda: condition() or process.poll() is not None)
            time.sleep(self.random.uniform(0, seconds))
            with suppress(ProcessLookupError):
                self.random.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
            return process.wait() == -signal.SIGKILL


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def stored_keys(cache):
    keys = set()
    for file in stored_files(cache):
        keys.update(pl.read_parquet(file, columns=["key"])["key"])
    return keys


def in_own_mounts(script, *command):
    """Run `command` after a shell script whose mounts no other process sees."""
    prefix = "unshare", "--map-root-user", "--mount"
    if not shutil.which("unshare") or run(*prefix, "mount", "-t", "tmpfs", "none", "/mnt").returncode:
        raise UnavailableError("needs unshare, to mount a disk of its own")
    return run(*prefix, "sh", "-ec", script, "sh", *command)


@fault
def killed_precompute(scene):
    kills, cache = 0, scene.folder / "killed"
    while kills < scene.kills:
        before = set(stored_files(cache))
        early = scene.random.random() < 0.2  # also while it starts and reads
        grew = (lambda: True) if early else (lambda before=before: set(stored_files(cache)) > before)
        kills += scene.kill_soon_after(scene.precompute(cache), grew, 1.0 if early else 0.1)
        assert before <= set(stored_files(cache)) and acgl.cache("verify", cache=cache)["ok"].all()
        if (held := len(stored_keys(cache))) == len(scene.graphs) or kills == scene.kills:
            time.sleep(0.5)  # a worker that outlived its parent ends by itself
            scene.check(cache, held)
            shutil.rmtree(cache)
    return f"{kills} kills"


@fault
def killed_compaction(scene):
    scattered, cache, kills = scene.folder / "scattered", scene.folder / "compacted", 0
    for graph in scene.graphs:
        acgl.precompute([graph], cache=scattered)
    while kills < scene.kills:
        shutil.rmtree(cache, ignore_errors=True)
        before = stored_files(shutil.copytree(scattered, cache))
        command = *ACGL, "cache", "compact", "--cache", cache
        while len(before) > 10 and kills < scene.kills:
            kills += scene.kill_soon_after(command, lambda before=before: stored_files(cache) != before, 0.01)
            scene.check(cache, len(scene.graphs))
            before = stored_files(cache)
    shutil.rmtree(cache)
    shutil.copytree(scattered, cache)
    reads = 0
    with started(*command) as one, started(*command) as other:
        while one.poll() is None or other.poll() is None:
            reads += bool(scene.check(cache, len(scene.graphs)))
    assert one.returncode == other.returncode == 0 and len(stored_files(cache)) < 20
    scene.check(cache, len(scene.graphs))
    return f"{kills} kills, and {reads} whole reads during two compactions at once"


@fault
def shared_cold_cache(scene):
    cache, outputs = scene.folder / "shared", [scene.folder / f"{number}.parquet" for number in range(scene.processes)]
    commands = [scene.precompute(cache, "--out", out, "--jobs", 1 + number % 2) for number, out in enumerate(outputs)]
    processes = [subprocess.Popen(list(map(str, each)), stdout=subprocess.DEVNULL) for each in commands]
    assert not any([process.wait() for process in processes])  # noqa: C419, as all must end first
    for out in outputs:
        scene.check_output(out)
    scene.check(cache, len(scene.graphs))
    return f"{scene.processes} processes"


@fault
def damaged_files(scene):
    cache = scene.folder / "damaged"
    for _ in range(scene.kills):
        shutil.rmtree(cache, ignore_errors=True)
        victims = scene.random.sample(stored_files(shutil.copytree(scene.folder / "clean", cache)), 2)
        lost = sum(pl.read_parquet(file).height for file in victims)
        cut, flipped = (bytearray(file.read_bytes()) for file in victims)
        at = scene.random.choice([scene.random.randrange(len(flipped)), -scene.random.randrange(1, 3000)])
        flipped[at] ^= 1 << scene.random.randrange(8)
        victims[0].write_bytes(cut[: scene.random.randrange(len(cut))])
        victims[1].write_bytes(flipped)
        result = acgl.precompute(scene.data, cache=cache)
        assert_array_equal(result.values, scene.clean)
        assert result.reused == len(scene.graphs) - lost and acgl.cache("verify", cache=cache)["ok"].all()
    return f"{scene.kills} truncated and {scene.kills} bit-flipped files"


@fault
def full_disk(scene):
    disk, kept, out = scene.folder / "disk", scene.folder / "kept", scene.folder / "full.parquet"
    disk.mkdir()
    mount = f"mount -t tmpfs -o size=3m none '{disk}'"
    done = in_own_mounts(f"{mount}; \"$@\"; cp -r '{disk}' '{kept}'", *scene.precompute(disk, "--out", out))
    assert done.returncode == 0 and "No space left" in done.stderr and not list(kept.rglob("*.tmp"))
    scene.check_output(out)
    held = scene.check(kept, 1)
    done = in_own_mounts(f"{mount}; \"$@\" || ls -A '{disk}'", *scene.precompute(kept, "--out", disk / "out.parquet"))
    assert "No space left" in done.stderr and not done.stdout
    return f"{held} graphs were kept"


@fault
def read_only_cache(scene):
    cache, out = shutil.copytree(scene.folder / "clean", scene.folder / "read-only"), scene.folder / "read-only.parquet"
    stored_files(cache)[0].unlink()
    held, script = len(stored_keys(cache)), f"mount --bind -o ro '{cache}' '{cache}'; \"$@\""
    done = in_own_mounts(script, *scene.precompute(cache, "--out", out))
    assert json.loads(done.stdout)["reused"] == held and "Read-only" in done.stderr
    scene.check_output(out)
    return f"{held} graphs were served"


@fault
def interrupted_download(scene):
    cache, out = scene.folder / "downloading", scene.folder / "downloaded.parquet"
    files = as_tu(scene.folder / "TOY", Sample(scene.graphs, [0, 1] * 150))
    content, stall, answers = zipped(files, scene.folder / "TOY.zip").read_bytes(), threading.Event(), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answers.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content if len(answers) > 2 else content[: len(content) // 2])
            if len(answers) == 2:
                stall.wait()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        program = (
            "import os, acgl.cli, acgl.data.formats.downloads as names; os.environ.pop('ACGL_DATA', None); "
            f"names.TU_URL = 'http://127.0.0.1:{server.server_port}'; "
            "os.environ['no_proxy'] = '127.0.0.1'; acgl.cli.main()"
        )
        command = sys.executable, "-c", program, "precompute", "MUTAG", "--cache", cache, "--out", out
        assert "Could not download" in run(*command).stderr
        assert scene.kill_soon_after(command, lambda: any(cache.glob("downloads/.*.tmp")), 0.1)
        stall.set()
        assert not list(cache.glob("downloads/*.zip")) and run(*command).returncode == 0
        server.shutdown()
    scene.check_output(out)
    return "one dropped connection and one kill"


@fault
def killed_training(scene):
    program = (
        "import acgl.cli, acgl.trainer.training.checkpoint as saving; saving.SECONDS_BETWEEN = 0.2; acgl.cli.main()"
    )
    options = {"folds": 4, "epochs": 25, "dropout": 0.2, "validation": 0.2, "jobs": 1, "device": "cpu"}
    options["cache"], out = scene.folder / "training", scene.folder / "run"
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    command, kills = (sys.executable, "-c", program, "train", "demo", "--out", out, *flags), 0

    def saved():
        with suppress(FileNotFoundError):
            return {path: path.stat().st_mtime_ns for path in scene.folder.glob(".run.*/run/*/[!.]*")}

    while kills < min(4, scene.kills) and not out.exists():
        before = saved()
        kills += scene.kill_soon_after(command, lambda before=before: saved() not in (None, before), 0.3)
        finished = {path: stamp for path, stamp in before.items() if path.parent.name.startswith("fold")}
        assert out.exists() or finished.items() <= saved().items()
    assert kills and (out.exists() or "Resuming" in run(*command).stderr)
    resumed, unbroken = acgl.Run.open(out), acgl.train("demo", out=scene.folder / "unbroken", **options)
    assert resumed.scores == unbroken.scores and resumed.table("predictions").equals(unbroken.table("predictions"))
    return f"{kills} kills"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("faults", nargs="*", default=list(FAULTS), help=", ".join(FAULTS))
    for name, default in {"kills": 100, "processes": 8, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with TemporaryDirectory() as folder, acgl.quiet():
        scene = Scene(Path(folder), options.kills, options.processes, options.seed)
        for name in options.faults:
            try:
                print(f"{name}: passed, {FAULTS[name](scene)}", flush=True)
            except UnavailableError as error:
                print(f"{name}: not run, since it {error}", flush=True)


if __name__ == "__main__":
    main()
