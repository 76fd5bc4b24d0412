"""Surface normals of a depth image, by a plane fitted to inverse depth in a square window."""

import numpy as np

from dss_core.arrays import Array
from dss_core.jit import kernel


def estimate(depth: Array, valid: Array, K: Array, radius: int) -> Array:
    """float64 unit normals [3, H, W] that point away from the camera; zero where there is none.

    The axes are x right, y down, z forward. The fit takes the `valid` (bool [H, W]) pixels of a
    window of 2·radius + 1 pixels a side; `depth` must be positive there, in any unit.
    """
    normals = np.empty((3, *depth.shape))
    (fx, _, cx), (_, fy, cy), _ = K.tolist()
    _fit(depth.astype(float, copy=False), valid, fx, fy, cx - 1, cy - 1, radius, normals)
    return normals


@kernel
def _add_row(columns: Array, depth: Array, valid: Array, v: int, sign: float) -> None:
    """Add image row `v` to the column sums [5, W] of 1, v, vv, w and vw; `sign` -1 removes it."""
    count, sum_v, sum_vv, sum_w, sum_vw = columns[0], columns[1], columns[2], columns[3], columns[4]
    for u in range(len(depth)):
        weight = sign if valid[u] else 0.0
        count[u] += weight
        sum_v[u] += weight * v
        sum_vv[u] += weight * (v * v)
    for u in range(len(depth)):
        w = sign / depth[u] if valid[u] else 0.0
        sum_w[u] += w
        sum_vw[u] += w * v


@kernel
def _sum_windows(columns: Array, radius: int, sums: Array) -> None:
    """Slide along a row, summing 1, u, v, uu, uv, vv, w, uw and vw over each window."""
    width = columns.shape[1]
    n = su = sv = suu = suv = svv = sw = suw = svw = 0.0
    for centre in range(-radius, width):
        for u, sign in ((centre + radius, 1.0), (centre - radius - 1, -1.0)):
            if 0 <= u < width:
                i = np.uint64(u)
                x = sign * u
                n += sign * columns[0, i]
                su += x * columns[0, i]
                suu += x * u * columns[0, i]
                sv += sign * columns[1, i]
                suv += x * columns[1, i]
                svv += sign * columns[2, i]
                sw += sign * columns[3, i]
                suw += x * columns[3, i]
                svw += sign * columns[4, i]
        i = np.uint64(max(centre, 0))
        sums[0, i], sums[1, i], sums[2, i], sums[3, i], sums[4, i] = n, su, sv, suu, suv
        sums[5, i], sums[6, i], sums[7, i], sums[8, i] = svv, sw, suw, svw


@kernel
def _fit(
    depth: Array, valid: Array, fx: float, fy: float, cx: float, cy: float, radius: int, out: Array
) -> None:
    """Least squares for w = a·u + b·v + c, with w inverse depth and u, v 0-based pixels.

    Sums of pixel coordinates are whole numbers and exact, so the determinant is exactly 0 where
    a window's pixels are collinear.
    """
    height, width = depth.shape
    columns = np.zeros((5, width))
    sums = np.zeros((9, width))
    xs, ys, zs = np.empty(width), np.empty(width), np.empty(width)
    for v in range(-radius, height):
        if v + radius < height:
            _add_row(columns, depth[v + radius], valid[v + radius], v + radius, 1.0)
        if v > radius:
            _add_row(columns, depth[v - radius - 1], valid[v - radius - 1], v - radius - 1, -1.0)
        if v < 0:
            continue
        _sum_windows(columns, radius, sums)
        for u in range(width):
            n, su, sv, sw = sums[0, u], sums[1, u], sums[2, u], sums[6, u]
            uu = n * sums[3, u] - su * su
            uv = n * sums[4, u] - su * sv
            vv = n * sums[5, u] - sv * sv
            uw, vw = n * sums[7, u] - su * sw, n * sums[8, u] - sv * sw
            determinant = uu * vv - uv * uv
            a, b = vv * uw - uv * vw, uu * vw - uv * uw
            x, y = n * a * fx, n * b * fy
            z = sw * determinant + a * (n * cx - su) + b * (n * cy - sv)
            away = sw * determinant + a * (n * u - su) + b * (n * v - sv) >= 0
            length = np.sqrt(x * x + y * y + z * z)
            scale = (1.0 if away else -1.0) / length if (determinant > 0) & (length > 0) else 0.0
            xs[u], ys[u], zs[u] = x * scale, y * scale, z * scale
        for axis, values in enumerate((xs, ys, zs)):
            row = out[axis, v]
            for u in range(width):
                row[u] = values[u]
