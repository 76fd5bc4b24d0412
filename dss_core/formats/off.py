"""OFF meshes: Geomview's text form, and the binary form of the original's tools."""

import itertools
import re
from pathlib import Path

import numpy as np

from dss_core.arrays import Array
from dss_core.formats import binary, polygons
from dss_core.formats.polygons import Polygons

_BINARY_HEADER = b"OFF BINARY\n"
_FACE = re.compile(rb"\s*\d+(\s+\d+){3}")


def read(path: Path) -> Polygons:
    data = path.read_bytes()
    if data.startswith(_BINARY_HEADER):
        return _read_binary(path)
    return _read_text(data)


def _read_text(data: bytes) -> Polygons:
    data = re.sub(rb"#[^\r\n]*", b"", data)
    # Some of ModelNet's files have no space between the keyword and the counts.
    header = re.search(rb"(4?n?)OFF\s*(\d+)\s+(\d+)(?:[ \t]+\d+|\s+\d+(?=[ \t]*[\r\n]))?", data)
    if header is None:
        raise ValueError("no OFF header with vertex and face counts")
    if header[1]:
        raise ValueError(f"{header[1].decode()}OFF is not supported: vertices must be x, y, z")
    vertex_count = int(header[2])
    face_count = int(header[3])
    lines = list(filter(bytes.strip, data[header.end() :].splitlines()))
    if len(lines) < vertex_count + face_count:
        raise ValueError(
            f"the file is cut off, or lacks a line for each vertex and face: {len(lines)} lines "
            f"for {vertex_count} vertices and {face_count} faces"
        )
    surplus = lines[vertex_count + face_count :]
    if surplus and _FACE.match(surplus[0]):
        raise ValueError(f"it has more faces than the {face_count} that its header counts")
    polygons.check_face_count(face_count)
    vertices = polygons.parse_vertices(lines[:vertex_count])
    corners, sizes = _parse_faces(lines[vertex_count : vertex_count + face_count])
    return Polygons(vertices, corners, sizes)


def _parse_faces(lines: list[bytes]) -> tuple[Array, Array]:
    """Corners and sizes, from lines of a size, that many corners, and perhaps a colour."""
    sizes = _integer_columns(lines, range(1)).ravel()
    line_lengths = np.fromiter(map(len, lines), int)
    impossible = (sizes < 0) | (sizes > line_lengths)
    if impossible.any():
        raise ValueError(f"a face is cut off or damaged: it claims {sizes[impossible][0]} corners")
    corners = np.empty(sizes.sum(), np.int64)
    for size in np.unique(sizes[sizes > 0]).tolist():
        chosen = sizes == size
        chosen_lines = list(itertools.compress(lines, chosen.tolist()))
        parsed = _integer_columns(chosen_lines, range(1, size + 1))
        corners[np.repeat(chosen, sizes)] = parsed.ravel()
    return corners, sizes


def _integer_columns(face_lines: list[bytes], columns: range) -> Array:
    try:
        return np.loadtxt(face_lines, np.int64, usecols=columns)
    except ValueError as error:
        raise ValueError(f"a face is cut off or damaged: {error}") from error


def _read_binary(path: Path) -> Polygons:
    """Little-endian, with triangles only and no colours."""
    cursor = binary.Cursor(path)
    cursor.offset = len(_BINARY_HEADER)
    counts = cursor.take("<u4", 3, what="the counts")
    # Small counts look huge in the wrong byte order.
    if counts.byteswap().max() < cursor.remaining < counts.max():
        raise ValueError("big-endian binary OFF is not supported: save the mesh as text")
    vertex_count, face_count, _ = counts.tolist()
    vertices = cursor.take("<f4", vertex_count, 3, what="the vertices")
    faces = cursor.take("<i4", face_count, 4, what="the faces")
    if (faces[:, 0] != 3).any():
        raise ValueError("a binary OFF file must hold triangles only")
    return polygons.of_triangles(vertices, faces[:, 1:])
