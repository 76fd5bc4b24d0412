"""STL meshes, binary or text. Each triangle has three vertices of its own."""

import re
from pathlib import Path

import numpy as np

from dss_core.arrays import Array
from dss_core.formats import binary, polygons
from dss_core.formats.polygons import Polygons

_HEADER_BYTES = 80
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("vertices", "<f4", (3, 3)), ("attributes", "<u2")])


def read(path: Path) -> Polygons:
    data = path.read_bytes()
    # Binary files may start with "solid" too, but the high byte of their triangle count
    # is 0 or 1 up to 33 million triangles, and text holds neither.
    high_count_byte = data[_HEADER_BYTES + 3 : _HEADER_BYTES + 4]
    is_binary = high_count_byte in (b"\0", b"\1")
    vertices = _read_binary(path) if is_binary else _read_text(data)
    return polygons.of_triangles(vertices, np.arange(len(vertices)).reshape(-1, 3))


def _read_binary(path: Path) -> Array:
    cursor = binary.Cursor(path)
    cursor.offset = _HEADER_BYTES
    triangles = cursor.counted(_TRIANGLE, "the triangles")
    if cursor.remaining >= _TRIANGLE.itemsize:
        raise ValueError(f"the file holds more than the {len(triangles)} triangles that it counts")
    return triangles["vertices"].reshape(-1, 3)


def _read_text(data: bytes) -> Array:
    data = data.lower()
    if b"solid" not in data:
        raise ValueError("the file is neither a binary STL nor a text one")
    _, end_mark, after_end = data.rpartition(b"endsolid")
    if not end_mark or re.search(rb"[\r\n]\s*(solid|facet)", after_end):
        raise ValueError("the file is cut off: its last solid has no endsolid")
    # A solid's name may hold any keyword.
    data = re.sub(rb"solid[^\r\n]*", b"", data)
    lines = re.findall(rb"vertex\s+([^\r\n]+)", data)
    facet_count = data.count(b"endfacet")
    if len(lines) != 3 * facet_count:
        raise ValueError(f"facets must be triangles: {facet_count} have {len(lines)} vertices")
    return polygons.parse_vertices(lines)
