"""The fastest alternatives that we know of, written as well as we can."""

import numpy as np
from pykdtree.kdtree import KDTree


def kdtree_tsdf(scene, boxes, grid, color=False):
    """Encodings 100 and 102 in float32 NumPy and pykdtree, which uses every core.

    Only voxels in view are searched, and only as far as 0.1 m.
    """
    (fx, _, cx), (_, fy, cy), _ = scene.K
    points = scene.points
    tree, bgr = KDTree(points), scene.rgb[scene.surface][:, ::-1] if color else None
    unit = (np.indices(grid, np.float32).reshape(3, -1).T + 0.5) / np.float32(grid) * 2 - 1
    out = np.zeros((len(boxes), 6 if color else 3, len(unit)), np.float16)
    for volume, box in zip(out, boxes, strict=True):
        p = unit @ (box[:9].reshape(3, 3) * box[12:, None]) + box[9:12]
        x, z, up = scene.R.T @ p.T
        with np.errstate(divide="ignore", invalid="ignore"):
            u, v = x * fx / z + (cx - 0.5), (cy - 0.5) - up * fy / z
        seen = np.flatnonzero(
            (z >= 1e-4) & (u >= 0) & (u < scene.width) & (v >= 0) & (v < scene.height)
        )
        if not len(seen):
            continue
        p = p.take(seen, axis=0)
        _, nearest = tree.query(p, distance_upper_bound=0.0999)
        near = np.flatnonzero(nearest < len(points))
        caps = 4 * box[12:] / np.float32(grid)
        offsets = np.repeat(caps[:, None], len(p), axis=1)
        offsets[:, near] = np.minimum(np.abs(p[near] - points[nearest[near]]), caps).T
        behind = z[seen] > scene.depth[v[seen].astype(np.intp), u[seen].astype(np.intp)]
        offsets *= np.where(behind, np.float32(-100), np.float32(100))
        for channel in range(3):
            volume[channel, seen] = offsets[channel]
        if color:
            volume[3:, seen[near]] = bgr[nearest[near]].T / np.float32(255)
    return out.reshape(len(boxes), -1, *grid)


def greedy_nms(boxes, scores, threshold, iou):
    """Greedy suppression with a vectorised `iou`."""
    order, kept = np.argsort(-scores, kind="stable"), []
    while len(order):
        kept.append(order[0])
        order = order[1:][iou(boxes[order[1:]], boxes[order[:1]])[:, 0] <= threshold]
    return kept
