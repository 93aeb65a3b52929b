import json
import os
import tracemalloc
from pathlib import Path

import pytest

import acgl
from tests.data.samples import ogb_folder, tu_folder, write
from tests.scale import faults, fuzz

HUGE = 10**12


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return faults.Scene(tmp_path_factory.mktemp("faults"), kills=2, processes=3, seed=0)


@pytest.mark.skipif(os.name != "posix", reason="needs signals and process groups")
@pytest.mark.parametrize("name", faults.FAULTS)
def test_nothing_is_lost_or_wrong_after(name, scene):
    try:
        assert faults.FAULTS[name](scene)
    except faults.UnavailableError as error:
        pytest.skip(str(error))


def test_damaged_inputs_give_results_or_clear_errors():
    endings, found = fuzz.fuzz(list(fuzz.KINDS), 0, 360, seed=0)
    assert not found and endings.total() == 360 and min(endings["result"], endings["error"]) > 30


@pytest.mark.parametrize(
    "make",
    [
        lambda: tu_folder(Path("data"), A=[(1, HUGE)]),
        lambda: tu_folder(Path("data"), graph_indicator=[1, 1, 1, 2, HUGE]),
        lambda: ogb_folder(Path("data"), **{"raw/num-node-list": [3, 2, HUGE]}),
        lambda: ogb_folder(Path("data"), **{"raw/edge": [(0, 1), (1, HUGE), (0, 1)]}),
        lambda: write(Path("a.jsonl"), json.dumps({"edge_index": [[0], [HUGE]]})),
        lambda: write(Path("a.jsonl"), json.dumps({"edge_index": [[0], [1]], "num_nodes": HUGE})),
        lambda: write(Path("edges.csv"), f"source,target\n0,{HUGE}\n"),
        lambda: write(Path("a.gml"), f"graph [ node [ id 0 ] node [ id {HUGE} ] edge [ source 0 target {HUGE} ] ]"),
    ],
)
def test_a_huge_node_number_allocates_nothing(make):
    """It is an error where numbers count nodes, and just a name elsewhere."""
    path = make()
    for _ in range(2):  # the first time loads libraries
        tracemalloc.start()
        try:
            assert acgl.info(path)["nodes"] == 2
        except acgl.AcglError as error:
            assert "range" in str(error) or "20,000,000" in str(error)
        finally:
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
    assert peak < 50_000_000
