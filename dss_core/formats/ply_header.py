"""The header of a PLY file: how its values are stored, and which elements it holds."""

import re
from typing import NamedTuple

import numpy as np

_FORMATS = ("ascii", "binary_little_endian", "binary_big_endian")
_TYPES = {
    "char": "int8",
    "uchar": "uint8",
    "short": "int16",
    "ushort": "uint16",
    "int": "int32",
    "uint": "uint32",
    "float": "float32",
    "double": "float64",
}
_SIZED_TYPES = (*_TYPES.values(), "int64", "uint64", "float16")


class Property(NamedTuple):
    name: str
    value_type: np.dtype
    length_type: np.dtype | None  # None unless the property is a list


class Element(NamedTuple):
    name: str
    row_count: int
    properties: list[Property]


class Header(NamedTuple):
    format: str
    elements: list[Element]
    size: int  # bytes


def parse(data: bytes) -> Header:
    start = re.match(rb"(?i)(?:\xef\xbb\xbf)?\s*ply[ \t]*(\r\n|\r|\n)", data)
    if start is None:
        raise ValueError("the file does not start with ply")
    # A binary body may start with a line feed, so a lone CR ends the header only in a CR file.
    newline = rb"\r" if start[1] == b"\r" else rb"\r?\n"
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*" + newline, data)
    if end is None:
        raise ValueError("the file is cut off: its header has no end_header")

    file_format = None
    elements: list[Element] = []
    for line in data[start.end() : end.start()].splitlines():
        match line.decode("latin-1").split():
            case ["format", name, *_] if name.lower() in _FORMATS:
                file_format = name.lower()
            case ["element", name, count] if count.isdecimal():
                elements.append(Element(name, int(count), []))
            case ["property", "list", length_type, value_type, name] if elements:
                elements[-1].properties.append(
                    Property(name, _type(value_type), _type(length_type))
                )
            case ["property", value_type, name] if elements:
                elements[-1].properties.append(Property(name, _type(value_type), None))
            case ["format" | "element" | "property", *_] as words:
                raise ValueError(f"the header has an invalid line: {' '.join(words)}")
    if file_format is None:
        raise ValueError("the header names no format")
    return Header(file_format, elements, end.end())


def _type(name: str) -> np.dtype:
    sized_name = _TYPES.get(name, name)
    if sized_name not in _SIZED_TYPES:
        raise ValueError(f"the header names an unknown type: {name}")
    return np.dtype(sized_name)
