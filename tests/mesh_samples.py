"""Small mesh files written byte by byte, and measures of what is loaded from them."""

import json
import struct

import numpy as np

from dss_core import meshes

# A 5 × 3 plate less a 1 × 2 slot. Neither of its first two corners sees all the others.
SLOTTED = [(0, 0), (5, 0), (5, 3), (3, 3), (3, 1), (2, 1), (2, 3), (0, 3)]
# That plate (area 13), then a triangle (7.5) and a rectangle (10) standing on its front edge.
MIXED = (
    [(x, y, 0) for x, y in SLOTTED] + [(0, 0, -3), (5, 0, 2), (0, 0, 2)],
    [[0, 8, 1], [0, 1, 2, 3, 4, 5, 6, 7], [0, 1, 9, 10]],
)
MIXED_AREA = 30.5

_COMPONENT_TYPES = {"b": 5120, "B": 5121, "h": 5122, "H": 5123, "I": 5125, "f": 5126}
_ELEMENT_TYPES = {(): "SCALAR", (3,): "VEC3", (4,): "VEC4", (16,): "MAT4"}


def load(path, data):
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return meshes.load(path)


def normals(mesh):
    """One for each triangle, as long as its area."""
    a, b, c = mesh.vertices[mesh.faces].transpose(1, 0, 2)
    return np.cross(b - a, c - a) / 2


def area(mesh):
    return np.linalg.norm(normals(mesh), axis=1).sum()


def _line(*words):
    return " ".join(map(str, words)) + "\n"


def _counted_rows(vertices, faces):
    lines = [_line(*vertex) for vertex in vertices]
    lines += [_line(len(face), *face) for face in faces]
    return "".join(lines)


def obj(vertices, faces, corner="{0}"):
    lines = [_line("v", *vertex) for vertex in vertices]
    lines += [_line("f", *(corner.format(index + 1) for index in face)) for face in faces]
    return "".join(lines).encode()


def off(vertices, faces):
    return f"OFF\n{len(vertices)} {len(faces)} 0\n{_counted_rows(vertices, faces)}".encode()


def ply(vertices, faces, file_format="ascii"):
    header = (
        f"ply\nformat {file_format} 1.0\nelement vertex {len(vertices)}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    ).encode()
    if file_format == "ascii":
        return header + _counted_rows(vertices, faces).encode()
    order = ">" if file_format == "binary_big_endian" else "<"
    rows = [struct.pack(f"{order}3f", *vertex) for vertex in vertices]
    rows += [struct.pack(f"{order}B{len(face)}i", len(face), *face) for face in faces]
    return header + b"".join(rows)


def text_stl(facets, name="part"):
    text = f"solid {name}\n"
    for facet in facets:
        text += "facet normal 0 0 0\nouter loop\n"
        text += "".join(_line("vertex", *vertex) for vertex in facet)
        text += "endloop\nendfacet\n"
    return f"{text}endsolid {name}\n".encode("latin-1")


def binary_stl(triangles):
    rows = [struct.pack("<12fH", 0, 0, 0, *np.ravel(triangle), 0) for triangle in triangles]
    return b"solid, yet binary".ljust(80) + struct.pack("<I", len(rows)) + b"".join(rows)


def glb(arrays, primitive=None, first_accessor=None, **replaced):
    """A scene of one node with one primitive, whose positions are arrays[0]. Each array gets the
    buffer view and the accessor of its own index. Keywords replace top-level keys."""
    buffer = b""
    views = []
    accessors = []
    for index, array in enumerate(arrays):
        views.append({"buffer": 0, "byteOffset": len(buffer), "byteLength": array.nbytes})
        accessors.append(
            {
                "bufferView": index,
                "componentType": _COMPONENT_TYPES[array.dtype.char],
                "type": _ELEMENT_TYPES[array.shape[1:]],
                "count": len(array),
            }
        )
        buffer += array.tobytes() + bytes(-array.nbytes % 4)
    accessors[0].update(first_accessor or {})
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}} | (primitive or {})]}],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": len(buffer)}],
    }
    text = json.dumps(document | replaced).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<II", len(text), 0x4E4F534A) + text
    chunks += struct.pack("<II", len(buffer), 0x004E4942) + buffer
    return struct.pack("<III", 0x46546C67, 2, 12 + len(chunks)) + chunks
