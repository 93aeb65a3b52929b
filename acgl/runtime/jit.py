"""How loops are compiled.

The first run waits for the compiler, so kernels are written to compile quickly. They leave allocating and whole-array
operations to NumPy, and call only small helpers, since a callee's code is optimised again in each of its callers.

Numba notices a change only in a kernel's own file. After editing code that kernels share, delete __pycache__.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core import event
from numba.extending import register_jitable

from acgl.runtime.compiling import announce

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function to run without the GIL, and keep the machine code for later processes."""
    compiled = njit(nogil=True, **_OPTIONS, **options)(function)
    # Numba tries the package's folder, then the user's cache. If both are read-only, each process compiles anew.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let kernels call a function. Called from Python, it stays plain Python."""
    return register_jitable(**_OPTIONS)(function)


class _Announcer(event.Listener):
    """Hears of each function that numba compiles, but not of those that it loads from its cache."""

    def on_start(self, started: event.Event) -> None:
        if str(started.data["dispatcher"].py_func.__module__).startswith("acgl."):
            announce()

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
