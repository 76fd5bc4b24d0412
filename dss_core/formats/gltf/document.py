"""The parts of glTF's JSON that decide where surfaces lie. All other keys are ignored."""

import json
from collections.abc import Sequence
from typing import Annotated, TypeVar

import msgspec

Index = Annotated[int, msgspec.Meta(ge=0)]
Count = Annotated[int, msgspec.Meta(ge=0)]
Item = TypeVar("Item")

_SUPPORTED_EXTENSIONS = ("KHR_mesh_quantization", "EXT_mesh_gpu_instancing")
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


class _Object(msgspec.Struct, rename="camel"):
    pass


class Buffer(_Object):
    uri: str | None = None


class BufferView(_Object):
    buffer: Index
    byte_length: Count
    byte_offset: Count = 0
    byte_stride: Count = 0  # 0 if the elements are packed


class SparseIndices(_Object):
    buffer_view: Index
    component_type: int
    byte_offset: Count = 0


class SparseValues(_Object):
    buffer_view: Index
    byte_offset: Count = 0


class Sparse(_Object):
    count: Count
    indices: SparseIndices
    values: SparseValues


class Accessor(_Object):
    component_type: int
    count: Count
    type: str
    buffer_view: Index | None = None
    byte_offset: Count = 0
    normalized: bool = False
    sparse: Sparse | None = None


class Primitive(_Object):
    attributes: dict[str, Index]
    indices: Index | None = None
    mode: int = 4
    targets: list[dict[str, Index]] = []
    extensions: dict[str, object] = {}


class Mesh(_Object):
    primitives: list[Primitive]
    weights: list[float] = []


class Instancing(_Object):
    attributes: dict[str, Index]


class NodeExtensions(_Object):
    instancing: Instancing | None = msgspec.field(default=None, name="EXT_mesh_gpu_instancing")


class Node(_Object):
    children: list[Index] = []
    mesh: Index | None = None
    skin: Index | None = None
    weights: list[float] = []
    matrix: Annotated[list[float], msgspec.Meta(min_length=16, max_length=16)] | None = None
    translation: tuple[float, float, float] = (0, 0, 0)
    rotation: tuple[float, float, float, float] = (0, 0, 0, 1)
    scale: tuple[float, float, float] = (1, 1, 1)
    extensions: NodeExtensions = msgspec.field(default_factory=NodeExtensions)


class Skin(_Object):
    joints: list[Index]
    inverse_bind_matrices: Index | None = None


class Scene(_Object):
    nodes: list[Index] = []


class Document(_Object):
    extensions_required: list[str] = []
    scene: Index = 0
    scenes: list[Scene] = []
    nodes: list[Node] = []
    meshes: list[Mesh] = []
    skins: list[Skin] = []
    accessors: list[Accessor] = []
    buffer_views: list[BufferView] = []
    buffers: list[Buffer] = []


def parse(text: bytes) -> Document:
    try:
        tree = json.loads(text.decode("utf-8-sig", "replace"))
        document = msgspec.convert(tree, Document, strict=False)  # glTF allows 3.0 for 3
    except (json.JSONDecodeError, msgspec.ValidationError) as error:
        raise ValueError(f"the JSON is not valid glTF: {error}") from error
    for name in document.extensions_required:
        topic = name.partition("_")[2].partition("_")[0]
        if name not in _SUPPORTED_EXTENSIONS and topic not in _HARMLESS_TOPICS:
            raise ValueError(f"the file requires the glTF extension {name}, which is not supported")
    return document


def item(items: Sequence[Item], index: int, kind: str) -> Item:
    """Follow one of the document's references, such as a node's to its mesh."""
    if index >= len(items):
        raise ValueError(f"the file has no {kind} {index}")
    return items[index]
