"""Mesh files, and folders of them in ModelNet's layout."""

import io
import itertools
import re
from pathlib import Path

import numpy as np

from dss_core.errors import StrPath, reading
from dss_core.formats import binary
from dss_core.meshes.mesh import Mesh

SUFFIXES = (".off", ".obj", ".ply", ".stl", ".glb")

_BINARY_OFF = b"OFF BINARY\n"


def load(path: StrPath) -> Mesh:
    """Read an OFF, OBJ, PLY, STL or GLB file as one mesh of triangles, in the file's own frame."""
    path = Path(path)
    with reading(path):
        if path.suffix.lower() not in SUFFIXES:
            raise ValueError(f"meshes are read from {', '.join(SUFFIXES)} files")
        data = path.read_bytes()
        if data.startswith(_BINARY_OFF):
            return _read_binary_off(path)
        if path.suffix.lower() == ".off":
            return _read_text_off(data)
        import trimesh

        try:
            mesh = trimesh.load_mesh(
                io.BytesIO(data), path.suffix.lower()[1:], process=False, skip_materials=True
            )
        except Exception as error:  # its parsers raise whatever they run into
            raise ValueError(f"the mesh is damaged: {error}") from error
        return Mesh(np.asarray(mesh.vertices), np.asarray(mesh.faces))


def _read_text_off(data: bytes) -> Mesh:
    """trimesh fails on polygons of over four corners, and takes a cut-off file for a whole one."""
    data = re.sub(rb"#[^\r\n]*", b"", data)
    counts = re.search(rb"OFF\s*(\d+)\s+(\d+)[^\r\n]*", data)
    if counts is None:
        raise ValueError("no OFF header with vertex and face counts")
    vertex_count, face_count = int(counts[1]), int(counts[2])
    lines = list(filter(bytes.strip, data[counts.end() :].splitlines()))
    if len(lines) < vertex_count + face_count:
        raise ValueError(
            f"the file is cut off: {len(lines)} lines for {vertex_count} vertices "
            f"and {face_count} faces"
        )
    if not (vertex_count and face_count):
        raise ValueError("the mesh has no faces")
    vertices = np.loadtxt(lines[:vertex_count], usecols=range(3), ndmin=2)
    polygons = lines[vertex_count : vertex_count + face_count]
    sizes, faces = np.loadtxt(polygons, int, usecols=0, ndmin=1), [np.zeros((0, 3), int)]
    if sizes.max() > max(map(len, polygons)):
        raise ValueError(f"a face claims {sizes.max()} corners")
    for size in np.unique(sizes[sizes >= 3]).tolist():
        chosen = list(itertools.compress(polygons, (sizes == size).tolist()))
        corners = np.loadtxt(chosen, int, usecols=range(1, size + 1), ndmin=2)
        faces += [corners[:, [0, i, i + 1]] for i in range(1, size - 1)]
    return Mesh(vertices, np.vstack(faces))


def _read_binary_off(path: Path) -> Mesh:
    """The little-endian, triangles-only kind that the original's tools write."""
    cursor = binary.Cursor(path)
    cursor.offset = len(_BINARY_OFF)
    vertex_count, face_count, _ = cursor.take("<u4", 3, what="the counts").tolist()
    vertices = cursor.take("<f4", vertex_count, 3, what="the vertices")
    faces = cursor.take("<i4", face_count, 4, what="the faces")
    if (faces[:, 0] != 3).any():
        raise ValueError("a binary OFF file must hold triangles only")
    return Mesh(vertices.astype(float), faces[:, 1:].astype(np.int64))


def write_off(path: StrPath, mesh: Mesh) -> None:
    with binary.replacing(path) as file:
        file.write(b"OFF\n%d %d 0\n" % (len(mesh.vertices), len(mesh.faces)))
        file.write(b"%.7g %.7g %.7g\n" * len(mesh.vertices) % tuple(mesh.vertices.ravel().tolist()))
        file.write(b"3 %d %d %d\n" * len(mesh.faces) % tuple(mesh.faces.ravel().tolist()))
