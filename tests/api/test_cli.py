import json
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

from acgl import cli
from tests.api.conftest import command

QUICK = ["--epochs", "1", "--width", "8", "--jobs", "1"]


@pytest.fixture
def acgl(monkeypatch, capsys):
    """Run the command line in this process, and return its exit message and what it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["acgl", *map(str, arguments)])
        monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, capsys.readouterr().out

    return run


def loaded_by(*arguments):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from acgl.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_commands_load_only_what_they_need():
    assert not loaded_by("--help") & {"numpy", "polars", "torch"}
    assert not loaded_by("precompute", "demo") & {"torch", "networkit"}
    # sympy comes with torch's compiler.
    assert not loaded_by("train", "demo", "--folds", "2", *QUICK) & {"networkit", "rdkit", "torch_geometric", "sympy"}


def test_json_lines_have_the_promised_keys(acgl):
    first, second = map(json.loads, acgl("precompute", "demo", "demo", "--json")[1].splitlines())
    assert (first["graphs"], first["computed"], second["reused"]) == (300, 300, 300)
    assert first.keys() >= {"nodes", "compute_seconds"}
    trained = json.loads(
        acgl("train", "demo", "--folds", 2, "--measures", "degree,core", "--no-softmax", "--json", *QUICK)[1]
    )
    assert trained["metric"] == "accuracy" and trained["mean"] == pytest.approx(sum(trained["scores"]) / 2)
    assert trained["std"] == pytest.approx(statistics.pstdev(trained["scores"])) and len(set(trained["scores"])) == 2
    assert trained["epoch_seconds"] > 0
    settings = json.loads(Path(trained["run"], "run.json").read_text())["settings"]
    assert (settings["measures"], settings["softmax"]) == (["degree", "core"], False)
    assert json.loads(acgl("cluster", "demo", "--json", *QUICK)[1]).keys() >= {"accuracy", "nmi", "ari"}


def test_every_command_runs(acgl):
    Path("grid.toml").write_text('datasets = ["demo"]\n[settings]\nepochs = 1\nwidth = 8\nfolds = 2\n')
    for arguments, printed in [
        (["info", "demo"], "house: 100"),
        (["train", "demo", "--folds", 2, "--out", "run", *QUICK], "majority-class baseline 0.3333"),
        (["cluster", "demo", "--method", "graphcl", *QUICK], "nmi"),
        (["predict", "run", "demo", "--out", "predicted.csv"], ""),
        (["embed", "run", "demo", "--out", "embedded.parquet"], ""),
        (["explain", "run", "demo", "--graph", 0, "--graph", 7, "--limit", 5, "--out", "why.html"], "pagerank"),
        (["benchmark", "grid.toml", "--out", "bench", "--jobs", 1], "acread"),
        (["report", "bench", "run", "runs", "--out", "report.html"], ""),
        (["cache", "list"], "harmonic"),
        (["cache", "verify"], "intact"),
        (["cache", "prune"], "Nothing to prune"),
    ]:
        code, output = acgl(*arguments)
        assert code == 0 and printed in output
        assert "--out" not in arguments or Path(arguments[arguments.index("--out") + 1]).exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing/graphs.zip"], "missing/graphs.zip"),
        (["cut.zip"], "cut.zip"),
        (["no-such-set"], "no-such-set"),
        (["demo", "--encoder", "gnc"], "Unknown encoder 'gnc'. Choose from: gcn"),
        (["demo", "--preset", "fast"], "Unknown preset"),
        (["demo", "--measures", "degre"], "Unknown measure"),
        (["demo", "--epochs", "0"], "epochs must be at least 1"),
        (["demo", "--learning-rate", "nan"], "learning_rate must be between"),
        (["demo", "--folds", "301"], "Lower --folds"),
        (["demo", "--folds", "3", "--split", "official"], "not both"),
        (["demo", "--split", "official"], "has no official split"),
        (["demo", "--split", "scaffold"], "needs SMILES"),
        (["demo", "--readout", "centrality"], "one measure"),
        (["demo", "--metric", "rmse"], "does not suit"),
        (["demo", "--device", "cuda:99"], "no device cuda:99"),
        (["demo", "--jobs", "0"], "at least 1"),
        (["demo", "--config", "missing.toml"], "Cannot read missing.toml"),
        (["demo", "--out", "cut.zip"], "already exists"),
        (["demo", "--out", "cut.zip/run"], "Cannot write"),
    ],
)
def test_a_mistake_gives_one_message_and_changes_nothing(acgl, arguments, message):
    Path("cut.zip").write_bytes(b"PK\x03\x04 and no more")
    error, output = acgl("train", *arguments)
    assert message in error and not output
    assert [path.name for path in Path().iterdir()] == ["cut.zip"]


def test_an_error_reaches_the_shell_without_a_traceback():
    done = command("info", "missing.csv")
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
