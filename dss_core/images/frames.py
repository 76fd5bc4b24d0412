"""Whole colour and HHA images, as the 2D network takes them."""

import cv2
import numpy as np

from dss_core.arrays import Array

SIZE = (688, 904)  # height, width
MEAN_BGR = (102.9801, 115.9465, 122.7717)


def scale_to_fit(height: int, width: int, size: tuple[int, ...] = SIZE) -> float:
    return min(size[0] / height, size[1] / width)


def prepare(rgb: Array, out: Array) -> None:
    """Fill float32 `out` [3, H, W] from uint8 RGB [h, w, 3]: scaled to fit, padded below and to
    the right with 0, ordered B, G, R, and less the mean."""
    scale = scale_to_fit(rgb.shape[0], rgb.shape[1], out.shape[1:])
    for plane, channel, mean in zip(out, cv2.split(rgb)[::-1], MEAN_BGR, strict=True):
        scaled = cv2.resize(channel.astype(np.float32), None, fx=scale, fy=scale)
        height, width = scaled.shape
        plane[height:] = -mean
        plane[:height, width:] = -mean
        np.subtract(scaled, np.float32(mean), out=plane[:height, :width])
