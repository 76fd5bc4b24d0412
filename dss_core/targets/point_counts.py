"""Counts of a room's contents in boxes aligned with it, by an integral volume."""

import numpy as np

from dss_core.arrays import Array
from dss_core.jit import inlined, kernel
from dss_core.scene import Scene
from dss_core.targets.room import Room, in_room_frame

CELL = 0.05  # metres


class PointCounts:
    """Counts points in boxes, whose faces are snapped to a 5 cm grid that starts at the camera."""

    def __init__(self, scene: Scene, room: Room) -> None:
        self._cos, self._sin = np.cos(room.angle), np.sin(room.angle)
        points = in_room_frame(scene, room.angle).reshape(3, -1)
        self._first, self._integral = _integrate(points, room.contents.ravel())

    def count(self, xs: Array, ys: Array, zs: Array, half: Array) -> Array:
        """int32 [X, Y, Z]: the points in a box of `half` sizes about each world (x, y, z)."""
        along = self._cos * xs[:, None] + self._sin * ys
        across = self._cos * ys - self._sin * xs[:, None]
        return _count(self._integral, self._first, along, across, zs, half)


@kernel
def _integrate(points: Array, chosen: Array) -> tuple[Array, Array]:
    """The integral volume of the `chosen` (bool [N]) of `points` [3, N].

    Returns the grid position [3] of its first cell, and the volume: entry [i, j, k] counts the
    points in the first i × j × k cells.
    """
    cells = np.empty(points.shape, np.int32)
    first = np.zeros(3, np.int64)
    shape = np.ones(3, np.int64)
    for axis in range(3):
        low, high = np.int32(2**30), np.int32(-(2**30))
        values = points[axis]
        row = cells[axis]
        for i in range(len(chosen)):
            row[i] = np.floor(values[i] * np.float32(1 / CELL))
            low = min(low, row[i] if chosen[i] else np.int32(2**30))
            high = max(high, row[i] if chosen[i] else np.int32(-(2**30)))
        if low <= high:
            first[axis] = low
            shape[axis] = high - low + 2
    integral = np.zeros((shape[0], shape[1], shape[2]), np.int32)
    x0, y0, z0 = first[0] - 1, first[1] - 1, first[2] - 1
    for i in range(len(chosen)):
        if chosen[i]:
            integral[cells[0, i] - x0, cells[1, i] - y0, cells[2, i] - z0] += 1
    for x in range(1, shape[0]):
        layer = np.zeros(shape[2], np.int32)
        for y in range(1, shape[1]):
            row = integral[x, y]
            before = integral[x - 1, y]
            total = np.int32(0)
            for z in range(len(row)):
                total += row[z]
                layer[z] += total
                row[z] = layer[z] + before[z]
    return first, integral


@inlined
def _faces(centre: float, half: float, first: int, size: int) -> tuple[int, int]:
    # Anchors' faces often lie exactly halfway between two of the cells'; those all round up.
    low = int(np.floor((centre - half) / CELL + 0.500001)) - first
    high = max(int(np.floor((centre + half) / CELL + 0.500001)) - first, low + 1)
    return min(max(low, 0), size - 1), min(max(high, 0), size - 1)


@kernel
def _count(integral: Array, first: Array, xs: Array, ys: Array, zs: Array, half: Array) -> Array:
    counts = np.zeros((xs.shape[0], xs.shape[1], len(zs)), np.int32)
    lows, highs = np.empty(len(zs), np.uint32), np.empty(len(zs), np.uint32)
    for k in range(len(zs)):
        lows[k], highs[k] = _faces(zs[k], half[2], first[2], integral.shape[2])
    below = np.empty(integral.shape[2], np.int32)
    for i in range(xs.shape[0]):
        for j in range(xs.shape[1]):
            x0, x1 = _faces(xs[i, j], half[0], first[0], integral.shape[0])
            y0, y1 = _faces(ys[i, j], half[1], first[1], integral.shape[1])
            # Inclusion and exclusion of the columns at the four corners of the footprint.
            if (
                integral[x1, y1, -1] + integral[x0, y0, -1]
                == integral[x0, y1, -1] + integral[x1, y0, -1]
            ):
                continue
            for z in range(len(below)):
                added = integral[x1, y1, z] + integral[x0, y0, z]
                below[z] = added - integral[x0, y1, z] - integral[x1, y0, z]
            for k in range(len(zs)):
                counts[i, j, k] = below[highs[k]] - below[lows[k]]
    return counts
