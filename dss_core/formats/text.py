"""Text files: matrices of numbers, and JSON."""

from pathlib import Path

import msgspec
import numpy as np

from dss_core.arrays import Array
from dss_core.errors import StrPath, reading


def read_matrix(path: StrPath, *shapes: tuple[int, int]) -> Array:
    """A float64 matrix of one of `shapes`, written row by row on any number of lines."""
    with reading(path):
        numbers = np.array(Path(path).read_text("utf-8-sig").split(), float)
        for rows, columns in shapes:
            if numbers.size == rows * columns:
                return numbers.reshape(rows, columns)
        wanted = " or ".join(f"{rows}×{columns}" for rows, columns in shapes)
        raise ValueError(f"expected a {wanted} matrix, and found {numbers.size} numbers")


def as_json(value: object) -> bytes:
    """The content of a JSON file that people read too."""
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"
