"""A GLB file's chunks, and the arrays that its accessors describe."""

import base64
import struct

import numpy as np

from dss_core.arrays import Array
from dss_core.formats.gltf import document
from dss_core.formats.gltf.document import Buffer, item
from dss_core.formats.polygons import MAX_FACES

_FILE_HEADER = struct.Struct("<4sII")  # magic, version, length
_CHUNK_HEADER = struct.Struct("<I4s")  # length, type
_COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}


class Asset:
    def __init__(self, data: bytes) -> None:
        chunks = _split_chunks(data)
        if b"JSON" not in chunks:
            raise ValueError("the file has no JSON chunk")
        self.document = document.parse(bytes(chunks[b"JSON"]))
        self._binary_chunk = chunks.get(b"BIN\0", memoryview(b""))
        self._decoded_buffers: dict[str, memoryview] = {}

    def floats(self, index: int, element_type: str) -> Array:
        """An accessor as float64 [N, width], with normalized integers scaled to [-1, 1]."""
        values = self._elements(index, element_type)
        if self.document.accessors[index].normalized and values.dtype.kind != "f":
            return np.maximum(values / np.iinfo(values.dtype).max, -1)
        return values.astype(float)

    def integers(self, index: int, element_type: str) -> Array:
        """An accessor as int64 [N, width]."""
        values = self._elements(index, element_type)
        if values.dtype.kind == "f":
            raise ValueError(f"accessor {index} must hold integers")
        return values.astype(np.int64)

    def _elements(self, index: int, element_type: str) -> Array:
        accessor = item(self.document.accessors, index, "accessor")
        if accessor.type != element_type:
            raise ValueError(f"accessor {index} must be {element_type}, not {accessor.type}")
        if accessor.count > 3 * MAX_FACES:
            raise ValueError(f"accessor {index} has over {3 * MAX_FACES:,} elements")
        dtype = _dtype(accessor.component_type)
        width = _WIDTHS[element_type]
        shape = (accessor.count, width)
        if accessor.buffer_view is None:
            values = np.zeros(shape, dtype)
        else:
            values = self._read(accessor.buffer_view, accessor.byte_offset, dtype, shape)
        if accessor.sparse is None:
            return values

        count = accessor.sparse.count
        indices = accessor.sparse.indices
        source = accessor.sparse.values
        index_type = _dtype(indices.component_type)
        rows = self._read(indices.buffer_view, indices.byte_offset, index_type, (count, 1)).ravel()
        if index_type.kind != "u" or (rows >= accessor.count).any():
            raise ValueError(f"sparse accessor {index} replaces an element that is not there")
        values = values.copy()
        values[rows] = self._read(source.buffer_view, source.byte_offset, dtype, (count, width))
        return values

    def _read(self, view_index: int, offset: int, dtype: np.dtype, shape: tuple[int, int]) -> Array:
        """A read-only array that starts `offset` bytes into a buffer view."""
        view = item(self.document.buffer_views, view_index, "buffer view")
        buffer = self._contents(item(self.document.buffers, view.buffer, "buffer"))
        data = buffer[view.byte_offset : view.byte_offset + view.byte_length]
        count, width = shape
        element_size = width * dtype.itemsize
        stride = view.byte_stride or element_size
        if stride < element_size:
            raise ValueError(f"the stride of buffer view {view_index} is less than an element")
        if offset + max((count - 1) * stride + element_size, 0) > len(data):
            raise ValueError(f"buffer view {view_index} is too short for its accessor")
        return np.ndarray(shape, dtype, data, offset, (stride, dtype.itemsize))

    def _contents(self, buffer: Buffer) -> memoryview:
        if buffer.uri is None:
            return self._binary_chunk
        if not buffer.uri.startswith("data:"):
            raise ValueError(f"external buffers are not supported: embed {buffer.uri}")
        if buffer.uri not in self._decoded_buffers:
            encoded = buffer.uri.partition(",")[2]
            self._decoded_buffers[buffer.uri] = memoryview(base64.b64decode(encoded))
        return self._decoded_buffers[buffer.uri]


def _dtype(component_type: int) -> np.dtype:
    if component_type not in _COMPONENT_TYPES:
        raise ValueError(f"component type {component_type} is not one of glTF's")
    return np.dtype(_COMPONENT_TYPES[component_type])


def _split_chunks(data: bytes) -> dict[bytes, memoryview]:
    """The first chunk of each type."""
    if not data.startswith(b"glTF"):
        raise ValueError("the file is not binary glTF")
    if len(data) < _FILE_HEADER.size:
        raise ValueError("the file is cut off within its header")
    _, version, file_size = _FILE_HEADER.unpack_from(data)
    if version != 2:
        raise ValueError(f"glTF version {version} is not supported, only 2")
    if len(data) < file_size:
        raise ValueError(f"the file is cut off: it has {len(data)} of {file_size} bytes")
    chunks: dict[bytes, memoryview] = {}
    offset = _FILE_HEADER.size
    while offset + _CHUNK_HEADER.size <= file_size:
        chunk_size, chunk_type = _CHUNK_HEADER.unpack_from(data, offset)
        start = offset + _CHUNK_HEADER.size
        offset = start + chunk_size
        if offset > len(data):
            raise ValueError("the file is cut off within a chunk")
        chunks.setdefault(chunk_type, memoryview(data)[start:offset])
    return chunks
