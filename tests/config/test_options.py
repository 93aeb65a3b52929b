import inspect
import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import acgl
from acgl import cli
from acgl.config.commands import OPTIONS
from acgl.config.settings import resolve

PACKAGE = Path(acgl.__file__).parent
NEW_SETTING = """    margin: float = option(0.25, "The margin.", between=(0, 1), applies=Use.SUPERVISED)\n"""
NEW_SWITCH = """    oriented: bool | None = option(None, "Follow the arrows.", negative="unoriented")\n"""
PROBE = """
import json, acgl
from typer.testing import CliRunner
from acgl.cli import app

def help_of(name):
    return " ".join(CliRunner().invoke(app, [name, "--help"]).output.split())

seen = {name: help_of(name) for name in ("train", "cluster", "predict")}
seen["docstring"] = acgl.train.__doc__
seen["signature"] = str(acgl.train.__signature__)
seen["parameters"] = [list(kind().get_params()) for kind in (acgl.ACGLRegressor, acgl.ACGLTransformer)]
seen["errors"] = [
    str(CliRunner().invoke(app, arguments).exception)
    for arguments in (["train", "demo", "--margin", "2"], ["cluster", "demo", "--config", "margin.toml"])
]
acgl.info = lambda data, **options: options
seen["typed"] = json.loads(CliRunner().invoke(app, ["info", "demo", "--unoriented", "--json"]).output)
print(json.dumps(seen))
"""


def help_of(name):
    return CliRunner().invoke(cli.app, [name, "--help"]).output


def test_one_new_field_is_an_option_everywhere(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "acgl", ignore=shutil.ignore_patterns("__pycache__"))
    for module, line in (("settings.py", NEW_SETTING), ("read_options.py", NEW_SWITCH)):
        path = tmp_path / "acgl" / "config" / module
        path.write_text(path.read_text().replace("    def __post_init__", f"{line}    def __post_init__"))
    Path("margin.toml").write_text("margin = 0.5")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    seen = json.loads(subprocess.check_output([sys.executable, "-c", PROBE], env=environment))

    assert "--margin NUMBER The margin. Between 0 and 1. Default: 0.25." in seen["train"]
    assert "--margin" not in seen["cluster"] + seen["predict"]
    assert "--oriented / --unoriented" in seen["predict"] and seen["typed"] == {"oriented": False}
    assert "margin: The margin." in seen["docstring"] and "margin: float = 0.25" in seen["signature"]
    regressor, transformer = seen["parameters"]
    assert "margin" in regressor and "margin" not in transformer and "oriented" in transformer
    assert seen["errors"] == ["margin must be between 0 and 1, not 2.0.", "margin applies only to training."]


def test_help_begins_with_the_common_options_and_is_plain():
    text = help_of("train")
    common = text[text.index("Common options:") : text.index("Model:")]
    assert all(f"--{name} " in common for name in ("target", "preset", "out", "folds", "split", "metric"))
    assert text.isascii() and "\x1b" not in text and "--clusters" not in text
    assert "Default: gcn." in " ".join(help_of("cluster").split())
    assert "--group-column" not in help_of("predict")


@pytest.mark.parametrize("name", OPTIONS)
def test_a_function_has_its_commands_options_and_defaults(name):
    parameters = inspect.signature(getattr(acgl, name)).parameters
    assert all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values())
    for option in OPTIONS[name]:
        assert option.required or (parameters[option.name].default or None) == (option.default or None), option.name


def test_options_win_over_the_file_and_that_over_the_preset():
    Path("config.toml").write_text('preset = "paper"\nwidth = 20\nbatch-size = 7\nfolds = 3')
    settings, _ = resolve({"width": 10, "layers": None, "split": "official"}, "config.toml")
    assert (settings.width, settings.batch_size, settings.layers, settings.folds) == (10, 7, 2, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 8.0}, "width must be a whole number, not 8.0"),
        ({"width": True}, "width must be a whole number, not True"),
        ({"ignore": ["a", 1]}, "ignore must be a list of names"),
        ({"decimal": "dot"}, "Unknown decimal mark 'dot'. Choose from: point, comma"),
        ({"folds": 1}, "folds must be at least 2, not 1"),
        ({"clusters": 2}, "clusters applies only to clustering"),
        ({"method": "graphcl", "metric": "ap"}, "metric applies only to training"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(acgl.AcglError, match=message):
        resolve(options)


def test_generated_files_are_up_to_date():
    generator = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "generate.py"))
    for path, text_of in generator["FILES"].items():
        assert (generator["ROOT"] / path).read_text(encoding="utf-8") == text_of(), "Run: python docs/generate.py"
