"""Filling a depth image's holes from the nearest measured pixel."""

import numpy as np

from dss_core.arrays import Array
from dss_core.jit import kernel

_FAR = 2**20  # rows; stands for a column in which nothing is measured


@kernel
def fill(depth: Array, measured: Array) -> None:
    """Give each pixel of `depth` [H, W] that is not `measured` the value of the nearest that is.

    Of equally near pixels, the leftmost counts, and then the topmost. One must be measured.
    """
    height, width = depth.shape
    rows = _nearest_rows(measured)
    for v in range(height):
        u = 0
        while u < width:
            start = u
            while u < width and not measured[v, u]:
                u += 1
            # No column beyond the measured pixels at a run's two ends can be nearer than those.
            if u > start:
                _fill_run(depth, rows[v], v, max(start - 1, 0), min(u + 1, width))
            u += 1


@kernel
def _nearest_rows(measured: Array) -> Array:
    """int32 [H, W]: the row of the nearest measured pixel in each pixel's own column."""
    height, width = measured.shape
    rows = np.empty((height, width), np.int32)
    above = np.full(width, -_FAR, np.int32)
    for v in range(height):
        for u in range(width):
            above[u] = v if measured[v, u] else above[u]
            rows[v, u] = above[u]
    below = np.full(width, _FAR, np.int32)
    for v in range(height - 1, -1, -1):
        for u in range(width):
            below[u] = v if measured[v, u] else below[u]
            rows[v, u] = below[u] if below[u] - v < v - rows[v, u] else rows[v, u]
    return rows


@kernel
def _fill_run(depth: Array, rows: Array, v: int, start: int, stop: int) -> None:
    """Fill the columns from `start` to `stop` of row `v`, given its `_nearest_rows` [W].

    Each column offers one pixel, whose squared distance is a parabola along the row. This finds
    their lower envelope (Felzenszwalb and Huttenlocher 2012).
    """
    columns = np.empty(stop - start, np.int64)  # that are the nearest somewhere, left to right
    firsts = np.empty(stop - start, np.int64)  # the first pixel that each is nearest to
    count = 0
    for column in range(start, stop):
        first = start
        while count:
            other = columns[count - 1]
            excess = column**2 + (rows[column] - v) ** 2 - other**2 - (rows[other] - v) ** 2
            first = max(excess // (2 * (column - other)) + 1, start)
            if first > firsts[count - 1]:
                break
            count -= 1
        columns[count] = column
        firsts[count] = first
        count += 1
    for u in range(stop - 1, start - 1, -1):
        while firsts[count - 1] > u:
            count -= 1
        column = columns[count - 1]
        depth[v, u] = depth[rows[column], column]
