"""Where glTF puts vertices: the matrices of nodes, instances and skins, for column vectors."""

import numpy as np

from dss_core.arrays import Array
from dss_core.formats.gltf.asset import Asset
from dss_core.formats.gltf.document import Document, Node, Primitive, Skin, item


def of_nodes(document: Document) -> dict[int, Array]:
    """The matrix [4, 4] from each node of the default scene to the world, by the node's index."""
    scene = item(document.scenes, document.scene, "scene")
    matrices = {}
    pending = [(root, np.eye(4)) for root in scene.nodes]
    while pending:
        index, parent_matrix = pending.pop()
        if index in matrices:
            raise ValueError(f"node {index} is in the scene's tree twice")
        node = item(document.nodes, index, "node")
        matrices[index] = parent_matrix @ _local_matrix(node)
        pending += [(child, matrices[index]) for child in node.children]
    return matrices


def of_instances(asset: Asset, node: Node) -> Array:
    """The matrices [N, 4, 4] from each copy of a node's mesh to the node."""
    if node.extensions.instancing is None:
        return np.eye(4)[None]
    attributes = node.extensions.instancing.attributes
    accessors = asset.document.accessors
    counts = {item(accessors, index, "accessor").count for index in attributes.values()}
    if len(counts) != 1:
        raise ValueError("a node's instancing attributes must all have one length")
    count = counts.pop()

    def attribute(name: str, element_type: str, default: list[float]) -> Array:
        if name in attributes:
            return asset.floats(attributes[name], element_type)
        return np.tile(default, (count, 1))

    translations = attribute("TRANSLATION", "VEC3", [0, 0, 0])
    rotations = attribute("ROTATION", "VEC4", [0, 0, 0, 1])
    scales = attribute("SCALE", "VEC3", [1, 1, 1])
    return _compose(translations, rotations, scales)


def of_joints(asset: Asset, skin: Skin, node_matrices: dict[int, Array]) -> Array:
    """The matrices [J, 4, 4] with which a skin's joints take a vertex to the world."""
    if not node_matrices.keys() >= set(skin.joints):
        raise ValueError("a skin has a joint that is not in the scene")
    matrices = np.array([node_matrices[joint] for joint in skin.joints])
    if skin.inverse_bind_matrices is None:
        return matrices
    inverse_binds = _from_columns(asset.floats(skin.inverse_bind_matrices, "MAT4"))
    return matrices @ inverse_binds[: len(matrices)]


def apply(matrices: Array, vertices: Array) -> Array:
    """Vertices [V, 3] moved by each of `matrices` [N, 4, 4]: [N, V, 3]."""
    return vertices @ matrices[:, :3, :3].mT + matrices[:, None, :3, 3]


def apply_skin(asset: Asset, primitive: Primitive, joint_matrices: Array, vertices: Array) -> Array:
    """Vertices [V, 3] in the world, each at the weighted sum of where its joints take it."""
    points = np.column_stack([vertices, np.ones(len(vertices))])
    posed = np.zeros_like(points)
    for name, index in primitive.attributes.items():
        if not name.startswith("JOINTS_"):
            continue
        weights_name = name.replace("JOINTS", "WEIGHTS")
        if weights_name not in primitive.attributes:
            raise ValueError(f"a primitive has {name} but no {weights_name}")
        joints = asset.integers(index, "VEC4")
        if (joints < 0).any() or (joints >= len(joint_matrices)).any():
            raise ValueError("a vertex names a joint that is not there")
        weights = asset.floats(primitive.attributes[weights_name], "VEC4")
        posed += np.einsum("vj,vjab,vb->va", weights, joint_matrices[joints], points)
    return posed[:, :3] / posed[:, 3:]  # rounded weights do not quite sum to 1


def _local_matrix(node: Node) -> Array:
    if node.matrix is not None:
        return _from_columns(np.array(node.matrix))[0]
    translation = np.array([node.translation])
    rotation = np.array([node.rotation])
    scale = np.array([node.scale])
    return _compose(translation, rotation, scale)[0]


def _from_columns(numbers: Array) -> Array:
    """Matrices [N, 4, 4] from glTF's column-by-column order."""
    return numbers.reshape(-1, 4, 4).mT


def _compose(translations: Array, rotations: Array, scales: Array) -> Array:
    """Matrices [N, 4, 4] that scale [N, 3], turn by (x, y, z, w) [N, 4], then move [N, 3]."""
    from scipy.spatial.transform import Rotation  # slow to import

    matrices = np.tile(np.eye(4), (len(translations), 1, 1))
    matrices[:, :3, :3] = Rotation.from_quat(rotations).as_matrix() * scales[:, None]
    matrices[:, :3, 3] = translations
    return matrices
