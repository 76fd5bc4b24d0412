"""The 2D regions of 3D boxes: top, bottom, left, right, in inclusive 0-based pixels."""

from typing import NamedTuple

import numpy as np

from dss_core.arrays import Array
from dss_core.boxes import CENTRE, HALF, check_boxes
from dss_core.geometry.projection import full_boxes
from dss_core.jit import inlined, kernel
from dss_core.scene import Scene

_TILE = 16  # pixels a side
_MIN_TIGHT_AREA = 25


class Rois(NamedTuple):
    tight: Array  # int32 [N, 4]: bounds the pixels whose points are in the box
    full: Array  # int32 [N, 4]: bounds the box's projection
    in_view: Array  # bool [N]; where false, both are zeros


def find(scene: Scene, boxes: Array) -> Rois:
    """The regions of boxes [N, 15]. With too few points inside, the tight one is the full one."""
    boxes = check_boxes(boxes, float)
    too_few = np.minimum(1000, 1000 * boxes[:, HALF].prod(axis=1))
    return _measure(scene, boxes, too_few)[0]


def count_points(scene: Scene, boxes: Array) -> Array:
    """int64 [N]: the surface points inside each box."""
    return _measure(scene, check_boxes(boxes, float), np.full(len(boxes), np.inf))[1]


def corner_and_size(regions: Array) -> Array:
    """(left, top, width, height) from (top, bottom, left, right)."""
    top, bottom, left, right = np.moveaxis(regions, -1, 0)
    return np.stack([left, top, right - left + 1, bottom - top + 1], axis=-1)


def _measure(scene: Scene, boxes: Array, too_few: Array) -> tuple[Rois, Array]:
    """The boxes' regions and point counts [N]. A count above `too_few` [N] may be too low."""
    full, in_view = full_boxes(boxes, scene.K, scene.R, scene.height, scene.width)
    # Takes a point to coordinates that are within ±1 inside the box, whose axes may be off square.
    edges = boxes[:, :9].reshape(-1, 3, 3) * boxes[:, HALF, None]
    to_box = np.linalg.inv(edges).transpose(0, 2, 1).astype(np.float32, order="C")
    centres = boxes[:, CENTRE].astype(np.float32, order="C")
    tight = full.copy()
    points, extents = _cut_tiles(scene.xyz, scene.surface)
    counts = _tighten(points, extents, to_box, centres, too_few, in_view, tight)
    return Rois(tight, full, in_view), counts


@kernel
def _cut_tiles(xyz: Array, surface: Array) -> tuple[Array, Array]:
    """Per tile, its points [3, 256] (NaN where none), and their centre and half extent [2, 3]."""
    height, width = surface.shape
    shape = (-(-height // _TILE), -(-width // _TILE))
    points = np.empty((*shape, 3, _TILE * _TILE), np.float32)
    extents = np.empty((*shape, 2, 3), np.float32)
    # One row of tiles at a time, in loops along the image's rows, which vectorise.
    strip = np.empty((_TILE, shape[1] * _TILE), np.float32)
    lows = np.empty(shape[1] * _TILE, np.float32)
    highs = np.empty(shape[1] * _TILE, np.float32)
    for i, axis in np.ndindex(shape[0], 3):
        strip[:] = np.nan
        lows[:] = np.inf
        highs[:] = -np.inf
        for v in range(min(_TILE, height - i * _TILE)):
            values = xyz[axis, i * _TILE + v]
            is_point = surface[i * _TILE + v]
            row = strip[v]
            for u in range(width):
                value = values[u]
                value = value if is_point[u] else np.float32(np.nan)
                row[u] = value
                lows[u] = value if value < lows[u] else lows[u]
                highs[u] = value if value > highs[u] else highs[u]
        for j in range(shape[1]):
            left = np.uint64(j * _TILE)
            low, high = np.float32(np.inf), np.float32(-np.inf)
            for u in range(_TILE):
                low = min(low, lows[left + np.uint64(u)])
                high = max(high, highs[left + np.uint64(u)])
            extents[i, j, 0, axis] = (low + high) / 2
            extents[i, j, 1, axis] = (high - low) / 2
            for v in range(_TILE):
                for u in range(_TILE):
                    points[i, j, axis, v * _TILE + u] = strip[v, left + np.uint64(u)]
    return points, extents


@inlined
def _may_hold(extent: Array, to_box: Array, centre: Array) -> bool:
    """False only if no point within a tile's `extent` [2, 3] can lie in the box."""
    for row in range(3):
        offset = np.float32(0)
        reach = np.float32(1.001)
        for axis in range(3):
            offset += to_box[row, axis] * (extent[0, axis] - centre[axis])
            reach += abs(to_box[row, axis]) * extent[1, axis]
        if not abs(offset) <= reach:  # as for a tile with no points, whose centre is NaN
            return False
    return True


@kernel
def _scan(points: Array, m: Array, centre: Array) -> tuple[np.int32, np.uint32]:
    """Count a tile's points in a box, and mask their rows (high 16 bits) and columns (low 16)."""
    count = np.int32(0)
    lines = np.uint32(0)
    for i in range(_TILE * _TILE):
        x, y, z = points[0, i] - centre[0], points[1, i] - centre[1], points[2, i] - centre[2]
        inside = (
            (abs(m[0, 0] * x + m[0, 1] * y + m[0, 2] * z) <= np.float32(1))
            & (abs(m[1, 0] * x + m[1, 1] * y + m[1, 2] * z) <= np.float32(1))
            & (abs(m[2, 0] * x + m[2, 1] * y + m[2, 2] * z) <= np.float32(1))
        )
        count = np.int32(count + inside)
        lines = np.uint32(lines | (_LINES[i] if inside else np.uint32(0)))
    return count, lines


_LINES = np.array([(1 << (_TILE + v)) | (1 << u) for v, u in np.ndindex(_TILE, _TILE)], np.uint32)


@kernel
def _tighten(
    points: Array,
    extents: Array,
    to_box: Array,
    centres: Array,
    too_few: Array,
    in_view: Array,
    rois: Array,
) -> Array:
    """Shrink each full region in `rois` to the tight one, where that exists; returns the counts."""
    counts = np.zeros(len(rois), np.int64)
    for n in range(len(rois)):
        if not in_view[n]:
            continue
        count = 0
        top = left = 1 << 30
        bottom = right = -1
        first_row, last_row = rois[n, 0] // _TILE, rois[n, 1] // _TILE
        for step in range(last_row - first_row + 1):
            # From the outside in, so that most later tiles lie within the bounds found so far.
            i = last_row - step // 2 if step % 2 else first_row + step // 2
            for j in range(rois[n, 2] // _TILE, rois[n, 3] // _TILE + 1):
                v, u = i * _TILE, j * _TILE
                rows_within = top <= v and v + _TILE - 1 <= bottom
                columns_within = left <= u and u + _TILE - 1 <= right
                if rows_within and columns_within and count > too_few[n]:
                    continue
                if not _may_hold(extents[i, j], to_box[n], centres[n]):
                    continue
                found, lines = _scan(points[i, j], to_box[n], centres[n])
                if not found:
                    continue
                count += int(found)
                for k in range(_TILE):
                    if (lines >> (_TILE + k)) & 1:
                        top, bottom = min(top, v + k), max(bottom, v + k)
                    if (lines >> k) & 1:
                        left, right = min(left, u + k), max(right, u + k)
        counts[n] = count
        if count > too_few[n] and (bottom - top + 1) * (right - left + 1) >= _MIN_TIGHT_AREA:
            rois[n, 0], rois[n, 1], rois[n, 2], rois[n, 3] = top, bottom, left, right
    return counts
