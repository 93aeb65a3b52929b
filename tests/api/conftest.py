import subprocess
import sys

import networkx as nx
import pytest

import acgl

QUICK = {"epochs": 2, "width": 16, "folds": 2, "jobs": 1, "device": "cpu"}
# Muon leaves narrower matrices to AdamW.
WIDE = QUICK | {"width": 32}
RINGS = ["c1ccccc1", "c1ccncc1", "C1CCCCC1", "C1CCCC1", "c1ccsc1", "C1CC1"]


def command(*arguments, env=None):
    """Run the command line in a new process."""
    return subprocess.run([sys.executable, "-m", "acgl", *map(str, arguments)], capture_output=True, text=True, env=env)


def networks(count=24):
    """Paths and rings of several sizes, with a category and a number on each node."""
    graphs = []
    for number in range(count):
        graph = (nx.cycle_graph if number % 2 else nx.path_graph)(4 + number // 2)
        graph.graph["y"] = "ring" if number % 2 else "path"
        for node in graph:
            graph.nodes[node].update(kind="ab"[node % 2], weight=node + 0.5)
        graphs.append(graph)
    return graphs


@pytest.fixture
def muon_steps(monkeypatch):
    """A list that grows whenever Muon moves matrices in this process."""
    from acgl.trainer.training import optimizers

    orthogonalize, shapes = optimizers.orthogonalize, []

    def watched(matrices):
        if matrices.any():
            shapes.append(matrices.shape)
        return orthogonalize(matrices)

    monkeypatch.setattr(optimizers, "orthogonalize", watched)
    return shapes


@pytest.fixture(scope="session")
def molecules(tmp_path_factory):
    """36 molecules, of which the chlorinated are active, and in rows 3 and 20 two that cannot be read."""
    rows = [
        f"{end}{'C' * length}{ring},{int(end == 'Cl')},{100 + length + 0.5 * (end == 'Cl')}"
        for ring in RINGS
        for length in range(3)
        for end in ("Cl", "F")
    ]
    rows.insert(3, "C1CC,1,100.5")
    rows.insert(20, ",0,101.5")
    path = tmp_path_factory.mktemp("data") / "molecules.csv"
    path.write_text("id,smiles,active,size\n" + "".join(f"m{number},{row}\n" for number, row in enumerate(rows)))
    return path


@pytest.fixture(scope="session")
def molecule_run(molecules, tmp_path_factory):
    folder = tmp_path_factory.mktemp("molecule-run")
    return acgl.train(
        molecules, target="active", out=folder / "run", cache=folder / "cache", **QUICK | {"epochs": 40, "folds": 3}
    )


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo-run")
    return acgl.train("demo", folds=3, jobs=1, out=folder / "run", cache=folder / "cache")
