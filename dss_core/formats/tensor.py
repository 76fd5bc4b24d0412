"""Marvin's `.tensor`: one or more named arrays."""

import struct
from collections.abc import Iterable

import numpy as np

from dss_core.arrays import Array
from dss_core.errors import StrPath, reading
from dss_core.formats import binary

# In the order of Marvin's type numbers.
_CODES = ("<f2", "<f4", "<f8", "u1", "<u2", "<u4", "<u8", "i1", "<i2", "<i4", "<i8", "S1", "?")
_TYPES = [np.dtype(code) for code in _CODES]
_MAX_RANK = 32


def read(path: StrPath) -> list[tuple[str, Array]]:
    """Each (name, array). The arrays are read-only views of the file."""
    tensors = []
    with reading(path):
        cursor = binary.Cursor(path)
        while cursor.remaining:
            kind = int(cursor.take("u1", what="a type"))
            item_size = cursor.count("an item")
            if kind >= len(_TYPES) or item_size != _TYPES[kind].itemsize:
                raise ValueError(f"not a Marvin tensor: type {kind} with {item_size}-byte items")
            name = cursor.text("a name")
            shape = cursor.counted("<i4", "a shape")
            if len(shape) > _MAX_RANK:
                raise ValueError(f"a tensor has {len(shape)} dimensions")
            if not len(shape):
                break
            array = cursor.take(_TYPES[kind], *shape.tolist(), what="a tensor's data")
            tensors.append((name, array))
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
