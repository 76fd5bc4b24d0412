"""Encoded images to BGR or grey pixels, decoding no more than is needed."""

import io

import cv2
import numpy as np
import simplejpeg

from dss_core.arrays import Array
from dss_core.formats import images
from dss_core.formats.caffe import Image

_JPEG = b"\xff\xd8"
_BASELINE_FRAME, _START_OF_SCAN = 0xC0, 0xDA


def size_of(image: Image) -> tuple[int, int]:
    """(height, width), from the header alone."""
    if not isinstance(image, bytes):
        return image.shape[0], image.shape[1]
    if image.startswith(_JPEG):
        return simplejpeg.decode_jpeg_header(image)[:2]
    return images.claimed_size(io.BytesIO(image))


def pixels_of(
    image: Image, channels: int, shrink: float = 1, rows: int | None = None
) -> tuple[Array, int]:
    """[H, W, channels], and by what whole factor it is smaller than the image.

    A JPEG that will be made `shrink` times smaller is decoded at up to that reduction. With
    `rows`, as in training, it may end after so many rows, and its chroma is not smoothed.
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
    return _decode_jpeg(image, channels, shrink, rows)


def _with_height(data: bytes, height: int) -> bytes | None:
    """A baseline JPEG that claims to end after `height` rows; None for any other kind."""
    at = 2
    while data[at : at + 1] == b"\xff" and at + 9 < len(data) and data[at + 1] != _START_OF_SCAN:
        if data[at + 1] == _BASELINE_FRAME:
            return b"".join([data[: at + 5], height.to_bytes(2), memoryview(data)[at + 7 :]])
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return None


def _decode_jpeg(data: bytes, channels: int, shrink: float, rows: int | None) -> tuple[Array, int]:
    (height, width), shortened = size_of(data), None
    if (
        rows is not None
        and (needed := max(rows, 64)) < height
        and (shortened := _with_height(data, needed))
    ):
        height = needed
    factor = (
        1 if shrink < 2 or min(height, width) < 64 else 2 if shrink < 4 else 4 if shrink < 8 else 8
    )
    height, width = -(-height // factor), -(-width // factor)
    pixels = np.empty((height, width, channels), np.uint8)
    try:
        simplejpeg.decode_jpeg(
            shortened or data,
            "GRAY" if channels == 1 else "BGR",
            fastupsample=rows is not None,
            min_height=height * (factor > 1),
            min_width=width * (factor > 1),
            buffer=pixels,
        )
    except ValueError as error:
        # The decoder gives its first complaint, and makes the expected one only once it is done.
        if not shortened:
            raise
        if "extraneous bytes before marker 0xd9" not in str(error):
            return _decode_jpeg(data, channels, shrink, size_of(data)[0])
    return pixels, factor
