"""All triangles of a GLB file's default scene, in the scene's frame."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dss_core.arrays import Array
from dss_core.formats import polygons
from dss_core.formats.gltf import primitives, transforms
from dss_core.formats.gltf.asset import Asset
from dss_core.formats.gltf.document import item
from dss_core.formats.polygons import MAX_FACES, Polygons

_MAX_VERTICES = 3 * MAX_FACES


def read(path: Path) -> Polygons:
    asset = Asset(path.read_bytes())
    all_vertices = []
    all_triangles = []
    vertex_count = 0
    face_count = 0
    for vertices, triangles, matrices in _parts(asset):
        copy_count = len(matrices)
        first_vertex = vertex_count
        vertex_count += copy_count * len(vertices)
        face_count += copy_count * len(triangles)
        # Checked before the copies are made, since a small file can ask for any number.
        if face_count > MAX_FACES or vertex_count > _MAX_VERTICES:
            raise ValueError(f"the mesh has over {MAX_FACES:,} faces or {_MAX_VERTICES:,} vertices")

        # A mirror image is wound the other way round.
        mirrored = np.linalg.det(matrices) < 0
        copies = np.where(mirrored[:, None, None], triangles[:, ::-1], triangles)
        first_vertices = first_vertex + np.arange(copy_count) * len(vertices)
        copies += first_vertices[:, None, None]
        all_triangles.append(copies.reshape(-1, 3))
        all_vertices.append(transforms.apply(matrices, vertices).reshape(-1, 3))
    polygons.check_face_count(face_count)
    return polygons.of_triangles(np.vstack(all_vertices), np.vstack(all_triangles))


def _parts(asset: Asset) -> Iterator[tuple[Array, Array, Array]]:
    """Each primitive's vertices [V, 3] and triangles [F, 3], and its copies' matrices [N, 4, 4]."""
    document = asset.document
    node_matrices = transforms.of_nodes(document)
    for index, node_matrix in node_matrices.items():
        node = document.nodes[index]
        if node.mesh is None:
            continue
        mesh = item(document.meshes, node.mesh, "mesh")
        instances = transforms.of_instances(asset, node)
        for primitive in filter(primitives.has_surface, mesh.primitives):
            vertices = primitives.read_vertices(asset, primitive, node.weights or mesh.weights)
            triangles = primitives.read_triangles(asset, primitive, len(vertices))
            if node.skin is None or "JOINTS_0" not in primitive.attributes:
                yield vertices, triangles, node_matrix @ instances
                continue
            # Joints alone place a skinned mesh; its own node's matrix does not count.
            skin = item(document.skins, node.skin, "skin")
            joint_matrices = transforms.of_joints(asset, skin, node_matrices)
            posed = transforms.apply_skin(asset, primitive, joint_matrices, vertices)
            yield posed, triangles, instances
