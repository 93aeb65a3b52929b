"""Learn on whole graphs with node centralities. Each command of the command line is a function here."""

from importlib import import_module
from types import FunctionType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acgl.api.benchmark import benchmark as benchmark
    from acgl.api.cache import cache as cache
    from acgl.api.estimators import ACGLClassifier as ACGLClassifier
    from acgl.api.estimators import ACGLRegressor as ACGLRegressor
    from acgl.api.estimators import ACGLTransformer as ACGLTransformer
    from acgl.api.explain import explain as explain
    from acgl.api.info import info as info
    from acgl.api.precompute import precompute as precompute
    from acgl.api.predict import embed as embed
    from acgl.api.predict import predict as predict
    from acgl.api.profile import ProfileTransformer as ProfileTransformer
    from acgl.api.profile import profile as profile
    from acgl.api.pyg import AddCentralities as AddCentralities
    from acgl.api.pyg import attach_centralities as attach_centralities
    from acgl.api.report import report as report
    from acgl.api.train import cluster as cluster
    from acgl.api.train import train as train
    from acgl.config.read_options import ReadOptions as ReadOptions
    from acgl.config.settings import Settings as Settings
    from acgl.errors import AcglError as AcglError
    from acgl.reporting.explanation import Explanation as Explanation
    from acgl.runs.record import Run as Run
    from acgl.runtime.console import quiet as quiet
    from acgl.trainer.nn.pyg_adapter import ACRead as ACRead

# Loaded on first use, so that importing acgl costs nothing and precompute never loads torch.
_HOMES = {
    "ACGLClassifier": "api.estimators",
    "ACGLRegressor": "api.estimators",
    "ACGLTransformer": "api.estimators",
    "ACRead": "trainer.nn.pyg_adapter",
    "AcglError": "errors",
    "AddCentralities": "api.pyg",
    "Explanation": "reporting.explanation",
    "ProfileTransformer": "api.profile",
    "ReadOptions": "config.read_options",
    "Run": "runs.record",
    "Settings": "config.settings",
    "attach_centralities": "api.pyg",
    "benchmark": "api.benchmark",
    "cache": "api.cache",
    "cluster": "api.train",
    "embed": "api.predict",
    "explain": "api.explain",
    "info": "api.info",
    "precompute": "api.precompute",
    "predict": "api.predict",
    "profile": "api.profile",
    "quiet": "runtime.console",
    "report": "api.report",
    "train": "api.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'acgl' has no attribute {name!r}")
    found = getattr(import_module(f"acgl.{_HOMES[name]}"), name)
    if isinstance(found, FunctionType) and _HOMES[name].startswith("api."):
        from acgl.runtime.processes import refusing_forks

        found = refusing_forks(found)
        found.__module__ = __name__  # where pickle looks for it
    return globals().setdefault(name, found)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
