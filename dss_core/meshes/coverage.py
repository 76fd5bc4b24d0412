"""Which rays are worth casting at a mesh: those near the projection of one of its faces."""

import numpy as np

from dss_core.arrays import Array
from dss_core.jit import kernel

_BLOCK = 4  # pixels a side that are cast or skipped together
_NEAR = 1e-3  # metres; a face with a corner nearer than this may cover anything


@kernel
def covered_pixels(
    vertices: Array, faces: Array, projection: Array, height: int, width: int
) -> Array:
    """The pixels that a mesh may cover, as flat numbers (row × width + column).

    `projection` [3, 4] takes a vertex to (u, v, 1) × depth, in 0-based pixels.
    """
    m = projection
    seen = np.empty((len(vertices), 3), np.float32)
    for i in range(len(vertices)):
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        depth = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
        for k in range(2):
            along = m[k, 0] * x + m[k, 1] * y + m[k, 2] * z + m[k, 3]
            seen[i, k] = min(max(along / max(depth, _NEAR), -2.0), 1e4)
        seen[i, 2] = depth

    # Each face adds its bounding rectangle to a grid of blocks, as four corners to be summed.
    rows, columns = -(-height // _BLOCK), -(-width // _BLOCK)
    corners = np.zeros((rows + 1, columns + 1), np.int32)
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        if max(seen[a, 2], seen[b, 2], seen[c, 2]) <= 0:
            continue
        left, right = 0, width - 1
        top, bottom = 0, height - 1
        if min(seen[a, 2], seen[b, 2], seen[c, 2]) > _NEAR:
            left = max(int(min(seen[a, 0], seen[b, 0], seen[c, 0]) + 0.99), left)
            right = min(int(max(seen[a, 0], seen[b, 0], seen[c, 0]) + 2.01) - 2, right)
            top = max(int(min(seen[a, 1], seen[b, 1], seen[c, 1]) + 0.99), top)
            bottom = min(int(max(seen[a, 1], seen[b, 1], seen[c, 1]) + 2.01) - 2, bottom)
        if left <= right and top <= bottom:
            corners[top // _BLOCK, left // _BLOCK] += 1
            corners[top // _BLOCK, right // _BLOCK + 1] -= 1
            corners[bottom // _BLOCK + 1, left // _BLOCK] -= 1
            corners[bottom // _BLOCK + 1, right // _BLOCK + 1] += 1

    pixels = np.empty(height * width, np.int32)
    count = 0
    above = np.zeros(columns, np.int32)
    for i in range(rows):
        total = 0
        for j in range(columns):
            total += corners[i, j]
            above[j] += total
            if above[j]:
                for v in range(i * _BLOCK, min((i + 1) * _BLOCK, height)):
                    for u in range(j * _BLOCK, min((j + 1) * _BLOCK, width)):
                        pixels[count] = v * width + u
                        count += 1
    return pixels[:count]


@kernel
def rays_through(pixels: Array, width: int, unprojection: Array) -> Array:
    """float32 [N, 6]: origins, and directions one metre of depth long. `unprojection` [3, 4]
    takes (u, v, 1) × depth to a point."""
    rays = np.empty((len(pixels), 6), np.float32)
    for i in range(len(pixels)):
        v = np.uint32(pixels[i]) // np.uint32(width)
        u = pixels[i] - np.int64(v) * width
        for k in range(3):
            rays[i, k] = unprojection[k, 3]
            rays[i, 3 + k] = unprojection[k, 0] * u + unprojection[k, 1] * v + unprojection[k, 2]
    return rays


@kernel
def under_voxels(pixels: Array, projection: Array, grid: Array, height: int, width: int) -> Array:
    """The subset of the flat `pixels` that a projective volume of `grid` [3] voxels may read.

    `projection` [3, 4] takes a voxel's (i, j, k) to (u, v, 1) × depth.
    """
    marked = np.zeros(height * width + 1, np.bool_)  # the last is for all that is out of view
    places = np.empty((4, grid[1] * grid[2]), np.uint32)
    js, ks = np.divmod(np.arange(grid[1] * grid[2]).astype(np.float32), np.float32(grid[2]))
    m = projection.astype(np.float32)
    for i in range(grid[0]):
        a = m[0, 3] + np.float32(i) * m[0, 0]
        b = m[1, 3] + np.float32(i) * m[1, 0]
        c = m[2, 3] + np.float32(i) * m[2, 0]
        for n in range(len(js)):
            depth = c + m[2, 1] * js[n] + m[2, 2] * ks[n]
            u = (a + m[0, 1] * js[n] + m[0, 2] * ks[n]) / depth
            v = (b + m[1, 1] * js[n] + m[1, 2] * ks[n]) / depth
            # The encoder rounds in its own way, so a centre near an edge marks both sides.
            for corner in range(4):
                column = u + np.float32(0.48 + 0.04 * (corner & 1))
                row = v + np.float32(0.48 + 0.04 * (corner >> 1))
                inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
                places[corner, n] = (
                    np.int32(row) * width + np.int32(column) if inside else height * width
                )
        for place in places.ravel():
            marked[place] = True
    return pixels[marked[pixels]]
