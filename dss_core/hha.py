"""HHA images (Gupta et al. 2014): disparity, height above the floor and angle with gravity."""

import numpy as np

from dss_core.arrays import Array, ArrayOrTensor, like, to_numpy
from dss_core.geometry import camera, holes, normals
from dss_core.gravity import refine
from dss_core.jit import inlined, kernel
from dss_core.scene import check_depth

_DOWN = np.array([0.0, 1.0, 0.0])


def encode(
    depth: ArrayOrTensor,
    K: ArrayOrTensor,
    valid: ArrayOrTensor | None = None,
    gravity: ArrayOrTensor | None = None,
) -> ArrayOrTensor:
    """The HHA image, uint8 RGB [H, W, 3].

    Args:
        depth: float metres [H, W]. Holes take the depth of the nearest pixel that has one.
        K: intrinsics for 1-based pixel centres.
        valid: bool [H, W], the measured pixels, to which normals are fitted. By default, those
            with depth.
        gravity: the direction [3] of down (x right, y down, z forward); see `gravity.of`.
            By default it is estimated, which fails once the camera looks 45° down or more.
    """
    centimetres = check_depth(depth).astype(float, copy=False)
    K = camera.check_intrinsics(K)
    centimetres *= 100
    measured = centimetres > 0
    if not measured.any():
        raise ValueError("depth has no valid pixel")
    fitted = measured
    if valid is not None:
        fitted = to_numpy(valid, bool)
        if fitted.shape != measured.shape:
            raise ValueError(f"valid has shape {fitted.shape}, and depth {measured.shape}")
        fitted = fitted & measured
    if not measured.all():
        holes.fill(centimetres, measured)

    if gravity is None:
        down = refine(normals.estimate(centimetres, fitted, K, 10), _DOWN)
    else:
        down = to_numpy(gravity, float)
        if down.shape != (3,) or not 0 < np.linalg.norm(down) < np.inf:
            raise ValueError(f"gravity must be a direction of three numbers, not {down.tolist()}")
        down = down / np.linalg.norm(down)
    up = -(_DOWN if down[1] > np.cos(np.radians(0.1)) else down)

    # A point's height is its depth times the sum of these two, by column and by row.
    across = up[0] * (np.arange(1, measured.shape[1] + 1) - K[0, 2]) / K[0, 0] + up[2]
    along = up[1] * (np.arange(1, measured.shape[0] + 1) - K[1, 2]) / K[1, 1]
    lowest = _lowest(centimetres, across, along)
    angles = _cosines(normals.estimate(centimetres, fitted, K, 3).reshape(3, -1), down)
    np.arccos(angles, out=angles)
    image = np.empty((*measured.shape, 3), np.uint8)
    floor = -130.0 if lowest > -90 else lowest
    _paint(centimetres, across, along, floor, angles.reshape(measured.shape), image)
    return like(image, depth)


@kernel
def _cosines(surface_normals: Array, down: Array) -> Array:
    """The cosine [N] between each normal [3, N] and `down`, or -1 where the normal is zero.

    The result overwrites the first row of the normals.
    """
    x, y, z = surface_normals[0], surface_normals[1], surface_normals[2]
    gx, gy, gz = down[0], down[1], down[2]
    for i in range(len(x)):
        cosine = min(max(x[i] * gx + y[i] * gy + z[i] * gz, -1.0), 1.0)
        x[i] = cosine if (x[i] != 0) | (y[i] != 0) | (z[i] != 0) else -1.0
    return x


@kernel
def _lowest(depth: Array, across: Array, along: Array) -> float:
    """The height of the lowest point, in centimetres above the camera."""
    lowest = np.full(len(across), np.inf)
    for v in range(len(along)):
        for u in range(len(across)):
            lowest[u] = min(lowest[u], depth[v, u] * (across[u] + along[v]))
    return lowest.min()


@inlined
def _grey(value: float) -> np.uint8:
    return np.uint8(min(max(value + 0.5, 0.0), 255.0))


@kernel
def _paint(
    depth: Array, across: Array, along: Array, floor: float, angles: Array, out: Array
) -> None:
    """Fill uint8 `out` [H, W, 3] with disparity, height in centimetres and angle in degrees."""
    for v in range(len(along)):
        row = out[v].reshape(-1)
        offset = along[v]
        for u in range(len(across)):
            row[3 * u] = _grey(31000 / max(depth[v, u], 100.0))
            row[3 * u + 1] = _grey(depth[v, u] * (across[u] + offset) - floor)
            row[3 * u + 2] = _grey(38 + angles[v, u] * (180 / np.pi))
