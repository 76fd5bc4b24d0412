"""The scene `.bin`: colour, depth and the cell index. Pixel number = column × height + row."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dss_core.arrays import Array
from dss_core.errors import StrPath
from dss_core.formats import binary
from dss_core.formats.limits import check_image_size

MAX_CELLS = 2**31 - 1

_HEADER = np.dtype([("dims", "<u4", 3), ("origin", "<f4", 3), ("cell", "<f4")])
_PIXEL = np.dtype([("rgb", "u1", 3), ("depth", "<u2")])


@dataclass(frozen=True)
class CellIndex:
    """Which pixels' points lie in each cubic cell, as the file stores it."""

    dims: tuple[int, ...]
    origin: Array  # float32 [3], metres
    cell: float  # side, metres
    spans: Array  # uint32 [2·occupied]: first and one-past-last place in members, 1-based
    cells: Array  # uint32 [occupied]: (x·ny + y)·nz + z
    members: Array  # uint32 pixel numbers, grouped by cell

    def runs(self) -> tuple[Array, Array, Array]:
        """The index as three int32 arrays: cells [C], starts [C + 1] and members.

        The cells ascend, and cell i holds the pixels members[starts[i] : starts[i + 1]].
        Files from the original's MATLAB writer have spans that are off by one. Its kernel
        skips a span that starts at 0, and so does this.
        """
        cells, last = np.unique(self.cells[::-1], return_index=True)
        spans = self.spans.reshape(-1, 2)[::-1][last].astype(np.int64) - 1
        first, end = spans[:, 0], np.minimum(spans[:, 1], len(self.members))
        kept = (first >= 0) & (first < end) & (cells <= MAX_CELLS)
        cells, first, end = cells[kept], first[kept], end[kept]
        starts = np.concatenate([[0], np.cumsum(end - first)])
        if starts[-1] > len(self.members):
            raise ValueError("the cell index is damaged: its spans overlap")
        places = np.repeat(first - starts[:-1], end - first) + np.arange(starts[-1])
        return cells.astype(np.int32), starts.astype(np.int32), self.members[places].view(np.int32)


def check_dims(dims: Sequence[int]) -> None:
    if math.prod(n + 2 for n in dims) >= MAX_CELLS:
        raise ValueError(f"an index of {'×'.join(map(str, dims))} cells is over the limit of 2³¹")


def write(path: StrPath, millimetres: Array, rgb: Array | None, index: CellIndex) -> None:
    """`millimetres` is uint16 [H, W]; `rgb` is uint8 [H, W, 3], or None for black."""
    pixels = np.zeros(millimetres.shape[::-1], _PIXEL)
    pixels["depth"] = millimetres.T
    if rgb is not None:
        for channel in range(3):
            pixels["rgb"][..., channel] = rgb[..., channel].T
    with binary.replacing(path) as file:
        file.write(np.array((index.dims, index.origin, index.cell), _HEADER).tobytes())
        file.write(pixels.view(np.uint8).data)
        for part in (index.spans, index.cells, index.members):
            file.write(binary.counted(part.astype("<u4", copy=False)))


class Reader:
    """The file of an image of that size. Its layout is checked at once, and a part is read only
    when asked for. It does not keep the file open."""

    def __init__(self, path: StrPath, height: int, width: int) -> None:
        check_image_size(height, width)
        self._path = os.fspath(path)
        self._height = int(height)
        self._width = int(width)
        with binary.ReadingCursor(path) as cursor:
            header = cursor.take(_HEADER, what="the header")
            self._index_parts = self._find_index(cursor)
        self._dims = tuple(header["dims"].tolist())
        self._origin = header["origin"].tolist()
        self._cell = float(header["cell"])
        check_dims(self._dims)
        if not (all(map(math.isfinite, self._origin)) and 0 < self._cell < math.inf):
            raise ValueError("the index's origin or cell size is damaged")

    def _find_index(self, cursor: binary.Cursor) -> dict[str, tuple[int, int]]:
        """Where each of the index's arrays starts, and its length. `cursor` is at the pixels."""
        size = f"{self._width}×{self._height}"
        cursor.skip(_PIXEL, self._width, self._height, what=f"the pixels of a {size} image")
        starts = {}
        counts = {}
        for part in ("spans", "cells", "members"):
            what = f"the index's {part} (is the image {size}?)"
            counts[part] = cursor.count(what)
            starts[part] = cursor.skip("<u4", counts[part], what=what)
        if cursor.remaining or counts["spans"] != 2 * counts["cells"]:
            raise ValueError(f"this is not the scene file of a {size} image")
        return {part: (starts[part], counts[part]) for part in starts}

    def pixels(self, rows: slice, columns: slice, color: bool) -> tuple[Array, Array | None]:
        """Of a window: uint16 millimetres [h, w], and if `color` uint8 RGB [h, w, 3]."""
        first, end, _ = columns.indices(self._width)
        start = _HEADER.itemsize + first * self._height * _PIXEL.itemsize
        with binary.ReadingCursor(self._path) as cursor:
            window = cursor.array_at(start, _PIXEL, end - first, self._height).T[rows]
        millimetres = window["depth"].copy("F")  # in the file's order, which is the quickest
        if not color:
            return millimetres, None
        rgb = np.empty((*window.shape, 3), np.uint8)
        for channel in range(3):  # several times faster than moving three bytes at a time
            rgb[..., channel] = window["rgb"][..., channel]
        return millimetres, rgb

    def index(self) -> CellIndex:
        with binary.ReadingCursor(self._path) as cursor:
            parts = {
                part: cursor.array_at(start, "<u4", count)
                for part, (start, count) in self._index_parts.items()
            }
        return CellIndex(self._dims, np.array(self._origin, np.float32), self._cell, **parts)
