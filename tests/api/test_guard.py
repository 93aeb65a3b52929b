"""No output replaces an input, or lands where it would be read as one."""

import shutil
from pathlib import Path

import networkx as nx
import pytest

import acgl
from tests.api.conftest import QUICK

EDGES = "graph,source,target\n" + "".join(f"{g},{n},{n + 1}\n" for g in range(8) for n in range(2 + g))
LABELS = "graph,label\n" + "".join(f"{g},{'ab'[g % 2]}\n" for g in range(8))


def write_tables(folder):
    folder.mkdir(exist_ok=True)
    (folder / "trial_edges.csv").write_text(EDGES)
    (folder / "trial_labels.csv").write_text(LABELS)
    return folder


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guard")
    return acgl.train(write_tables(folder / "data"), out=folder / "run", cache=folder / "cache", **QUICK)


@pytest.fixture(autouse=True)
def data_and_run(private_folders, trained):
    write_tables(Path("data"))
    shutil.copytree(trained.path, "run")


def precompute(_, data, out):
    return acgl.precompute(data, out=out)


@pytest.mark.parametrize("workflow", [precompute, acgl.predict, acgl.embed, acgl.explain])
@pytest.mark.parametrize(
    "out",
    [
        *("data/trial_labels.csv", "data/nodes.csv", "data/new/Vertices.PARQUET", "run/../data/any.csv"),
        *(
            "linked/nodes.csv",
            "hard.csv",
            "soft.csv",
            "elsewhere/nodes.csv",
            "run/clusters.parquet",
            "run/fold-0/a.csv",
        ),
    ],
)
def test_an_output_among_the_inputs_is_refused_before_any_work(workflow, out):
    Path("linked").symlink_to("data")
    Path("hard.csv").hardlink_to("data/trial_edges.csv")
    Path("soft.csv").symlink_to("data/trial_edges.csv")
    Path("elsewhere").mkdir()
    Path("data/more").symlink_to("../elsewhere")
    before = snapshot()
    with pytest.raises(acgl.AcglError, match=r"input|part of the run"):
        workflow("run", "data", out=out)
    assert snapshot() == before


def test_the_tables_beside_a_picture_or_a_page_are_guarded_too():
    with pytest.raises(acgl.AcglError, match=r"why\.nodes\.csv would be read"):
        acgl.explain("run", "data", out="data/why.html")
    Path("why.importance.csv").write_text(EDGES)
    with pytest.raises(acgl.AcglError, match="also an input"):
        acgl.explain("run", "why.importance.csv", out="why.svg")
    Path("page.tables").symlink_to("run/fold-0")
    with pytest.raises(acgl.AcglError, match="part of the run"):
        acgl.report("run", out="page.html")


def test_a_table_may_not_join_graph_files_or_a_dataset_known_by_name(monkeypatch):
    Path("files").mkdir()
    nx.write_graphml(nx.path_graph(3), "files/a.graphml")
    with pytest.raises(acgl.AcglError, match="would be read"):
        acgl.precompute("files", out="files/values.csv")
    monkeypatch.setenv("ACGL_DATA", "store")
    Path("store").mkdir()
    write_tables(Path("store/mine"))
    with pytest.raises(acgl.AcglError, match="would be read"):
        acgl.precompute("mine", out="store/mine/nodes.csv")


def test_a_run_does_not_replace_the_split_that_it_read():
    before = snapshot()
    with pytest.raises(acgl.AcglError, match=r"would replace the input run.folds\.json"):
        acgl.train("data", split="run/folds.json", out="run", overwrite=True, **QUICK | {"folds": None})
    assert snapshot() == before


def test_harmless_places_are_allowed_again_and_again():
    Path("tu").mkdir()
    Path("tu/T_A.txt").write_text("1, 2\n2, 1\n")
    Path("tu/T_graph_indicator.txt").write_text("1\n1\n")
    for _ in range(2):
        assert acgl.precompute("tu", out="tu/values.csv").nodes == 2
        acgl.predict("run", "data/trial_edges.csv", out="data/predictions.csv")
        acgl.predict("run", "data", out="run/new.csv")
    assert len(Path("run/new.csv").read_text().splitlines()) == 9


def test_runs_benchmarks_and_caches_inside_a_data_folder_are_never_read(molecules, monkeypatch):
    Path("project").mkdir()
    shutil.copy(molecules, "project")
    monkeypatch.chdir("project")
    options = {"target": "active", "cache": "cache", **QUICK}
    first = acgl.train(".", **options)
    Path("grid.toml").write_text('datasets = ["."]\n[settings]\ntarget = "active"\nepochs = 1\nfolds = 2\n')
    acgl.benchmark("grid.toml", out="results", cache=".", jobs=1)
    assert acgl.train(".", **options).scores == first.scores
