"""Wavefront OBJ meshes. Only positions and faces are read, so no MTL file is needed."""

import codecs
import re
from pathlib import Path

import numpy as np

from dss_core.arrays import Array
from dss_core.formats import polygons
from dss_core.formats.polygons import Polygons

# Statements that add surfaces in other ways than by faces.
_UNSUPPORTED = {b"surf": "free-form surfaces (surf)", b"call": "included files (call)"}


def read(path: Path) -> Polygons:
    lines = _statements(path.read_bytes())
    vertex_lines: list[bytes] = []
    face_lines = []
    vertices_before_face = []
    for line in lines:
        words = line.split(None, 1)
        if len(words) < 2:
            continue
        keyword, arguments = words
        if keyword == b"v":
            vertex_lines.append(arguments)
        elif keyword == b"f":
            face_lines.append(arguments)
            vertices_before_face.append(len(vertex_lines))
        elif keyword in _UNSUPPORTED:
            raise ValueError(f"{_UNSUPPORTED[keyword]} are not supported")
    polygons.check_face_count(len(face_lines))
    _check_last_line(lines[-1])

    vertices = polygons.parse_vertices(vertex_lines)
    numbers, sizes = _parse_faces(face_lines)
    # Positive numbers count from 1, and negative ones back from the last vertex before the face.
    corners = np.where(numbers < 0, numbers + np.repeat(vertices_before_face, sizes), numbers - 1)
    polygons.check_corners(corners, len(vertices))
    # Points, lines and curves share the list of vertices.
    vertices, corners = polygons.drop_unused_vertices(vertices, corners)
    return Polygons(vertices, corners, sizes)


def _statements(data: bytes) -> list[bytes]:
    """The lines without comments, with continued ones joined. Names may be in any encoding."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("UTF-16 text is not supported: save the file as UTF-8")
    data = data.removeprefix(codecs.BOM_UTF8)
    data = re.sub(rb"#[^\r\n]*", b"", data)
    data = re.sub(rb"\\[ \t]*(\r\n|\r|\n)", b" ", data)
    return data.splitlines()


def _check_last_line(line: bytes) -> None:
    """OBJ has no counts and no end mark, so only an unfinished statement shows a cut."""
    words = line.split()
    if words and words[0] in (b"v", b"f") and len(words) < 4:
        raise ValueError("the file is cut off within its last line")


def _parse_faces(lines: list[bytes]) -> tuple[Array, Array]:
    """The vertex numbers of all corners as written, and the number of corners of each face."""
    sizes = np.array([len(line.split()) for line in lines])
    # A corner is v, v/vt, v//vn or v/vt/vn.
    text = re.sub(rb"/\S*", b"", b" ".join(lines))
    try:
        numbers = np.fromstring(text, np.int64, sep=" ")
    except ValueError as error:
        raise ValueError("a face has a corner that is not a vertex number") from error
    if len(numbers) != sizes.sum():
        raise ValueError("a face has a corner without a vertex number")
    return numbers, sizes
