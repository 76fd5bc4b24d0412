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


def footprints(boxes):
    import shapely

    boxes = np.asarray(boxes, float)
    u, v, centre = boxes[:, 0:2] * boxes[:, 12:13], boxes[:, 3:5] * boxes[:, 13:14], boxes[:, 9:11]
    return shapely.polygons(
        np.stack([centre - u - v, centre + u - v, centre + u + v, centre - u + v], 1)
    )


def iou3d(a, b):
    """[N, M], by shapely, on the pairs that an STRtree finds."""
    import shapely

    a, b = np.asarray(a, float), np.asarray(b, float)
    first, second = footprints(a), footprints(b)
    i, j = shapely.STRtree(second).query(first)
    top = np.minimum(a[i, 11] + a[i, 14], b[j, 11] + b[j, 14])
    height = top - np.maximum(a[i, 11] - a[i, 14], b[j, 11] - b[j, 14])
    i, j, height = i[height > 0], j[height > 0], height[height > 0]
    shared = shapely.area(shapely.intersection(first[i], second[j])) * height
    volumes = shapely.area(first)[i] * 2 * a[i, 14] + shapely.area(second)[j] * 2 * b[j, 14]
    iou = np.zeros((len(a), len(b)))
    iou[i, j] = shared / (volumes - shared)
    return iou


def nms(iou, scores, threshold):
    kept = []
    for i in sorted(range(len(scores)), key=lambda i: -scores[i]):
        if not kept or iou[i, kept].max() <= threshold:
            kept.append(i)
    return kept


def window_sums(values, radius):
    """Sums of [..., H, W] over square windows, clipped at the border."""
    padding = [(0, 0)] * (values.ndim - 2) + [(radius + 1, radius)] * 2
    total, side = np.pad(values, padding).cumsum(-1).cumsum(-2), 2 * radius + 1
    return (
        total[..., side:, side:]
        - total[..., :-side, side:]
        - total[..., side:, :-side]
        + total[..., :-side, :-side]
    )


def hha(depth, K, valid=None, gravity=None):
    """Vectorised NumPy, in float64. `depth` has no holes."""
    Z, valid = depth * 100.0, np.ones(depth.shape, bool) if valid is None else valid
    v, u = np.mgrid[1 : Z.shape[0] + 1, 1 : Z.shape[1] + 1]
    q = np.stack([(u - K[0, 2]) / K[0, 0], (v - K[1, 2]) / K[1, 1], np.ones(Z.shape)])
    x, y, one = q * valid
    terms = np.stack([x * x, x * y, x, y * y, y, one, x / Z, y / Z, one / Z])

    def normals(radius):
        a, b, c, d, e, f, *w = window_sums(terms, radius)
        A, B, C, D, E, F = (
            d * f - e * e,
            c * e - b * f,
            b * e - c * d,
            a * f - c * c,
            b * c - a * e,
            a * d - b * b,
        )
        n = np.stack(
            [r[0] * w[0] + r[1] * w[1] + r[2] * w[2] for r in ((A, B, C), (B, D, E), (C, E, F))]
        )
        with np.errstate(invalid="ignore"):
            n /= np.sqrt((n * n).sum(0)) * np.where((n * q).sum(0) < 0, -1, 1)
        return np.where(f > 0.5, n, np.nan).reshape(3, -1)

    g = np.array([0, 1.0, 0]) if gravity is None else gravity
    if gravity is None:
        n = normals(10)
        for tau in np.radians([45] * 5 + [15] * 5):
            along = np.abs(g @ n)
            walls, floors = n[:, along < np.sin(tau)], n[:, along > np.cos(tau)]
            axis = np.linalg.eigh(walls @ walls.T - floors @ floors.T)[1][:, 0]
            g = axis * np.sign(axis @ g)
    h = -Z * (q[1] if g[1] > np.cos(np.radians(0.1)) else np.tensordot(g, q, 1))
    angle = np.nan_to_num(np.degrees(np.arccos(np.clip(g @ normals(3), -1, 1))), nan=180)
    floor = -130 if h.min() > -90 else h.min()
    channels = [31000 / np.maximum(Z, 100), h - floor, 38 + angle.reshape(Z.shape)]
    return np.clip(np.floor(np.stack(channels, -1) + 0.5), 0, 255).astype(np.uint8)


def inside(points, box):
    """Which points [..., 3] lie in a box [15], whose axes may be off square."""
    local = (points - box[9:12]) @ np.linalg.inv(box[:9].reshape(3, 3).astype(float))
    return (np.abs(local) <= box[12:]).all(axis=-1)


def tight_roi(scene, box, points):
    """(top, bottom, left, right), or None where the full box takes its place."""
    rows, columns = np.nonzero(inside(points, box) & (scene.depth > 0) & (scene.depth <= 8))
    if (
        len(rows) <= min(1000, 1000 * box[12:].prod())
        or (np.ptp(rows) + 1) * (np.ptp(columns) + 1) < 25
    ):
        return None
    return rows.min(), rows.max(), columns.min(), columns.max()
