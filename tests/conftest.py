import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

# Tests run side by side, where idle threads that spin only slow each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

DATASETS = Path(os.environ.get("ACGL_DATA") or Path(__file__).parents[2] / "shared" / "datasets")


def stored_folder(cache=None):
    return Path(cache or os.environ["ACGL_CACHE"], "centralities", "v1")


def stored_files(cache=None):
    return sorted(stored_folder(cache).glob("[!.]*.parquet"))


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    """No test touches the user's cache or leaves a run folder behind."""
    monkeypatch.setenv("ACGL_CACHE", str(tmp_path / "acgl-cache"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    monkeypatch.delenv("ACGL_DATA", raising=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("acgl.runtime.compiling._announced", True)  # or its note would land in some test's output


@pytest.fixture(scope="session")
def dataset():
    """Return the path of a real benchmark file, or skip the test where it is absent."""

    def find(name):
        if not (DATASETS / name).exists():
            pytest.skip(f"needs the benchmark file {name}: put it in $ACGL_DATA")
        return DATASETS / name

    return find
