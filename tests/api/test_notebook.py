"""What a notebook shows, from a real kernel."""

import json
import pickle
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

import acgl

# The step ends only once the notebook has been sent its bar, so no clock decides the test.
LONG_STEP = """
from acgl.runtime.console import note, progress
import threading
drawn = threading.Event()
publish = get_ipython().display_pub.publish
def watched(data, **options):
    publish(data, **options)
    drawn.set()
get_ipython().display_pub.publish = watched
with progress("Reading <b>", 10, "files") as advance:
    advance(3)
    assert drawn.wait(120)
    note("A note.")
get_ipython().display_pub.publish = publish
"""


def execute(*cells):
    """Run cells in a kernel of this Python. Return their outputs, and all HTML that was shown along the way."""
    kernel = Path("jupyter", "kernels", "here")
    kernel.mkdir(parents=True)
    arguments = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (kernel / "kernel.json").write_text(json.dumps({"argv": arguments, "display_name": "here", "language": "python"}))
    shown = []

    class Watching(NotebookClient):
        def process_message(self, message, cell, index):
            shown.append(message["content"].get("data", {}).get("text/html", ""))
            return super().process_message(message, cell, index)

    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    Watching(notebook, kernel_name="here", timeout=300).execute()
    return [cell.outputs for cell in notebook.cells], shown


def test_a_run_an_explanation_and_a_progress_bar_in_a_kernel(molecule_run, monkeypatch):
    monkeypatch.setenv("JUPYTER_PATH", str(Path("jupyter").absolute()))
    monkeypatch.setenv("IPYTHONDIR", str(Path("ipython").absolute()))
    # Made here, to spare the kernel the import of torch.
    Path("explanation").write_bytes(pickle.dumps(acgl.explain(molecule_run, ["ClCc1ccccc1"], jobs=1)))
    (long, short, run, explanation), shown = execute(
        LONG_STEP,
        "with progress('Short', 1) as advance: advance(1)",
        f"import acgl; run = acgl.Run.open({str(molecule_run.path)!r}); run",
        "import pathlib, pickle; pickle.loads(pathlib.Path('explanation').read_bytes())",
    )
    first_bar = next(filter(None, shown))
    assert '<progress value="3.0" max="10">' in first_bar and "Reading &lt;b&gt;" in first_bar
    assert "3 of 10 files" in first_bar
    bar, said = long
    assert bar.data == {"text/html": "", "text/plain": ""} and said.text == "A note.\n"
    assert short == []

    score = f"ROC-AUC {molecule_run.mean:.3f} ± {molecule_run.std:.3f}, baseline 0.500"
    assert score in run[-1].data["text/html"] and score in run[-1].data["text/plain"]
    assert '<img src="data:image/svg+xml' in explanation[-1].data["text/html"]
