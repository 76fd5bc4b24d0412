"""STL meshes, read by trimesh. It does not notice a cut, so the file's ends are checked first."""

import io
import re
from pathlib import Path

import numpy as np

from dss_core.arrays import Array
from dss_core.formats import polygons
from dss_core.formats.polygons import Polygons

_HEADER_BYTES = 84  # the last four count the triangles
_TRIANGLE_BYTES = 50


def read(path: Path) -> Polygons:
    data = path.read_bytes()
    # Binary files may start with "solid" too, but the high byte of their triangle count
    # is 0 or 1 up to 33 million triangles, and text holds neither.
    is_binary = data[_HEADER_BYTES - 1 : _HEADER_BYTES] in (b"\0", b"\1")
    vertices = _read_binary(data) if is_binary else _read_text(data)
    return polygons.of_triangles(vertices, np.arange(len(vertices)).reshape(-1, 3))


def _read_binary(data: bytes) -> Array:
    from trimesh.exchange.stl import load_stl_binary  # slow to import

    count = int.from_bytes(data[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")
    polygons.check_face_count(count)
    size = _HEADER_BYTES + count * _TRIANGLE_BYTES
    if len(data) < size:
        raise ValueError(f"the file is cut off: it has {len(data)} of {size} bytes")
    if len(data) >= size + _TRIANGLE_BYTES:
        raise ValueError(f"the file holds more than the {count} triangles that it counts")
    return load_stl_binary(io.BytesIO(data[:size]))["vertices"]


def _read_text(data: bytes) -> Array:
    from trimesh.exchange.stl import load_stl_ascii  # slow to import

    data = data.lower().replace(b"\r", b"\n")
    if b"solid" not in data:
        raise ValueError("the file is neither a binary STL nor a text one")
    _, end_mark, after_end = data.rpartition(b"endsolid")
    if not end_mark or re.search(rb"\n\s*(solid|facet)", after_end):
        raise ValueError("the file is cut off: its last solid has no endsolid")
    # A solid's name may hold any keyword, in any encoding.
    text = re.sub(rb"solid.*", b"solid", data).decode("utf-8", "replace")
    facet_count = text.count("endfacet")
    polygons.check_face_count(facet_count)

    loaded = load_stl_ascii(io.StringIO(text))
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    vertices = np.vstack([np.zeros((0, 3)), *(solid["vertices"] for solid in solids)])
    if len(vertices) != 3 * facet_count:
        raise ValueError(f"facets must be triangles: {facet_count} have {len(vertices)} vertices")
    return vertices
