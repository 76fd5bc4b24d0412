"""Bounds-checked reading and all-or-nothing writing of binary files."""

import math
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from dss_core.arrays import Array
from dss_core.errors import StrPath


class Cursor:
    """Hands out successive parts of a file as read-only arrays, without copying them."""

    def __init__(self, path: StrPath) -> None:
        empty = Path(path).stat().st_size == 0
        self.data = np.zeros(0, np.uint8) if empty else np.asarray(np.memmap(path, np.uint8, "r"))
        self.offset = 0

    @property
    def remaining(self) -> int:
        return len(self.data) - self.offset

    def take(self, dtype: DTypeLike, *shape: int, what: str) -> Array:
        size = np.dtype(dtype).itemsize * math.prod(shape)
        if min(shape, default=0) < 0 or size > self.remaining:
            raise ValueError(
                f"the file ends within {what}: {size} bytes are needed at byte {self.offset}, "
                f"and {self.remaining} are left"
            )
        self.offset += size
        return np.ndarray(shape, dtype, self.data, self.offset - size)

    def count(self, what: str) -> int:
        return int(self.take("<u4", what=f"the length of {what}"))

    def counted(self, dtype: DTypeLike, what: str) -> Array:
        """A u32 count, and that many items."""
        return self.take(dtype, self.count(what), what=what)

    def text(self, what: str) -> str:
        return self.counted(np.uint8, what).tobytes().decode()


def counted(items: Array) -> bytes:
    """A u32 count and then the items, as `Cursor.counted` reads them."""
    return np.array(len(items), "<u4").tobytes() + items.tobytes()


def text(value: str) -> bytes:
    """A u32 length and then UTF-8, as `Cursor.text` reads them."""
    return counted(np.frombuffer(value.encode(), np.uint8))


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only once it is whole."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
