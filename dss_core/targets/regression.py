"""Box regression targets of the RPN and the object network. Neither has an angle about z."""

import numpy as np

from dss_core.arrays import Array
from dss_core.boxes import CENTRE, HALF, coder

# An untrained network's codes must still give boxes. No true code comes near these.
_LARGEST_CODE = np.array([50, 50, 50, 4, 4, 4])
_LEAST_HALF = 1e-3


def paired_half(sources: Array, objects: Array) -> Array:
    """The objects' half sizes [N, 3], each in the order of its source box's nearest axes."""
    first = np.abs(sources[:, 0] * objects[:, 0] + sources[:, 1] * objects[:, 1])
    second = np.abs(sources[:, 0] * objects[:, 3] + sources[:, 1] * objects[:, 4])
    return np.where((second > first)[:, None], objects[:, [13, 12, 14]], objects[:, HALF])


def encode_ratios(anchors: Array, objects: Array) -> Array:
    """The RPN's code [N, 6], row by row for canonical boxes [N, 15]."""
    return coder.encode(
        anchors[:, CENTRE], anchors[:, HALF], objects[:, CENTRE], paired_half(anchors, objects)
    )


def encode_differences(proposals: Array, objects: Array) -> Array:
    """The object network's code [N, 6] in metres, row by row for canonical boxes [N, 15]."""
    shift = objects[:, CENTRE] - proposals[:, CENTRE]
    return np.hstack([shift, paired_half(proposals, objects) - proposals[:, HALF]])


def decode_ratios(anchors: Array, codes: Array) -> Array:
    """The boxes [N, 15] that the RPN's codes [N, 6] make of canonical anchors."""
    decoded = anchors.copy()
    bounded = codes.clip(-_LARGEST_CODE, _LARGEST_CODE)
    centre, half = coder.decode(anchors[:, CENTRE], anchors[:, HALF], bounded)
    decoded[:, CENTRE] = centre
    decoded[:, HALF] = half
    return decoded


def decode_differences(proposals: Array, codes: Array) -> Array:
    """The boxes [N, 15] that the object network's codes [N, 6] make of canonical proposals."""
    decoded = proposals.copy()
    decoded[:, CENTRE] += codes[:, :3]
    decoded[:, HALF] = np.maximum(proposals[:, HALF] + codes[:, 3:], _LEAST_HALF)
    return decoded


def orientation_bins(headings: Array, bins: int = 20) -> Array:
    """int32 [N]: which of `bins` equal sectors, counter-clockwise from +x; -1 for NaN."""
    known = np.isfinite(headings)
    turns = np.where(known, headings, 0) % (2 * np.pi) / (2 * np.pi)
    # The remainder of a tiny negative angle rounds to a whole turn.
    return np.where(known, np.minimum(bins * turns, bins - 1), -1).astype(np.int32)
