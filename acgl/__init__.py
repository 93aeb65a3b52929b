"""Learn on whole graphs with node centralities. Each command of the command line is a function here."""

from importlib import import_module
from types import FunctionType
from typing import Any

# Each public name and its module, which is loaded on first use: importing acgl costs nothing, and precompute never
# loads torch. Editors cannot follow that, so docs/generate.py writes __init__.pyi for them from this table.
_HOMES = {
    "info": "api.info",
    "precompute": "api.precompute",
    "profile": "api.precompute",
    "train": "api.train",
    "cluster": "api.train",
    "predict": "api.applying.predict",
    "evaluate": "api.applying.evaluate",
    "embed": "api.applying.predict",
    "explain": "api.applying.explain",
    "load": "api.applying.load",
    "benchmark": "api.benchmark",
    "report": "api.report",
    "cache": "api.cache",
    "quiet": "runtime.console",
    "Run": "runs.record",
    "Model": "api.applying.load",
    "Explanation": "reporting.explanation",
    "Settings": "config.settings",
    "ReadOptions": "config.read_options",
    "AcglError": "errors",
    "ACGLClassifier": "api.estimators",
    "ACGLRegressor": "api.estimators",
    "ACGLTransformer": "api.estimators",
    "ProfileTransformer": "api.estimators",
    "attach_centralities": "api.pyg",
    "AddCentralities": "api.pyg",
    "ACRead": "trainer.nn.pyg_adapter",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'acgl' has no attribute {name!r}")
    found = getattr(import_module(f"acgl.{_HOMES[name]}"), name)
    if isinstance(found, FunctionType) and _HOMES[name].startswith("api."):
        from acgl.runtime.console import progress
        from acgl.runtime.processes import refusing_forks

        found = refusing_forks(progress(f"acgl {name}")(found))
        found.__module__ = __name__  # where pickle looks for it
    return globals().setdefault(name, found)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
