"""Making, checking and reorienting boxes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from dss_core.arrays import Array, ArrayOrTensor, like, to_numpy

CENTRE = slice(9, 12)
HALF = slice(12, 15)
MAX_COORDINATE = 1e4  # metres, as kMaxCoordinate in tsdf/csrc/voxel.h

_SWAP_ROWS = [3, 4, 5, 0, 1, 2, 6, 7, 8, 9, 10, 11, 13, 12, 14]
_CORNER_SIGNS = np.array(
    [(x, y, z) for z in (-1, 1) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))], np.float32
)


def as_boxes(value: ArrayOrTensor, dtype: DTypeLike | None = None) -> Array:
    """A float array [N, 15]; by default float32 stays so and all else becomes float64."""
    boxes = to_numpy(value)
    if boxes.shape == (0,):
        boxes = boxes.reshape(0, 15)
    if boxes.shape[1:] != (15,):
        raise ValueError(f"boxes must have shape [N, 15], not {list(boxes.shape)}")
    return boxes.astype(dtype or (np.float32 if boxes.dtype == np.float32 else float), copy=False)


def check_boxes(value: ArrayOrTensor, dtype: DTypeLike | None = None) -> Array:
    """As `as_boxes`, if every box is finite and has a positive size."""
    boxes = as_boxes(value, dtype)
    valid = (np.abs(boxes) <= MAX_COORDINATE).all(axis=1) & (boxes[:, HALF] > 0).all(axis=1)
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(
            f"box {row} must be finite, within {MAX_COORDINATE:g} m and of positive size; it has "
            f"centre {boxes[row, CENTRE].tolist()} and half sizes {boxes[row, HALF].tolist()}"
        )
    return boxes


def upright(centre: ArrayLike, half: ArrayLike, angle: ArrayLike = 0.0) -> Array:
    """float32 boxes [N, 15] whose first axis is `angle` radians counter-clockwise from +x.

    `centre` and `half` are [N, 3] or [3], and `angle` is [N] or a number.
    """
    centre = np.atleast_2d(centre)
    half = np.atleast_2d(half)
    angle = np.atleast_1d(angle)
    (count,) = np.broadcast_shapes(centre.shape[:1], half.shape[:1], angle.shape)
    boxes = np.zeros((count, 15), np.float32)
    cos, sin = np.cos(angle), np.sin(angle)
    boxes[:, 0], boxes[:, 1] = cos, sin
    boxes[:, 3], boxes[:, 4] = -sin, cos
    boxes[:, 8] = 1
    boxes[:, CENTRE] = centre
    boxes[:, HALF] = half
    return boxes


def _facing(boxes: Array, axis: int) -> Array:
    """The same boxes with their first two rows flipped and ordered to point along `axis`."""
    boxes = boxes.copy()
    for row in (boxes[:, 0:3], boxes[:, 3:6]):
        row[row[:, axis] < 0] *= -1
    swap = boxes[:, axis] < boxes[:, 3 + axis]
    boxes[swap] = boxes[swap][:, _SWAP_ROWS]
    return boxes + 0  # turns -0.0 into 0.0


def canonical(boxes: ArrayOrTensor) -> ArrayOrTensor:
    """The same boxes as lists store them: the first row is the axis nearest +x."""
    return like(_facing(as_boxes(boxes), 0), boxes)


def pad(boxes: ArrayOrTensor, grid: int | Sequence[int] = 30, padding: float = 3) -> ArrayOrTensor:
    """The boxes [N, 15] that the objects' volumes cover.

    Each has grown to leave `padding` voxels of context on every side of a volume of `grid` voxels.
    Its first row is the axis nearest +y.
    """
    sides = np.asarray(grid)
    if padding < 0 or (sides <= 2 * padding).any():
        raise ValueError(f"a padding of {padding} voxels does not fit a grid of {sides.tolist()}")
    padded = _facing(as_boxes(boxes), 1)
    padded[:, HALF] *= (sides / (sides - 2 * padding)).astype(padded.dtype)
    return like(padded, boxes)


def rotate(boxes: ArrayOrTensor, angle: float | Array) -> ArrayOrTensor:
    """The boxes turned `angle` radians counter-clockwise about the world's z axis.

    `angle` is a number, or [N, 1] for one to each box.
    """
    turned = as_boxes(boxes).copy()
    x, y = turned[:, 0:12:3].astype(float), turned[:, 1:12:3].astype(float)
    turned[:, 0:12:3] = np.cos(angle) * x - np.sin(angle) * y
    turned[:, 1:12:3] = np.sin(angle) * x + np.cos(angle) * y
    return like(turned, boxes)


def corners(boxes: ArrayOrTensor) -> ArrayOrTensor:
    """[N, 8, 3]: the four bottom corners in order round the footprint, then those above them."""
    array = as_boxes(boxes)
    edges = array[:, :9].reshape(-1, 3, 3) * array[:, HALF, None]
    return like(array[:, None, CENTRE] + np.einsum("ck,nkd->ncd", _CORNER_SIGNS, edges), boxes)
