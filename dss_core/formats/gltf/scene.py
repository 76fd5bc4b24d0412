"""All triangles of a GLB file's default scene, read by Assimp, in the scene's frame."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import assimp_py
import msgspec
import numpy as np

from dss_core.arrays import Array
from dss_core.formats import polygons
from dss_core.formats.gltf import checks, container, document
from dss_core.formats.polygons import Polygons


def read(path: Path) -> Polygons:
    text, chunks = container.split(path.read_bytes())
    surfaces = document.parse(text)
    face_count = checks.count_triangles(surfaces)
    polygons.check_face_count(face_count)
    scene = _import(container.join(msgspec.json.encode(surfaces), chunks))

    all_vertices = []
    all_triangles = []
    vertex_count = 0
    for index, matrix in _placed_meshes(scene.root_node, np.eye(4)):
        vertices = np.reshape(scene.meshes[index].vertices, (-1, 3))
        triangles = np.array(scene.meshes[index].indices, np.int64).reshape(-1, 3)
        polygons.check_corners(triangles, len(vertices))
        if np.linalg.det(matrix) < 0:  # a mirror image is wound the other way round
            triangles = triangles[:, ::-1]
        all_vertices.append(vertices @ matrix[:3, :3].T + matrix[:3, 3])
        all_triangles.append(triangles + vertex_count)
        vertex_count += len(vertices)
    if sum(map(len, all_triangles)) != face_count:  # Assimp drops such faces
        raise ValueError("a face names a vertex that is not there")
    return polygons.of_triangles(np.vstack(all_vertices), np.vstack(all_triangles))


def _import(data: bytes) -> Any:
    """Assimp's scene. The binding reads only from a path."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mesh.glb")
        path.write_bytes(data)
        try:
            return assimp_py.import_file(str(path), assimp_py.Process_ValidateDataStructure)
        except RuntimeError as error:
            cause = str(error).rpartition(f"{path}': ")[2]
            raise ValueError(f"the file is damaged: {cause}") from error


def _placed_meshes(node: Any, parent_matrix: Array) -> Iterator[tuple[int, Array]]:
    """The index of each mesh at or below a node, with its matrix [4, 4] to the world."""
    matrix = parent_matrix @ np.array(node.transformation)
    for index in node.mesh_indices or []:
        yield index, matrix
    for child in node.children or []:
        yield from _placed_meshes(child, matrix)
