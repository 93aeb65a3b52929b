import re
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import acgl
from acgl.config.grid import read_grid
from acgl.config.settings import PLAIN
from acgl.trainer.nn.readouts import READOUTS

SMALL = "[settings]\nepochs = 1\nwidth = 8\nfolds = 2\n"
OWN = """
import os
from torch import nn

class First(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.out_channels = channels

    def forward(self, h, batch):
        return h[batch.segments.offsets[:-1]]

class Broken(First):
    def forward(self, h, batch):
        raise RuntimeError("no luck")

class Crashing(First):
    def forward(self, h, batch):
        os._exit(1)

class Plain(nn.Linear):
    def __init__(self, in_channels, width):
        super().__init__(in_channels, width)

    def forward(self, batch):
        return super().forward(batch.x)
"""


def grid(text):
    Path("grids").mkdir(exist_ok=True)
    Path("grids/grid.toml").write_text(text)
    return "grids/grid.toml"


def finished_folds(out):
    return {path: path.stat().st_mtime_ns for path in Path(out).glob("cells/*/fold-*/fold.json")}


def test_cells_share_their_folds_have_no_extras_and_equal_a_plain_run():
    table = acgl.benchmark(
        grid(f'datasets = ["demo"]\nreadouts = ["acread", "sum"]\nseeds = [0, 1]\n{SMALL}'), out="out", jobs=1
    )
    runs = [acgl.Run.open(path) for path in Path("out/cells").iterdir()]
    assert table.height == 4 and len({(run.record["settings"]["seed"], str(run.folds())) for run in runs}) == 2
    alone = acgl.train("demo", readout="sum", seed=1, **PLAIN | {"epochs": 1}, width=8, folds=2, jobs=1)
    assert table.filter(readout="sum", seed=1)["mean"].item() == alone.mean


def test_a_killed_benchmark_resumes_without_repeating_folds_and_ends_the_same():
    path = grid('datasets = ["demo"]\nreadouts = ["acread", "sum"]\n[settings]\nepochs = 6\nwidth = 8\nfolds = 5\n')
    process = psutil.Popen(
        [sys.executable, "-m", "acgl", "benchmark", path, "--out", "out", "--jobs", "1"], stderr=subprocess.DEVNULL
    )
    while len(finished_folds("out")) < 2:
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.wait()
    before = finished_folds("out")
    assert len(before) < 10
    assert acgl.benchmark(path, out="out", jobs=1).equals(acgl.benchmark(path, out="unbroken", jobs=1))
    assert before.items() <= finished_folds("out").items()


def test_a_changed_grid_reuses_only_the_cells_that_are_the_same():
    acgl.benchmark(grid(f'datasets = ["demo"]\n{SMALL}[vary]\nheads = [1, 2]'), out="out", jobs=1)
    before = finished_folds("out")
    table = acgl.benchmark(grid(f'datasets = ["demo"]\n{SMALL}[vary]\nheads = [2, 4]'), out="out", jobs=1)
    assert len(finished_folds("out")) == 6 and before.items() <= finished_folds("out").items()
    assert table["heads"].to_list() == acgl.report("out")["scores"]["heads"].to_list() == ["2", "4"]


def test_own_classes_run_beside_the_built_in_ones_and_a_failure_stops_only_its_cell():
    readouts = ["mine:Broken", "mine:First", "mine:Crashing", "torch_geometric.nn:StdAggregation"]
    path = grid(f'datasets = ["demo"]\nencoders = ["mine:Plain"]\nreadouts = {readouts}\n{SMALL}')
    Path("grids/mine.py").write_text(OWN)
    if psutil.cpu_count() < 2:
        pytest.skip("needs two cores, so that the crash is a worker's")
    table = acgl.benchmark(path, out="out", jobs=2, device="cpu")
    assert table["mean"].is_null().to_list() == [True, False, True, False]
    assert table["error"][0] == "RuntimeError: no luck (mine.py, line 15)" and "crashed" in table["error"][2]
    assert acgl.report("out")["missing"]["why"].to_list() == table["error"].drop_nulls().to_list()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('dataset = ["demo"]', "Unknown key 'dataset'. Did you mean 'datasets'?"),
        ('datasets = "demo"', "datasets: expected a list"),
        ('datasets = ["demo", "missing.csv"]', "datasets (missing.csv)"),
        ('datasets = [{data = "demo", width = 0}]', "datasets[0].width: width must be between"),
        ('datasets = ["demo"]\nreadouts = ["sum", "summ"]', "readouts: Unknown readout 'summ'"),
        ('datasets = ["demo"]\nencoders = ["nowhere:Net"]', "encoders: Cannot import"),
        ('datasets = ["demo"]\nreadouts = ["os:system"]', "not a subclass of torch.nn.Module"),
        ('datasets = ["demo"]\nseeds = [0, "1"]', "seeds: seed must be a whole number"),
        ('datasets = ["demo"]\nseeds = [0, 0]', "seeds: 0 is listed twice"),
        ('datasets = ["demo"]\n[settings]\nwidth = 8\nepocs = 3', "settings.epocs: Unknown option 'epocs'"),
        ('datasets = ["demo"]\n[settings]\nreadouts = ["sum"]', "settings.readouts: move"),
        ('datasets = ["demo"]\n[settings]\nsplit = "folds.json"', "Cannot read the split file"),
        ('datasets = ["demo"]\n[vary]\nheads = [1, -2]', "vary.heads: heads must be"),
        ('datasets = ["demo"', "not valid TOML"),
    ],
)
def test_a_mistake_is_reported_by_key_before_any_work(text, message):
    with pytest.raises(acgl.AcglError, match=re.escape(message)):
        acgl.benchmark(grid(text), out="out")
    assert not Path("out").exists() and not Path("acgl-cache").exists()


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[2] / "grids").rglob("*.toml")), ids=lambda path: path.stem
)
def test_shipped_grids_are_valid_and_compare_readouts_without_extras(path):
    cells = read_grid(path).cells
    assert cells and all(cell.settings.readout in READOUTS for cell in cells)
    assert path.stem in ("best", "default", "ablation") or not any(cell.settings.extras for cell in cells)
