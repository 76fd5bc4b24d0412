"""Choosing and cutting the regions of a crop database."""

import cv2
import numpy as np

from dss_core.arrays import Array
from dss_core.images.options import CropOptions


def sample(labels: Array, options: CropOptions, training: bool, rng: np.random.Generator) -> Array:
    """Ascending rows of up to `options.proposals`. Only in training do labels have a say."""
    order = rng.permutation(len(labels))
    if training:
        positive = labels[order] > 0
        wanted = round(options.positive_share * options.proposals)
        # The wanted positives, then the negatives, then the other positives if room is left.
        rank = np.where(positive, np.where(np.cumsum(positive) <= wanted, 0, 2), 1)
        order = order[np.argsort(rank, kind="stable")]
    return np.sort(order[: options.proposals])


def cut(image: Array, region: Array, options: CropOptions) -> Array:
    """The region (top, bottom, left, right) with its context, which repeats the image's edge
    pixels where it lies beyond them, so that the region is always in the middle."""
    top, bottom, left, right = region.tolist()
    down, across = (round(options.context * (side + 1)) for side in (bottom - top, right - left))
    top, bottom, left, right = top - down, bottom + 1 + down, left - across, right + 1 + across
    beyond = np.maximum([-top, bottom - image.shape[0], -left, right - image.shape[1]], 0).tolist()
    inside = image[max(top, 0) : bottom, max(left, 0) : right]
    crop = cv2.copyMakeBorder(
        inside, beyond[0], beyond[1], beyond[2], beyond[3], cv2.BORDER_REPLICATE
    )
    if options.size is None:
        return crop
    shrinks = crop.shape[0] > options.size[0] and crop.shape[1] > options.size[1]
    return cv2.resize(
        crop, options.size[::-1], interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    )
