"""Encoded images to BGR or grey pixels, decoding no more than is needed."""

import io

import cv2
import numpy as np
import simplejpeg

from dss_core.arrays import Array
from dss_core.formats import images
from dss_core.formats.caffe import Image

_JPEG = b"\xff\xd8"


def size_of(image: Image) -> tuple[int, int]:
    """(height, width), from the header alone."""
    if not isinstance(image, bytes):
        return image.shape[0], image.shape[1]
    if image.startswith(_JPEG):
        return simplejpeg.decode_jpeg_header(image)[:2]
    return images.claimed_size(io.BytesIO(image))


def pixels_of(image: Image, channels: int, shrink: float = 1) -> tuple[Array, int]:
    """[H, W, channels], and by what whole factor it is smaller than the image.

    A JPEG that will be made `shrink` times smaller is decoded at up to that reduction.
    """
    if not isinstance(image, bytes):
        if image.shape[2] != channels:
            converted = cv2.cvtColor(
                np.ascontiguousarray(image),
                cv2.COLOR_BGR2GRAY if channels == 1 else cv2.COLOR_GRAY2BGR,
            )
            image = converted.reshape(*image.shape[:2], channels)
        return np.ascontiguousarray(image), 1
    if not image.startswith(_JPEG):
        flags = cv2.IMREAD_GRAYSCALE if channels == 1 else cv2.IMREAD_COLOR
        return np.atleast_3d(images.decode(image, flags | cv2.IMREAD_IGNORE_ORIENTATION)), 1
    space = "GRAY" if channels == 1 else "BGR"
    if shrink >= 2 and min(size := size_of(image)) >= 64:
        factor = 8 if shrink >= 8 else 4 if shrink >= 4 else 2
        height, width = (-(-side // factor) for side in size)
        return simplejpeg.decode_jpeg(image, space, min_height=height, min_width=width), factor
    return simplejpeg.decode_jpeg(image, space), 1
