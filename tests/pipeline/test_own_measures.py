"""A user's own `module:function`."""

import sys
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from acgl import cache, precompute
from acgl.errors import AcglError
from acgl.measures import check_measures, check_versions, column_names, measure_versions
from acgl.pipeline.centralities import Centralities, centralities, uncached_centralities
from tests.docs.pages import ROOT, code_blocks
from tests.pipeline.oracles import structure_of

GRAPHS = [nx.path_graph(3), nx.star_graph(3), nx.path_graph(3)]
DEGREES = np.array([1, 2, 1, 3, 1, 1, 1, 1, 2, 1])


@pytest.fixture(autouse=True)
def forget_the_module(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("mine", None)


def write(result):
    Path("mine.py").write_text(
        f"import networkx as nx\nimport numpy as np\n\n\ndef score(graph):\n    return {result}\n"
    )


def test_an_own_measure_stands_among_the_others_and_is_cached():
    [example] = [code for _, code in code_blocks(ROOT / "docs" / "centralities.md") if code.startswith("# mine.py")]
    Path("mine.py").write_text(example)
    first, again = (precompute(GRAPHS, measures="degree,mine:katz,core") for _ in range(2))
    assert first.table.columns[2:] == ["degree", "mine:katz", "core"]
    assert_allclose(
        first.table["mine:katz"], [value for graph in GRAPHS for value in nx.katz_centrality(graph, 0.05).values()]
    )
    assert (first.reused, again.reused) == (0, 3)
    assert_array_equal(again.values, first.values)
    assert_array_equal(uncached_centralities(structure_of(GRAPHS), ("degree", "mine:katz", "core")), first.values)
    assert cache("prune").is_empty()


def test_editing_the_function_recomputes_it_within_one_process():
    versions = []
    for factor, reused in [(1, 0), (2, 0), (1, 3)]:
        write(f"[-{factor} * degree for _, degree in graph.degree]")
        result = precompute(GRAPHS, measures=["mine:score"])
        assert result.reused == reused
        assert_array_equal(result.values[:, 0], -factor * DEGREES)
        versions.append(measure_versions(["mine:score"]))
    assert versions[0] == versions[2] != versions[1]


def test_an_edit_during_a_run_is_refused_and_not_cached():
    write("graph.degree")
    source = Centralities(["mine:score"])
    write("np.ones(len(graph))")
    with pytest.raises(AcglError, match="edited since"):
        source.of(structure_of(GRAPHS))
    write("graph.degree")
    assert_array_equal(centralities(structure_of(GRAPHS), ["mine:score"])[:, 0], DEGREES)


def test_the_function_sees_direction_and_the_positive_edges_with_weight_and_length():
    write("graph.in_degree(weight='weight'), graph.out_degree(weight='length')")
    structure = replace(structure_of([nx.cycle_graph(3, nx.DiGraph)]), weights=np.array([2.0, 4.0, -1.0]))
    assert_array_equal(centralities(structure, ["mine:score"]).T, [[0, 2, 4], [0.5, 0.25, 0]])


@pytest.mark.parametrize(
    ("result", "suffixes"),
    [
        ("{node: (degree, -degree) for node, degree in reversed(list(graph.degree))}", ["1", "2"]),
        ("np.outer([degree for _, degree in graph.degree], [1, -1])", ["1", "2"]),
        ("{'up': graph.degree, 'down.x': [-degree for _, degree in graph.degree]}", ["up", "down.x"]),
    ],
)
def test_several_columns(result, suffixes):
    write(result)
    assert column_names(["mine:score", "core"]) == (*(f"mine:score_{suffix}" for suffix in suffixes), "core")
    for _ in ("computed", "cached"):
        assert_array_equal(centralities(structure_of(GRAPHS), ["mine:score"]).T, [DEGREES, -DEGREES])


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("[1 / (len(graph) - 4)] * len(graph)", r"position 1 \(4 nodes, 3 edges\), at line 6 of mine.py: ZeroDivision"),
        ("None", "it returned None"),
        ("0.5", "it returned one float"),
        ("[1, 2]", r"an array of shape \(2,\)"),
        ("{0: 1, 1: 1}", "no value for node 2"),
        ("['high'] * len(graph)", "could not convert string to float"),
        ("np.full(len(graph), np.nan)", "is nan for node 0"),
        ("np.eye(len(graph))", "always return the same columns"),
        ("(", "Cannot import mine:score"),
    ],
)
def test_a_faulty_function_gets_a_clear_error(result, message):
    write(result)
    with pytest.raises(AcglError, match=message):
        centralities(structure_of(GRAPHS), ["mine:score"])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine.py:score", "without a folder or .py"),
        ("mine:other", "no attribute 'other'"),
        ("mine:np", "not a function"),
    ],
)
def test_a_wrong_name_gets_a_clear_error(name, message):
    write("graph.degree")
    with pytest.raises(AcglError, match=message):
        centralities(structure_of(GRAPHS), [name])


def test_a_saved_run_imports_its_measure_only_with_permission_and_notices_an_edit():
    write("graph.degree")
    recorded = measure_versions(["degree", "mine:score"])
    check_versions(recorded, Path("run"))
    del sys.modules["mine"]
    check_measures(list(recorded))
    for unasked in (recorded, {"shutil:rmtree": ""}):
        with pytest.raises(AcglError, match="--allow-import"):
            check_versions(unasked, Path("run"))
    assert "mine" not in sys.modules
    check_versions(recorded, Path("run"), allow_import=True)
    write("nx.core_number(graph)")
    with pytest.raises(AcglError, match="has changed since run was trained"):
        check_versions(recorded, Path("run"), allow_import=True)


def test_reused_processes_run_the_edited_code(monkeypatch):
    monkeypatch.setattr("acgl.pipeline.plan.SHARD_NODES", 4)
    for factor in (1, 2):
        write(f"[{factor} * degree for _, degree in graph.degree]")
        assert_array_equal(centralities(structure_of(GRAPHS), ["mine:score"], jobs=2)[:, 0], factor * DEGREES)


def test_a_function_of_a_script_or_notebook_is_sent_to_the_processes(monkeypatch):
    monkeypatch.setattr("acgl.pipeline.plan.SHARD_NODES", 4)
    for factor in (1, 2):
        cell = {"__name__": "__main__", "FACTOR": factor}
        exec("def score(graph):\n    return [FACTOR * degree for _, degree in graph.degree]", cell)
        monkeypatch.setattr(sys.modules["__main__"], "score", cell["score"], raising=False)
        assert_array_equal(centralities(structure_of(GRAPHS), ["__main__:score"], jobs=2)[:, 0], factor * DEGREES)
