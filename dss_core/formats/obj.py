"""Wavefront OBJ meshes. Only vertices and faces are read, so no MTL file is needed."""

import codecs
import itertools
import re
from pathlib import Path

import numpy as np

from dss_core.arrays import Array
from dss_core.formats import polygons
from dss_core.formats.polygons import Polygons

_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d{1,3})?"
_CORNER = r"[-+]?\d{1,9}(?:/\S*)?"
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
        if re.search(rf"\n[ \t]*+{pattern}".encode(), text, re.MULTILINE):
            raise ValueError(cause)

    keywords = re.findall(rb"\n[ \t]*+([vf])[ \t]", text)
    is_vertex = np.array(keywords, "S1") == b"v"
    vertices = polygons.parse_vertices(re.findall(rb"\n[ \t]*+v[ \t](.*)", text))
    numbers, sizes = _parse_faces(re.findall(rb"\n[ \t]*+f[ \t](.*)", text))

    # Vertices are numbered from 1, or backwards from the last one before the face.
    vertices_before = np.cumsum(is_vertex)[~is_vertex]
    corners = np.where(numbers < 0, np.repeat(vertices_before, sizes) + numbers, numbers - 1)
    has_area = sizes >= 3
    polygons.check_face_count(int(has_area.sum()))
    corners = corners[np.repeat(has_area, sizes)]
    polygons.check_corners(corners, len(vertices))
    # Points, lines and curves share the list of vertices.
    vertices, corners = polygons.drop_unused_vertices(vertices, corners)
    return Polygons(vertices, corners, sizes[has_area])


def _parse_faces(lines: list[bytes]) -> tuple[Array, Array]:
    """The vertex numbers of all corners, and each face's count of them."""
    sizes = np.fromiter((len(line.split()) for line in lines), np.int64)
    corners = itertools.chain.from_iterable(map(bytes.split, lines))
    numbers = np.fromiter((int(corner.partition(b"/")[0]) for corner in corners), np.int64)
    return numbers, sizes


def _plain_text(data: bytes) -> bytes:
    """The text without comments, with continued lines joined and a line feed before every line."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("UTF-16 text is not supported: save the file as UTF-8")
    text = data.removeprefix(codecs.BOM_UTF8)
    text = text.replace("\N{NO-BREAK SPACE}".encode(), b" ")
    text = re.sub(rb"\r\n?", b"\n", text)
    text = re.sub(rb"#.*", b"", text)
    return b"\n" + re.sub(rb"\\[ \t]*\n", b" ", text)
