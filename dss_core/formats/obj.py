"""Wavefront OBJ meshes, read by tinyobjloader. No MTL file is needed."""

import codecs
import re
from pathlib import Path

import numpy as np
import tinyobjloader

from dss_core.formats import polygons
from dss_core.formats.polygons import Polygons

_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d{1,3})?"
_CORNER = r"[-+]?\d{1,9}(?:/\S*)?"
# Lines that tinyobjloader would skip, or read with a 0 in place of a bad number.
_REFUSED_LINES = {
    r"surf\s": "free-form surfaces (surf) are not supported",
    r"call\s": "included files (call) are not supported",
    r"[vf](?:[ \t]+\S+){1,2}\s*\Z": "the file is cut off within its last line",
    rf"v(?!\S)(?!(?:[ \t]+{_NUMBER}){{3}}(?!\S))": "a vertex is not three numbers",
    rf"f[ \t](?!(?:[ \t]*{_CORNER}(?!\S))*+[ \t]*$)": "a face's corner is not a vertex number",
}


def read(path: Path) -> Polygons:
    text = _plain_text(path.read_bytes())
    for pattern, cause in _REFUSED_LINES.items():
        if re.search(rf"\n[ \t]*+{pattern}", text, re.MULTILINE):
            raise ValueError(cause)

    config = tinyobjloader.ObjReaderConfig()
    config.triangulate = False
    reader = tinyobjloader.ObjReader()
    if not reader.ParseFromString(text, "", config):
        cause = reader.Error().strip()
        raise ValueError(f"a line is damaged, or names a vertex that is not there: {cause}")
    parts = [shape.mesh for shape in reader.GetShapes()]
    # The binding's numpy_ methods give wrong values with NumPy 2.4; its lists are right.
    sizes = [size for part in parts for size in part.num_face_vertices]
    polygons.check_face_count(len(sizes))

    vertices = np.array(reader.GetAttrib().vertices, float).reshape(-1, 3)
    corners = np.array([corner for part in parts for corner in part.vertex_indices()], np.int64)
    polygons.check_corners(corners, len(vertices))
    # Points, lines and curves share the list of vertices.
    vertices, corners = polygons.drop_unused_vertices(vertices, corners)
    return Polygons(vertices, corners, np.array(sizes, np.int64))


def _plain_text(data: bytes) -> str:
    """The text without comments, with continued lines joined and a line feed before every line."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("UTF-16 text is not supported: save the file as UTF-8")
    text = data.decode("utf-8-sig", "replace")  # names may be in any encoding
    text = re.sub(r"\r\n?", "\n", text)
    text = re.sub(r"#.*", "", text)
    return "\n" + re.sub(r"\\[ \t]*\n", " ", text)
