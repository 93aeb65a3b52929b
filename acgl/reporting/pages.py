"""Self-contained HTML, and figures as files. Users' text is always escaped, never markup or maths."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from acgl.runtime.paths import atomic_path

_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "acgl",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@contextmanager
def plot_style() -> Iterator[None]:
    """Apply acgl's style to the figures that are built and rendered inside the block."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # in SVG and HTML, the viewer's fonts draw the text
        yield


def render(figure: Figure, kind: str) -> bytes:
    """Return a figure as the content of an `svg` or `png` file."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=130, metadata={"Date": None} if kind == "svg" else None)
    return buffer.getvalue()


def as_image(figure: Figure) -> str:
    """Return a figure as the `src` of an image."""
    return "data:image/svg+xml;base64," + base64.b64encode(render(figure, "svg")).decode()


def page(template: str, **values: Any) -> bytes:
    """Fill an HTML template with values, which are escaped."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("acgl.reporting"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    return templates.get_template(template).render(values).encode()


def write_file(path: Path, content: bytes) -> None:
    """Write a file that appears only when it is complete."""
    with atomic_path(path) as partial:
        partial.write_bytes(content)
