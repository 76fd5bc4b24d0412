"""Where the parts of a JPEG file are. Decoding them is left to libjpeg."""

import re
from collections.abc import Iterator
from typing import NamedTuple

START_OF_IMAGE = b"\xff\xd8"
END_OF_IMAGE = 0xD9
START_OF_SCAN = 0xDA
HUFFMAN_TABLES = 0xC4
RESTART_INTERVAL = 0xDD

# The markers of a frame header, which say how the image is coded.
BASELINE = 0xC0
SEQUENTIAL = (BASELINE, 0xC1)
PROGRESSIVE = 0xC2
LOSSLESS = 0xC3
ARITHMETIC = (0xC9, 0xCA)
_FRAMES = (*SEQUENTIAL, PROGRESSIVE, LOSSLESS, *ARITHMETIC)

# Not an escaped or repeated 0xFF, nor a marker that stands alone, as restart markers do.
_SEGMENT_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")


class Segment(NamedTuple):
    marker: int
    start: int  # where its marker is in the file
    end: int  # for a scan, where its header ends and its coded data begins


class Header(NamedTuple):
    """What a JPEG says before its first scan."""

    frame: Segment
    bits: int  # of a sample
    height: int
    width: int
    components: int  # 1 for grey, 3 for colour, 4 for CMYK
    has_restarts: bool
    first_scan: Segment


def segments(data: bytes) -> Iterator[Segment]:
    """The segments up to the end of the image, or of the data if that comes first.

    Like libjpeg, this steps over stray bytes between segments, and over thumbnails inside them.
    """
    end = len(START_OF_IMAGE)
    while found := _SEGMENT_MARKER.search(data, end):
        start = found.start()
        marker = data[start + 1]
        if marker == END_OF_IMAGE:
            yield Segment(marker, start, start + 2)
            return
        length = int.from_bytes(data[start + 2 : start + 4])  # which counts its own two bytes
        end = start + 2 + max(length, 2)
        if end > len(data):
            return
        yield Segment(marker, start, end)


def contents(data: bytes, segment: Segment) -> bytes:
    """What follows a segment's marker and length."""
    return data[segment.start + 4 : segment.end]


def read_header(data: bytes) -> Header:
    frame = None
    has_restarts = False
    for segment in segments(data):
        if segment.marker in _FRAMES:
            frame = frame or segment
        elif segment.marker == RESTART_INTERVAL:
            has_restarts = any(contents(data, segment))
        elif segment.marker == START_OF_SCAN and frame:
            fields = contents(data, frame)
            height = int.from_bytes(fields[1:3])
            width = int.from_bytes(fields[3:5])
            if len(fields) < 6 or not height or not width:
                break
            return Header(frame, fields[0], height, width, fields[5], has_restarts, segment)
    raise ValueError("the JPEG's header is cut off, damaged or of a kind that libjpeg lacks")


def with_height(data: bytes, header: Header, height: int) -> bytes:
    """The same JPEG, but claiming to end after `height` rows."""
    at = header.frame.start + 5
    return b"".join([data[:at], height.to_bytes(2), memoryview(data)[at + 2 :]])


def first_ac_symbols(tables: bytes) -> Iterator[int]:
    """For each AC table in a segment of Huffman tables, the symbol that zero bits stand for."""
    while len(tables) > 17:
        is_ac = tables[0] >> 4
        if is_ac:
            yield tables[17]
        symbols = sum(tables[1:17])
        tables = tables[17 + symbols :]
