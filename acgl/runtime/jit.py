"""How loops are compiled.

Numba notices a change only in a kernel's own file. After editing code that kernels share, delete __pycache__.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function to run without the GIL, and keep the machine code for later processes."""
    compiled = njit(nogil=True, error_model="numpy", **options)(function)
    # Numba tries the package's folder, then the user's cache. If both are read-only, each process compiles anew.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled
