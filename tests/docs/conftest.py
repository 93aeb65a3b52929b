import pytest


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    """The printed commands have no --jobs, and a new process would take longer to start than they take to run."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
