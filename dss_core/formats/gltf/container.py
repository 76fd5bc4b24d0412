"""A GLB file: a header, a chunk of JSON, then the chunks that hold its arrays."""

import struct

_HEADER = struct.Struct("<4sIII4s")  # magic, version, file size, JSON size, "JSON"


def split(data: bytes) -> tuple[bytes, bytes]:
    """The JSON, and the chunks after it."""
    if not data.startswith(b"glTF"):
        raise ValueError("the file is not binary glTF")
    if len(data) < _HEADER.size:
        raise ValueError("the file is cut off within its header")
    _, version, file_size, json_size, _ = _HEADER.unpack_from(data)
    if version != 2:
        raise ValueError(f"glTF version {version} is not supported, only 2")
    if len(data) < file_size:
        raise ValueError(f"the file is cut off: it has {len(data)} of {file_size} bytes")
    json_end = _HEADER.size + json_size
    return data[_HEADER.size : json_end], data[json_end:file_size]


def join(text: bytes, chunks: bytes) -> bytes:
    text += b" " * (-len(text) % 4)
    file_size = _HEADER.size + len(text) + len(chunks)
    return _HEADER.pack(b"glTF", 2, file_size, len(text), b"JSON") + text + chunks
