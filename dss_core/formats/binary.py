"""Bounds-checked reading and all-or-nothing writing of binary files."""

import math
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
from numpy.typing import DTypeLike

from dss_core.arrays import Array
from dss_core.errors import StrPath


class Cursor:
    """Hands out successive parts of a file as read-only arrays, without copying them."""

    def __init__(self, path: StrPath) -> None:
        empty = Path(path).stat().st_size == 0
        self.data = np.zeros(0, np.uint8) if empty else np.asarray(np.memmap(path, np.uint8, "r"))
        self.size = len(self.data)
        self.offset = 0

    @property
    def remaining(self) -> int:
        return self.size - self.offset

    def skip(self, dtype: DTypeLike, *shape: int, what: str) -> int:
        """Pass over an array, and return the byte where it starts."""
        size = np.dtype(dtype).itemsize * math.prod(shape)
        if min(shape, default=0) < 0 or size > self.remaining:
            raise ValueError(
                f"the file ends within {what}: {size} bytes are needed at byte {self.offset}, "
                f"and {self.remaining} are left"
            )
        self.offset += size
        return self.offset - size

    def array_at(self, start: int, dtype: DTypeLike, *shape: int) -> Array:
        """An array that has been passed over, or a part of one, from byte `start`."""
        return np.ndarray(shape, dtype, self.data, start)

    def take(self, dtype: DTypeLike, *shape: int, what: str) -> Array:
        return self.array_at(self.skip(dtype, *shape, what=what), dtype, *shape)

    def count(self, what: str) -> int:
        return int(self.take("<u4", what=f"the length of {what}"))

    def counted(self, dtype: DTypeLike, what: str) -> Array:
        """A u32 count, and that many items."""
        return self.take(dtype, self.count(what), what=what)

    def text(self, what: str) -> str:
        return self.counted(np.uint8, what).tobytes().decode()


class ReadingCursor(Cursor):
    """Reads each part into memory. For a few parts of a file, that costs less than mapping it."""

    def __init__(self, path: StrPath) -> None:
        self._file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # a pipe would wait for a writer
        self.size = os.fstat(self._file).st_size
        self.offset = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self._file)

    def array_at(self, start: int, dtype: DTypeLike, *shape: int) -> Array:
        size = np.dtype(dtype).itemsize * math.prod(shape)
        data = os.pread(self._file, size, start)
        if len(data) < size:
            raise ValueError(f"only {len(data)} of {size} bytes could be read at byte {start}")
        return np.ndarray(shape, dtype, data)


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
