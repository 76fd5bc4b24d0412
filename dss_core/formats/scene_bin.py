"""The scene `.bin`: colour, depth and the cell index. Pixel number = column × height + row."""

import math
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


def read(
    path: StrPath, height: int, width: int, color: bool = True
) -> tuple[Array, Array | None, CellIndex]:
    """(uint16 millimetres [H, W], uint8 RGB [H, W, 3] if `color`, the index).

    The index's arrays are views of the file, which is read only as far as they are used.
    """
    height, width = int(height), int(width)
    check_image_size(height, width)
    cursor = binary.Cursor(path)
    header = cursor.take(_HEADER, what="the header")
    pixels = cursor.take(_PIXEL, width, height, what=f"the pixels of a {width}×{height} image")
    spans, cells, members = (
        cursor.counted("<u4", f"the index's {part} (is the image {width}×{height}?)")
        for part in ("spans", "cells", "members")
    )
    if cursor.remaining or len(spans) != 2 * len(cells):
        raise ValueError(f"this is not the scene file of a {width}×{height} image")
    dims = tuple(header["dims"].tolist())
    cell = float(header["cell"])
    check_dims(dims)
    if not (np.isfinite(header["origin"]).all() and 0 < cell < math.inf):
        raise ValueError("the index's origin or cell size is damaged")
    index = CellIndex(dims, header["origin"].copy(), cell, spans, cells, members)
    if not color:
        return pixels["depth"].T, None, index
    rgb = np.empty((height, width, 3), np.uint8)
    for channel in range(3):  # several times faster than moving three bytes at a time
        rgb[..., channel] = pixels["rgb"][..., channel].T
    return pixels["depth"].T, rgb, index
