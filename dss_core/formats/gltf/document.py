"""The parts of glTF's JSON that decide where surfaces lie. All other keys are dropped."""

import json
from typing import Annotated

import msgspec

Index = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
Count = Index

TRIANGLES = 4  # lower modes draw points and lines, higher ones strips and fans


class _Object(msgspec.Struct, rename="camel", omit_defaults=True):
    pass


class Buffer(_Object):
    byte_length: Count
    uri: str | None = None


class BufferView(_Object):
    buffer: Index
    byte_length: Count
    byte_offset: Count = 0
    byte_stride: Count = 0


class Accessor(_Object):
    component_type: int
    count: Count
    type: str
    buffer_view: Index | None = None
    byte_offset: Count = 0
    sparse: dict[str, object] | None = None


class Attributes(_Object, rename="upper"):
    position: Index | None = None


class Primitive(_Object):
    attributes: Attributes
    indices: Index | None = None
    mode: Annotated[int, msgspec.Meta(ge=0, le=6)] = TRIANGLES


class Mesh(_Object):
    primitives: list[Primitive]
    weights: list[float] = []


class NodeExtensions(_Object):
    instancing: object = msgspec.field(default=None, name="EXT_mesh_gpu_instancing")


class Node(_Object):
    children: list[Index] = []
    mesh: Index | None = None
    skin: Index | None = None
    weights: list[float] = []
    matrix: Annotated[list[float], msgspec.Meta(min_length=16, max_length=16)] | None = None
    translation: tuple[float, float, float] | None = None
    rotation: tuple[float, float, float, float] | None = None
    scale: tuple[float, float, float] | None = None
    extensions: NodeExtensions | None = None


class Scene(_Object):
    nodes: list[Index] = []


class Document(_Object):
    asset: dict[str, object]
    extensions_required: list[str] = []
    scene: Index = 0
    scenes: list[Scene] = []
    nodes: list[Node] = []
    meshes: list[Mesh] = []
    accessors: list[Accessor] = []
    buffer_views: list[BufferView] = []
    buffers: list[Buffer] = []


def parse(text: bytes) -> Document:
    """The document without its points and lines, which Assimp's binding cannot return."""
    try:
        tree = json.loads(text.decode("utf-8-sig", "replace"))
        document = msgspec.convert(tree, Document, strict=False)  # glTF allows 3.0 for 3
    except (json.JSONDecodeError, msgspec.ValidationError) as error:
        raise ValueError(f"the JSON is not valid glTF: {error}") from error
    for mesh in document.meshes:
        mesh.primitives = list(filter(_has_surface, mesh.primitives))
    return document


def _has_surface(primitive: Primitive) -> bool:
    return primitive.mode >= TRIANGLES and primitive.attributes.position is not None
