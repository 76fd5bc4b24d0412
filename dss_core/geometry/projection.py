"""Where boxes fall in an image. A 2D box is top, bottom, left, right: inclusive, 0-based pixels."""

import numpy as np

from dss_core import boxes as box_algebra
from dss_core.arrays import Array

NEAR_PLANE = 0.01  # metres

EDGES = np.array(
    [(i, (i + 1) % 4) for i in range(4)]
    + [(4 + i, 4 + (i + 1) % 4) for i in range(4)]
    + [(i, i + 4) for i in range(4)]
)


def full_boxes(boxes: Array, K: Array, R: Array, height: int, width: int) -> tuple[Array, Array]:
    """Project boxes [N, 15] into an image.

    Returns their 2D boxes, int32 [N, 4] clipped to the image, and bool [N] for those in view.
    A box that is out of view gets four zeros.
    """
    corners = np.einsum("nci,ij->jnc", box_algebra.corners(boxes.astype(float)), R.astype(float))
    ahead = corners[1] >= NEAR_PLANE
    if not ahead.all():  # add the points where edges cross the near plane
        start, end = corners[:, :, EDGES[:, 0]], corners[:, :, EDGES[:, 1]]
        crosses = ahead[:, EDGES[:, 0]] != ahead[:, EDGES[:, 1]]
        share = (NEAR_PLANE - start[1]) / np.where(crosses, end[1] - start[1], 1)
        corners = np.concatenate([corners, start + share * (end - start)], axis=2)
        ahead = np.hstack([ahead, crosses])
    right = corners[0]
    depth = np.where(ahead, corners[1], 1)
    up = corners[2]
    limits = []
    in_view = np.ones(len(boxes), bool)
    rows = K[1, 2] - up * K[1, 1] / depth
    columns = K[0, 2] + right * K[0, 0] / depth
    for values, size in ((rows, height), (columns, width)):
        pixels = np.floor(values + 0.5) - 1
        low = np.where(ahead, pixels, np.inf).min(axis=1)
        high = np.where(ahead, pixels, -np.inf).max(axis=1)
        in_view &= (low < size) & (high >= 0)
        limits += [low.clip(0, size - 1), high.clip(0, size - 1)]
    return np.stack(limits, axis=1).astype(np.int32) * in_view[:, None], in_view
