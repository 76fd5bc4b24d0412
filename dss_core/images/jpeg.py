"""JPEG to pixels: any that libjpeg decodes whole, and no more of it than is needed."""

import re
from typing import Literal

import cv2
import numpy as np
import simplejpeg

from dss_core.arrays import Array
from dss_core.images import jpeg_layout as layout
from dss_core.images import jpeg_unusual
from dss_core.images.jpeg_layout import Header

Colors = Literal["RGB", "BGR", "GRAY"]

_LEAST_SIDE = 64  # smaller images are decoded in full
_HARMLESS = re.compile("extraneous bytes|bad ICC marker")  # libjpeg calls these corrupt too
_FROM_RGB = {"BGR": cv2.COLOR_RGB2BGR, "GRAY": cv2.COLOR_RGB2GRAY}


def is_jpeg(data: bytes) -> bool:
    return data.startswith(layout.START_OF_IMAGE)


def size_of(data: bytes) -> tuple[int, int]:
    """(height, width), from the header alone."""
    try:
        return simplejpeg.decode_jpeg_header(data)[:2]  # the quicker, but for ordinary files only
    except (ValueError, KeyError):
        header = layout.read_header(data)
        return header.height, header.width


def decode(
    data: bytes, colors: Colors, shrink: float = 1, rows: int | None = None
) -> tuple[Array, int]:
    """uint8 [H, W, 3 or 1], and by what whole factor it is smaller than the image.

    An image that will be made `shrink` times smaller is decoded at up to that reduction. With
    `rows`, as in training, it may end after so many rows, and its chroma is not smoothed.
    """
    header = layout.read_header(data)
    if header.bits == 8 and header.components in (1, 3):
        try:
            return _decode_ordinary(data, header, colors, shrink, rows)
        except ValueError as error:
            if "Corrupt JPEG data" in str(error) and not _HARMLESS.search(str(error)):
                raise
    pixels = jpeg_unusual.decode(data, header)
    if colors != "RGB":
        pixels = np.atleast_3d(cv2.cvtColor(pixels, _FROM_RGB[colors]))
    return pixels, 1


def _decode_ordinary(
    data: bytes, header: Header, colors: Colors, shrink: float, rows: int | None
) -> tuple[Array, int]:
    """Decode with TurboJPEG, which raises ValueError at anything out of the ordinary."""
    height = header.height
    if rows is not None and _can_end_early(data, header):
        height = min(max(rows, _LEAST_SIDE), height)
    ends_early = height < header.height
    factor = 1
    if min(height, header.width) >= _LEAST_SIDE and header.frame.marker != layout.LOSSLESS:
        factor = next((reduction for reduction in (8, 4, 2) if shrink >= reduction), 1)
    shape = (-(-height // factor), -(-header.width // factor), 1 if colors == "GRAY" else 3)
    pixels = np.empty(shape, np.uint8)
    try:
        simplejpeg.decode_jpeg(
            layout.with_height(data, header, height) if ends_early else data,
            colors,
            fastupsample=rows is not None,
            min_height=shape[0] if factor > 1 else 0,
            min_width=shape[1] if factor > 1 else 0,
            buffer=pixels,
        )
    except ValueError as error:
        if not ends_early:
            raise
        # The decoder gives its first complaint, and makes the expected one only once it is done.
        if "extraneous bytes before marker 0xd9" not in str(error):
            return _decode_ordinary(data, header, colors, shrink, header.height)
    return pixels, factor


def _can_end_early(data: bytes, header: Header) -> bool:
    """Whether bytes left over at the end can be taken for the rows that were not asked for."""
    return (
        header.frame.marker == layout.BASELINE
        and not header.has_restarts
        and data.find(jpeg_unusual.LONG_ZEROS, header.first_scan.end) < 0
    )
