"""The encodings and methods, and the checks on a call's options."""

import operator
from collections.abc import Sequence
from typing import Any

ENCODINGS = {
    "directional": 100,
    "directional_fixed": 101,
    "directional_color": 102,
    "closeness": 103,
    "projective": 0,
    "projective_color": 2,
}
METHODS = ("exact", "dss2016")
MAX_GRID_SIDE = 1024
MAX_SCALE = 10_000

_CHANNELS = {100: 3, 101: 3, 102: 6, 103: 1, 0: 3, 2: 6}


def encoding_number(encoding: str | int) -> int:
    number = ENCODINGS.get(encoding) if isinstance(encoding, str) else encoding
    if number not in _CHANNELS:
        known = ", ".join(f"{name} ({value})" for name, value in ENCODINGS.items())
        raise ValueError(f"unknown encoding {encoding!r}; choose from {known}")
    return int(number)


def channels(encoding: str | int) -> int:
    """How many channels an encoding's volumes have."""
    return _CHANNELS[encoding_number(encoding)]


def is_projective(encoding: str | int) -> bool:
    return encoding_number(encoding) < ENCODINGS["directional"]


def has_color(encoding: str | int) -> bool:
    return channels(encoding) == 6


def check_method(method: str) -> str:
    if method not in METHODS:
        raise ValueError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    return method


def check_grid(grid: Sequence[int]) -> list[int]:
    sides = [operator.index(side) for side in ([grid] if isinstance(grid, int) else grid)]
    if len(sides) != 3 or min(sides) < 1 or max(sides) > MAX_GRID_SIDE:
        raise ValueError(f"grid must be three sizes from 1 to {MAX_GRID_SIDE}, not {sides}")
    return sides


def check_scale(scale: float) -> float:
    if not 0 < scale <= MAX_SCALE:
        raise ValueError(f"scale must be above 0 and at most {MAX_SCALE}, not {scale}")
    return float(scale)


def check_threads(threads: int | None) -> int:
    """The number of threads, or 0 for the default."""
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    return threads or 0


def dtype_name(dtype: Any) -> str:
    """'float16' or 'float32', from that name or NumPy's or torch's type."""
    name = (dtype.__name__ if isinstance(dtype, type) else str(dtype)).removeprefix("torch.")
    if name not in ("float16", "float32"):
        raise ValueError(f"dtype must be float16 or float32, not {dtype!r}")
    return name
