"""The examples of files that users write themselves are accepted."""

from pathlib import Path

import acgl
from acgl.config.settings import resolve
from tests.docs.pages import ROOT, code_blocks


def example(page, language, beginning=""):
    blocks = code_blocks(ROOT / "docs" / page)
    return [code for written_in, code in blocks if written_in == language and code.startswith(beginning)][-1]


def test_a_readout_of_ones_own_trains(monkeypatch):
    Path("documented_readout.py").write_text(example("models.md", "python"), encoding="utf-8")
    monkeypatch.syspath_prepend(Path.cwd())
    run = acgl.train("demo", readout="documented_readout:Gate", folds=2, epochs=5, jobs=1)
    assert run.mean > run.record["baseline"]


def test_the_config_file_overrides_its_preset():
    Path("config.toml").write_text(example("training.md", "toml", "preset"), encoding="utf-8")
    settings, _ = resolve({}, "config.toml")
    assert (settings.width, settings.dropout) == (128, 0.5)


def test_the_values_to_tune_make_their_combinations():
    Path("config.toml").write_text(example("training.md", "toml", "[tune]"), encoding="utf-8")
    assert len(resolve({}, "config.toml")[0].candidates()) == 6
