"""The loop behind agreement.py."""

import numpy as np

from dss_core.arrays import Array
from dss_core.jit import kernel

_TOLERANCE = (0.03, 0.015)  # metres, and a share of depth
_NEAREST = 0.05  # metres


@kernel
def compare(points: Array, to_pixels: Array, metres: Array) -> Array:
    """How many points [3, N] another frame's depth [h, w] confirms and refutes, and N.

    `to_pixels` [3, 4] takes a point to that frame's 0-based (u, v, 1) × depth.
    """
    height, width = metres.shape
    m = to_pixels
    confirmed = refuted = 0
    for i in range(points.shape[1]):
        x, y, z = points[0, i], points[1, i], points[2, i]
        depth = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
        column = np.rint((m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]) / depth)
        row = np.rint((m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]) / depth)
        if depth > _NEAREST and 0 <= column < width and 0 <= row < height:
            measured = metres[int(row), int(column)]
            tolerance = _TOLERANCE[0] + _TOLERANCE[1] * measured
            confirmed += (abs(measured - depth) <= tolerance) & (measured > 0)
            refuted += measured - depth > tolerance
    return np.array([confirmed, refuted, points.shape[1]])
