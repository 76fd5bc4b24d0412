"""Codes that take one box to another. Neither codes the angle about z."""

import numpy as np

from dss_core.arrays import Array
from dss_core.boxes import CENTRE, HALF


def _paired_half(sources: Array, objects: Array) -> Array:
    """Half sizes [N, 3], starting with the object's axis most parallel to the source's first."""
    first = np.abs(sources[:, 0] * objects[:, 0] + sources[:, 1] * objects[:, 1])
    second = np.abs(sources[:, 0] * objects[:, 3] + sources[:, 1] * objects[:, 4])
    return np.where((second > first)[:, None], objects[:, [13, 12, 14]], objects[:, HALF])


def encode_ratios(anchors: Array, objects: Array) -> Array:
    """The RPN's code [N, 6], row by row for canonical boxes [N, 15]."""
    shift = (objects[:, CENTRE] - anchors[:, CENTRE]) / anchors[:, HALF]
    return np.hstack([shift, np.log(_paired_half(anchors, objects) / anchors[:, HALF])])


def encode_differences(proposals: Array, objects: Array) -> Array:
    """The object network's code [N, 6] in metres, row by row for canonical boxes [N, 15]."""
    shift = objects[:, CENTRE] - proposals[:, CENTRE]
    return np.hstack([shift, _paired_half(proposals, objects) - proposals[:, HALF]])


def orientation_bins(headings: Array, bins: int = 20) -> Array:
    """int32 [N]: which of `bins` equal sectors, counter-clockwise from +x; -1 for NaN."""
    known = np.isfinite(headings)
    turns = np.where(known, headings, 0) % (2 * np.pi) / (2 * np.pi)
    # The remainder of a tiny negative angle rounds to a whole turn.
    return np.where(known, np.minimum(bins * turns, bins - 1), -1).astype(np.int32)
