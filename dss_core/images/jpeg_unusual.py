"""JPEGs that TurboJPEG will not take: padded, oddly sampled, CMYK, or with stray bytes.

Pillow's libjpeg decodes these, but where coded data is missing it paints grey and says nothing.
So each is decoded a second time, with filler after every stretch of coded data. A whole image
never reads the filler. If the two pictures differ, something was missing.
"""

import re

import numpy as np
from PIL import Image

from dss_core.arrays import Array
from dss_core.images import jpeg_layout as layout
from dss_core.images.jpeg_layout import Header, Segment

LONG_ZEROS = bytes(64)  # more than coded detail ever holds in a row: a sign of a lost disk block

_CUT_OFF = "Premature end of JPEG data: the image is cut off or damaged"
_FILLER = bytes(151 * number % 255 for number in range(1, 65))  # varied, and without 0xFF
_RESTART_MARKER = re.compile(rb"\xff[\xd0-\xd7]")
_END_OF_BLOCK = 0
# By the number of components: Pillow's mode, and how it is stored. Adobe's CMYK is inverted.
_MODES = {1: ("L", "L"), 3: ("RGB", "RGB"), 4: ("CMYK", "CMYK;I")}


def decode(data: bytes, header: Header) -> Array:
    """uint8 RGB [H, W, 3]. Raises ValueError unless the file holds the whole image."""
    if header.bits != 8 or header.components not in _MODES:
        raise ValueError(
            f"a JPEG must have 1, 3 or 4 components of 8 bits, "
            f"not {header.components} of {header.bits}"
        )
    data = _with_end(data, header)
    pixels = _pixels(data, header)
    if not np.array_equal(pixels, _pixels(_with_filler(data, header), header)):
        raise ValueError(_CUT_OFF)
    return pixels


def _pixels(data: bytes, header: Header) -> Array:
    mode, stored = _MODES[header.components]
    # Unlike Image.open, this reads no metadata, and fails even under LOAD_TRUNCATED_IMAGES.
    try:
        image = Image.frombytes(mode, (header.width, header.height), data, "jpeg", stored, "")
    except ValueError:
        raise ValueError("the JPEG is damaged, or of a kind that libjpeg lacks") from None
    return np.array(image.convert("RGB"))


def _with_end(data: bytes, header: Header) -> bytes:
    """The data with an end marker. It may lack one only if no scan can have been lost with it."""
    if any(segment.marker == layout.END_OF_IMAGE for segment in layout.segments(data)):
        return data
    has_all = layout.contents(data, header.first_scan).startswith(bytes([header.components]))
    if header.frame.marker not in layout.SEQUENTIAL or not has_all:
        raise ValueError(_CUT_OFF)
    return data + bytes([0xFF, layout.END_OF_IMAGE])


def _with_filler(data: bytes, header: Header) -> bytes:
    """A JPEG that gives the same picture only if all of its scans are whole."""
    # Arithmetic coding may leave out a scan's last bytes, so there only restarts can be checked.
    filler = b"" if header.frame.marker in layout.ARITHMETIC else _FILLER
    segments = list(layout.segments(data))
    parts = [layout.START_OF_IMAGE]
    for segment, following in zip(segments, [*segments[1:], None], strict=True):
        parts.append(data[segment.start : segment.end])
        if segment.marker != layout.START_OF_SCAN or following is None:
            continue
        coded = _without_lost_blocks(data, header, segment, data[segment.end : following.start])
        # Numbering the restart markers afresh, with one to spare, shows up a lost interval.
        for number, interval in enumerate(_RESTART_MARKER.split(coded)):
            parts += [interval.rstrip(b"\xff"), filler, bytes([0xFF, 0xD0 + number % 8])]
        parts.append(_FILLER)
    return b"".join(parts)


def _without_lost_blocks(data: bytes, header: Header, scan: Segment, coded: bytes) -> bytes:
    """A scan's coded data, less any long runs of zeros that can only be padding or damage."""
    if header.frame.marker in layout.SEQUENTIAL and not _zeros_code_flat_areas(data):
        return re.sub(LONG_ZEROS + b"+", LONG_ZEROS[:8], coded)
    # A progressive scan's last three fields start with its first coefficient; 0 is the DC.
    is_ac_scan = header.frame.marker == layout.PROGRESSIVE and data[scan.end - 3] > 0
    if is_ac_scan and coded.endswith(LONG_ZEROS):
        return coded.rstrip(b"\0") + LONG_ZEROS[:8]
    return coded


def _zeros_code_flat_areas(data: bytes) -> bool:
    """Whether zero bits mean a block without detail, as they can with optimised tables."""
    symbols = {
        symbol
        for segment in layout.segments(data)
        if segment.marker == layout.HUFFMAN_TABLES
        for symbol in layout.first_ac_symbols(layout.contents(data, segment))
    }
    return symbols == {_END_OF_BLOCK}
