import os
from pathlib import Path

from acgl.runtime.console import note, quiet
from tests.api.conftest import command


def test_quiet_hides_notes_only_inside_its_block(capsys):
    with quiet():
        note("hidden")
    note("shown")
    assert capsys.readouterr().err == "shown\n"


def test_a_name_that_the_outputs_encoding_lacks_is_escaped():
    Path("in.csv").write_text("graph,source,target,вес\n1,a,b,0.5\n1,b,c,1.5\n2,a,b,2.5\n", encoding="utf-8")
    done = command("info", "in.csv", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0 and r"\u0432\u0435\u0441" in done.stdout
