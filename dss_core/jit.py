"""How Numba compiles the hot loops: serial, so that they survive a fork, and without the GIL."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A helper that must be part of its caller for the caller's loop to vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


def reordering(function: Function) -> Function:
    """A kernel whose sums may be added in any order, which lets them vectorise."""
    return cast(Function, numba.njit(fastmath={"reassoc", "nsz"}, **_OPTIONS)(function))
