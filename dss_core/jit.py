"""How Numba compiles the hot loops: serial, so that they survive a fork, and without the GIL.

Numba's cache notices a change to a kernel's own file only, so a kernel takes other files' values
as arguments.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiled(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the package's folder nor the home folder can be written to
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    return _compiled(function)


def inlined(function: Function) -> Function:
    """A helper that must be part of its caller for the caller's loop to vectorise."""
    return _compiled(function, forceinline=True)


def reordering(function: Function) -> Function:
    """A kernel whose sums may be added in any order, which lets them vectorise."""
    return _compiled(function, fastmath={"reassoc", "nsz"})
