"""Slow, obvious versions of what the package computes, written from the specification."""

import numpy as np
from scipy.spatial import cKDTree


def world_points(scene):
    """float64 [H, W, 3]."""
    (fx, _, cx), (_, fy, cy), _ = scene.K.astype(float)
    v, u = np.mgrid[1 : scene.height + 1, 1 : scene.width + 1]
    d = scene.depth.astype(float)
    return np.stack([(u - cx) * d / fx, d, -(v - cy) * d / fy], -1) @ scene.R.astype(float).T


def tsdf(scene, boxes, grid, encoding, scale=100.0):
    """Method `exact` in float64: [N, channels, *grid]."""
    points = world_points(scene)
    rgb = scene.rgb if scene.rgb is not None else np.zeros(points.shape)
    bgr = rgb[..., ::-1] / 255
    surface = (scene.depth > 0) & (scene.depth <= 8)
    tree = cKDTree(np.vstack([points[surface], [[1e6, 0, 0]]]))
    colors = np.vstack([bgr[surface], [[0, 0, 0]]])
    (fx, _, cx), (_, fy, cy), _ = scene.K.astype(float)
    volumes = []
    for box in np.asarray(boxes, float):
        basis, centre, half = box[:9].reshape(3, 3), box[9:12], box[12:]
        step = 2 * half / grid
        p = ((np.indices(grid).reshape(3, -1).T + 0.5) * step - half) @ basis + centre
        x, z, up = (p @ scene.R.astype(float)).T
        with np.errstate(divide="ignore", invalid="ignore"):
            column = np.floor(x * fx / z + cx + 0.5) - 1
            row = np.floor(-up * fy / z + cy + 0.5) - 1
        seen = (z >= 1e-4) & (column >= 0) & (column < scene.width)
        seen &= (row >= 0) & (row < scene.height)
        pixel = (np.where(seen, row, 0).astype(int), np.where(seen, column, 0).astype(int))
        if encoding.startswith("projective"):
            q, color = points[pixel], bgr[pixel]
        else:
            nearest = np.minimum(tree.query(p, distance_upper_bound=0.11)[1], tree.n - 1)
            q, color = tree.data[nearest], colors[nearest]
        distance = np.linalg.norm(p - q, axis=1, keepdims=True)
        near = distance <= 0.0999
        caps = np.full(3, 0.1) if encoding == "directional_fixed" else 2 * step
        sign = np.where(z > scene.depth[pixel], -1, 1)[:, None]
        channels = sign * np.where(near, np.minimum(np.abs(p - q), caps), caps) * scale
        if encoding == "closeness":
            channels = (1 - np.minimum(distance / 0.1, 1)) * scale
        elif encoding == "directional_color":
            channels = np.hstack([channels, color * near])
        elif encoding == "projective_color":
            channels = np.hstack([channels, color])
        volumes.append((channels * seen[:, None]).T.reshape(-1, *grid))
    return np.array(volumes)


def differing_voxels(a, b, tolerance=2e-3):
    """The share of voxels of two batches that differ in any channel."""
    assert a.shape == b.shape
    return (~np.isclose(a, b, rtol=1e-3, atol=tolerance)).any(axis=1).mean()
