"""The loops behind overlap.py. All arithmetic is float64 and relative to a box's centre."""

import numpy as np

from dss_core.arrays import Array
from dss_core.jit import inlined, kernel

# Centre x and y, the two half edges as vectors, and half the extent along x and y.
Footprint = tuple[float, float, float, float, float, float, float, float]

_BLOCK = 64  # kept boxes that suppression compares a box with before it may stop
_CLASSES_PER_DOUBLING = 3  # of a box's volume


@kernel
def first_unusable(boxes: Array, max_coordinate: float) -> int:
    """The first row that is not a finite, upright box of positive size, or -1."""
    for i in range(len(boxes)):
        usable = True
        for k in range(15):
            usable &= abs(boxes[i, k]) <= max_coordinate
        usable &= (boxes[i, 12] > 0) & (boxes[i, 13] > 0) & (boxes[i, 14] > 0)
        usable &= abs(boxes[i, 0] * boxes[i, 4] - boxes[i, 1] * boxes[i, 3]) > 1e-6
        if not (usable and abs(boxes[i, 8]) > 0.999):
            return i
    return -1


@inlined
def _footprint(boxes: Array, i: int) -> Footprint:
    first, second = np.float64(boxes[i, 12]), np.float64(boxes[i, 13])
    ux, uy = boxes[i, 0] * first, boxes[i, 1] * first
    vx, vy = boxes[i, 3] * second, boxes[i, 4] * second
    x, y = np.float64(boxes[i, 9]), np.float64(boxes[i, 10])
    return x, y, ux, uy, vx, vy, abs(ux) + abs(vx), abs(uy) + abs(vy)


@inlined
def _area(f: Footprint) -> float:
    return 4 * abs(f[2] * f[5] - f[3] * f[4])


@inlined
def _shared_length(offset: float, half_a: float, half_b: float) -> float:
    return max(min(half_a + half_b - abs(offset), 2 * min(half_a, half_b)), 0.0)


@inlined
def _clamp(value: float) -> float:
    return min(max(value, -1.0), 1.0)


@inlined
def _edge_integral(x0: float, y0: float, x1: float, y1: float) -> float:
    """∫ clamp(y) dx along the part of an edge with |x| ≤ 1."""
    left, right = _clamp(x0), _clamp(x1)
    if left == right:
        return 0.0
    slope = (y1 - y0) / (x1 - x0)
    start, end = y0 + (left - x0) * slope, y0 + (right - x0) * slope
    low, high = min(start, end), max(start, end)
    below, above = max(min(high, -1.0) - low, 0.0), max(high - max(low, 1.0), 0.0)
    inside = _clamp(high) - _clamp(low)
    total = below + inside + above
    middle = 0.5 * (_clamp(low) + _clamp(high))
    return (right - left) * ((above - below + inside * middle) / total if total > 0 else middle)


@kernel
def _shared_area(a: Footprint, b: Footprint) -> float:
    """The area in m² where two footprints overlap.

    It maps `a` to the square |x|, |y| ≤ 1 and integrates round `b`. No vertex is classed as inside
    or outside, so near-parallel edges are no special case.
    """
    determinant = a[2] * a[5] - a[3] * a[4]
    inverse = 1 / determinant
    xx, xy = a[5] * inverse, -a[4] * inverse
    yx, yy = -a[3] * inverse, a[2] * inverse
    dx, dy = b[0] - a[0], b[1] - a[1]
    x, y = xx * dx + xy * dy, yx * dx + yy * dy
    ux, uy = xx * b[2] + xy * b[3], yx * b[2] + yy * b[3]
    vx, vy = xx * b[4] + xy * b[5], yx * b[4] + yy * b[5]
    if abs(x) >= 1 + abs(ux) + abs(vx) or abs(y) >= 1 + abs(uy) + abs(vy):
        return 0.0
    x0, y0 = x - ux - vx, y - uy - vy
    x1, y1 = x + ux - vx, y + uy - vy
    x2, y2 = x + ux + vx, y + uy + vy
    x3, y3 = x - ux + vx, y - uy + vy
    integral = abs(
        _edge_integral(x0, y0, x1, y1)
        + _edge_integral(x1, y1, x2, y2)
        + _edge_integral(x2, y2, x3, y3)
        + _edge_integral(x3, y3, x0, y0)
    )
    return integral * abs(determinant) if integral > 1e-13 else 0.0


@inlined
def _ratio(shared: float, volume_a: float, volume_b: float) -> float:
    return min(shared / (volume_a + volume_b - shared), 1.0)


