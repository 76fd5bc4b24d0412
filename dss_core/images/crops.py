"""Choosing and cutting the regions of a crop database."""

import cv2
import numpy as np

from dss_core.arrays import Array
from dss_core.images.options import CropOptions


def sample(labels: Array, options: CropOptions, training: bool, rng: np.random.Generator) -> Array:
    """The rows, ascending, of a random sample of proposals; in training, balanced by `labels`."""
    order = rng.permutation(len(labels))
    if training:
        positive = labels[order] > 0
        wanted = round(options.positive_share * options.proposals)
        # The wanted positives, then the negatives, then the other positives if room is left.
        rank = np.where(positive, np.where(np.cumsum(positive) <= wanted, 0, 2), 1)
        order = order[np.argsort(rank, kind="stable")]
    return np.sort(order[: options.proposals])


def cut(image: Array, region: Array, options: CropOptions) -> Array:
    """Cut a region (top, bottom, left, right) and its context out of an image [H, W, 3].

    Context beyond the image repeats the edge pixels, so the region is always in the middle.
    """
    top, bottom, left, right = region.tolist()
    extra_rows = round(options.context * (bottom - top + 1))
    extra_columns = round(options.context * (right - left + 1))
    top, bottom = top - extra_rows, bottom + 1 + extra_rows
    left, right = left - extra_columns, right + 1 + extra_columns
    above, below = max(-top, 0), max(bottom - image.shape[0], 0)
    before, after = max(-left, 0), max(right - image.shape[1], 0)
    inside = image[max(top, 0) : bottom, max(left, 0) : right]
    crop = cv2.copyMakeBorder(inside, above, below, before, after, cv2.BORDER_REPLICATE)
    if options.size is None:
        return crop
    shrinks = crop.shape[0] > options.size[0] and crop.shape[1] > options.size[1]
    interpolation = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(crop, options.size[::-1], interpolation=interpolation)
