"""Intersection over union and non-maximum suppression of upright boxes."""

import numpy as np

from dss_core.arrays import Array, ArrayOrTensor, like, to_numpy
from dss_core.boxes.algebra import MAX_COORDINATE, as_boxes, check_boxes


def _checked(value: ArrayOrTensor) -> Array:
    # Imported here, since dss_core.tsdf uses this package and must do without Numba.
    from dss_core.boxes.overlap_kernels import first_unusable

    boxes = as_boxes(value)
    if (row := first_unusable(boxes, MAX_COORDINATE)) >= 0:
        check_boxes(boxes)
        raise ValueError(
            f"box {row} must be upright, with two distinct horizontal axes and then z; "
            f"its basis is {boxes[row, :9].reshape(3, 3).round(4).tolist()}"
        )
    return boxes


def iou3d(a: ArrayOrTensor, b: ArrayOrTensor) -> ArrayOrTensor:
    """float32 [N, M]: intersection over union of the volumes of boxes [N, 15] and [M, 15]."""
    from dss_core.boxes.overlap_kernels import fill_iou

    first, second = _checked(a), _checked(b)
    iou = np.zeros((len(first), len(second)), np.float32)
    fill_iou(first, second.astype(float, copy=False), iou)
    return like(iou, a, b)


def nms(
    boxes: ArrayOrTensor, scores: ArrayOrTensor, threshold: float, limit: int | None = None
) -> ArrayOrTensor:
    """The int64 rows, best first, of the boxes that overlap no better kept box by over `threshold`.

    Equal scores go to the earlier row. At most `limit` rows are kept.
    """
    from dss_core.boxes.overlap_kernels import suppress

    array = _checked(boxes)
    values = to_numpy(scores, float)
    if values.shape != (len(array),) or np.isnan(values).any():
        raise ValueError(f"scores must be {len(array)} numbers, one per box, and not NaN")
    if not 0 <= threshold <= 1 or (limit is not None and limit < 0):
        raise ValueError("threshold must be from 0 to 1, and limit not negative")
    order = np.argsort(-values, kind="stable")
    most = len(array) if limit is None else min(limit, len(array))
    return like(suppress(array, order, float(threshold), most), boxes, scores)
