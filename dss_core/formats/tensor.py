"""Marvin's `.tensor`: one or more named arrays."""

import struct
from collections.abc import Iterable

import numpy as np

from dss_core.arrays import Array
from dss_core.errors import StrPath, reading
from dss_core.formats import binary

_TYPES = [
    np.dtype(code)
    for code in (
        "<f2",
        "<f4",
        "<f8",
        "u1",
        "<u2",
        "<u4",
        "<u8",
        "i1",
        "<i2",
        "<i4",
        "<i8",
        "S1",
        "?",
    )
]
_MAX_RANK = 32


def read(path: StrPath) -> list[tuple[str, Array]]:
    """Each (name, array). The arrays are read-only views of the file."""
    tensors = []
    with reading(path):
        cursor = binary.Cursor(path)
        while cursor.remaining:
            kind, item_size = int(cursor.take("u1", what="a type")), cursor.count("an item")
            if kind >= len(_TYPES) or item_size != _TYPES[kind].itemsize:
                raise ValueError(f"not a Marvin tensor: type {kind} with {item_size}-byte items")
            name, shape = cursor.text("a name"), cursor.counted("<i4", "a shape")
            if len(shape) > _MAX_RANK:
                raise ValueError(f"a tensor has {len(shape)} dimensions")
            if not len(shape):
                break
            tensors.append(
                (name, cursor.take(_TYPES[kind], *shape.tolist(), what="a tensor's data"))
            )
        if not tensors:
            raise ValueError("the file holds no tensor")
    return tensors


def write(path: StrPath, tensors: Iterable[tuple[str, Array]]) -> None:
    with binary.replacing(path) as file:
        for name, array in tensors:
            if array.dtype not in _TYPES or not array.ndim:
                raise ValueError(f"a .tensor cannot hold {array.dtype} of shape {array.shape}")
            file.write(struct.pack("<BI", _TYPES.index(array.dtype), array.itemsize))
            file.write(binary.text(name) + binary.counted(np.array(array.shape, "<i4")))
            file.write(array.tobytes())