@kernel
def fill_iou(a: Array, b: Array, iou: Array) -> None:
    """Write the non-zero entries of `iou` [N, M]."""
    # Anchors come in stacks along z with one footprint, so the boxes of b that it meets, and the
    # areas that they share with it, are kept from one row of a to the next.
    met = np.empty(len(b), np.int64)
    areas = np.empty(len(b))
    met_count = 0
    table = np.empty((5, len(b)))
    xs, ys = table[0], table[1]
    x_halves, y_halves = table[2], table[3]
    volumes = table[4]
    for j in range(len(b)):
        other = _footprint(b, j)
        xs[j], ys[j] = other[0], other[1]
        x_halves[j], y_halves[j] = other[6], other[7]
        volumes[j] = _area(other) * 2 * b[j, 14]
    last = (np.nan, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    for i in range(len(a)):
        own = _footprint(a, i)
        if own != last:
            last = own
            met_count = 0
            for j in range(len(b)):
                met[met_count] = j
                areas[met_count] = -1.0
                meets_in_x = abs(xs[j] - own[0]) < x_halves[j] + own[6]
                meets_in_y = abs(ys[j] - own[1]) < y_halves[j] + own[7]
                met_count += meets_in_x & meets_in_y
        z = np.float64(a[i, 11])
        half = np.float64(a[i, 14])
        for k in range(met_count):
            j = met[k]
            height = _shared_length(b[j, 11] - z, half, b[j, 14])
            if height > 0:
                if areas[k] < 0:
                    areas[k] = _shared_area(own, _footprint(b, j))
                iou[i, j] = _ratio(areas[k] * height, _area(own) * 2 * half, volumes[j])


@kernel
def _size_classes(boxes: Array) -> tuple[Array, Array]:
    """Each box's class by volume [N], from 0, and where each class starts [C + 1] among them."""
    classes = np.empty(len(boxes), np.int64)
    for i in range(len(boxes)):
        volume = max(_area(_footprint(boxes, i)) * boxes[i, 14], 1e-30)
        classes[i] = np.floor(np.log2(volume) * _CLASSES_PER_DOUBLING)
    classes -= classes.min()
    starts = np.zeros(classes.max() + 2, np.int64)
    starts[1:] = np.cumsum(np.bincount(classes))
    return classes, starts


@kernel
def suppress(boxes: Array, order: Array, threshold: float, limit: int) -> Array:
    """Greedy suppression of the rows in `order`; returns those kept.

    An IoU is at most the ratio of the two volumes. So the kept boxes are filed by size, and a box
    is compared only with those near its own size, the nearest first.
    """
    kept = np.empty(limit, np.int64)
    if limit == 0:
        return kept
    count = 0
    classes, starts = _size_classes(boxes)
    ends = starts[:-1].copy()  # of the kept boxes of each class, in the table
    reach = int(min(-np.log2(threshold) * _CLASSES_PER_DOUBLING + 1.001, len(ends)))
    rows = np.empty(len(boxes), np.int64)
    table = np.empty((8, len(boxes)))
    xs, ys, zs = table[0], table[1], table[2]
    x_halves, y_halves, z_halves = table[3], table[4], table[5]
    volumes = table[6]
    most_shared = table[7]
    share = threshold / (1 + threshold) * (1 - 1e-6)
    for i in order:
        if count == limit:
            break
        own = _footprint(boxes, i)
        z = np.float64(boxes[i, 11])
        half = np.float64(boxes[i, 14])
        volume = _area(own) * 2 * half
        is_suppressed = False
        for step in range(2 * reach + 1):
            size = classes[i] + ((step + 1) // 2 if step % 2 else -(step // 2))
            if is_suppressed or not 0 <= size < len(ends):
                continue
            for first in range(starts[size], ends[size], _BLOCK):
                block = range(np.uint64(first), np.uint64(min(first + _BLOCK, ends[size])))
                # What the bounding boxes share, beyond what the threshold allows. This vectorises.
                suspects = 0
                for k in block:
                    along_x = _shared_length(xs[k] - own[0], x_halves[k], own[6])
                    along_y = _shared_length(ys[k] - own[1], y_halves[k], own[7])
                    along_z = _shared_length(zs[k] - z, z_halves[k], half)
                    most_shared[k] = along_x * along_y * along_z - share * (volume + volumes[k])
                    suspects += most_shared[k] > 0
                if not suspects:
                    continue
                for k in block:
                    if most_shared[k] > 0 and not is_suppressed:
                        shared = _shared_area(own, _footprint(boxes, rows[k]))
                        shared *= _shared_length(zs[k] - z, z_halves[k], half)
                        overlap = np.float32(_ratio(shared, volume, volumes[k]))
                        is_suppressed = bool(overlap > np.float32(threshold))
                if is_suppressed:
                    break
        if not is_suppressed:
            place = ends[classes[i]]
            ends[classes[i]] += 1
            rows[place] = i
            volumes[place] = volume
            xs[place], ys[place], zs[place] = own[0], own[1], z
            x_halves[place], y_halves[place], z_halves[place] = own[6], own[7], half
            kept[count] = i
            count += 1
    return kept[:count]
