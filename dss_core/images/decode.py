"""Encoded images to BGR or grey pixels, decoding no more than is needed."""

import cv2
import numpy as np

from dss_core.arrays import Array
from dss_core.formats import images
from dss_core.formats.caffe import Image
from dss_core.images import jpeg


def size_of(image: Image) -> tuple[int, int]:
    """(height, width), from the header alone."""
    if not isinstance(image, bytes):
        return image.shape[0], image.shape[1]
    return images.claimed_size(image)


def pixels_of(
    image: Image, channels: int, shrink: float = 1, rows: int | None = None
) -> tuple[Array, int]:
    """[H, W, channels], and by what whole factor it is smaller than the image.

    `shrink` and `rows` spare work on a JPEG; see `jpeg.decode`.
    """
    if not isinstance(image, bytes):
        if image.shape[2] != channels:
            converted = cv2.cvtColor(
                np.ascontiguousarray(image),
                cv2.COLOR_BGR2GRAY if channels == 1 else cv2.COLOR_GRAY2BGR,
            )
            image = converted.reshape(*image.shape[:2], channels)
        return np.ascontiguousarray(image), 1
    if not jpeg.is_jpeg(image):
        flags = cv2.IMREAD_GRAYSCALE if channels == 1 else cv2.IMREAD_COLOR
        return np.atleast_3d(images.decode(image, flags | cv2.IMREAD_IGNORE_ORIENTATION)), 1
    return jpeg.decode(image, "GRAY" if channels == 1 else "BGR", shrink, rows)
