"""Refusing by name what Assimp would misread or skip without a word."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from dss_core.formats.gltf.document import TRIANGLES, Accessor, Document, Node, Primitive

Item = TypeVar("Item")

_FLOAT = 5126
_INDEX_TYPES = (5121, 5123, 5125)  # unsigned, of 8, 16 and 32 bits
# Extensions are named VENDOR_topic_detail. These topics move no surface.
_HARMLESS_TOPICS = {
    "animation",
    "audio",
    "image",
    "lights",
    "materials",
    "packing",
    "technique",
    "techniques",
    "texture",
    "xmp",
}


def count_triangles(document: Document) -> int:
    """The number of triangles in the default scene, once all of it is known to be readable."""
    for name in document.extensions_required:
        topic = name.partition("_")[2].partition("_")[0]
        if topic not in _HARMLESS_TOPICS:
            raise ValueError(f"the file requires the glTF extension {name}, which is not supported")
    if any(buffer.uri is not None for buffer in document.buffers):
        raise ValueError("external buffers and buffers in data URIs are not supported")

    scene = _item(document.scenes, document.scene, "scene")
    count = 0
    for node in _descend(document, scene.nodes, set()):
        if node.skin is not None:
            raise ValueError("skins are not supported")
        if node.extensions and node.extensions.instancing:
            raise ValueError("the glTF extension EXT_mesh_gpu_instancing is not supported")
        if node.mesh is None:
            continue
        mesh = _item(document.meshes, node.mesh, "mesh")
        if any(node.weights or mesh.weights):
            raise ValueError("morph targets with weights other than 0 are not supported")
        count += sum(_triangles_of(document, primitive) for primitive in mesh.primitives)
    return count


def _descend(document: Document, indices: list[int], seen: set[int]) -> Iterator[Node]:
    for index in indices:
        if index in seen:
            raise ValueError(f"node {index} is in the scene's tree twice")
        seen.add(index)
        node = _item(document.nodes, index, "node")
        yield node
        yield from _descend(document, node.children, seen)


def _triangles_of(document: Document, primitive: Primitive) -> int:
    assert primitive.attributes.position is not None
    corners = _accessor(document, primitive.attributes.position)
    if (corners.type, corners.component_type) != ("VEC3", _FLOAT):
        raise ValueError("positions must be three floats: quantized ones are not supported")
    if primitive.indices is not None:
        corners = _accessor(document, primitive.indices)
        if corners.type != "SCALAR" or corners.component_type not in _INDEX_TYPES:
            raise ValueError("indices must be unsigned integers")
    if primitive.mode != TRIANGLES:
        if corners.count < 3:
            raise ValueError(f"a strip or fan has {corners.count} corners")
        return corners.count - 2
    if corners.count % 3:
        raise ValueError(f"a list of triangles has {corners.count} corners")
    return corners.count // 3


def _accessor(document: Document, index: int) -> Accessor:
    accessor = _item(document.accessors, index, "accessor")
    if accessor.sparse is not None:
        raise ValueError("sparse accessors are not supported")
    if accessor.buffer_view is None:
        raise ValueError(f"accessor {index} is stored by an extension, which is not supported")
    return accessor


def _item(items: Sequence[Item], index: int, kind: str) -> Item:
    if index >= len(items):
        raise ValueError(f"the file has no {kind} {index}")
    return items[index]
