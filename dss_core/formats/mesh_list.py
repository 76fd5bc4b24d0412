"""The original's mesh list, and the height table that it names."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from dss_core.errors import StrPath, reading
from dss_core.formats import binary

_UNUSED_BOX = np.array([1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 1, 1], "<f4")


def read(path: StrPath) -> tuple[str, list[tuple[str, int]]]:
    """The height table's path, and each mesh's path and class, as the list writes them."""
    with reading(path):
        cursor = binary.Cursor(path)
        meshes = []
        table = cursor.text("the height table's path")
        while cursor.remaining and (name := cursor.text("a mesh's path")):
            meshes.append((name, int(cursor.take("<u4", what="a mesh's class"))))
            cursor.take("<f4", 15, what="a mesh's box")
    return table, meshes


def write(path: StrPath, table: str, meshes: Iterable[tuple[str, int]]) -> None:
    with binary.replacing(path) as file:
        file.write(binary.text(table))
        for name, label in meshes:
            file.write(binary.text(name) + np.array(label, "<u4").tobytes() + _UNUSED_BOX.tobytes())


def read_heights(path: StrPath) -> list[tuple[str, float, float]]:
    """Per class, from 0: its name, and the mean and deviation of its height in metres."""
    with reading(path):
        words = Path(path).read_text("utf-8-sig").split()
        if not words or len(words) != 1 + 3 * int(words[0]):
            raise ValueError("expected a count, and then that many of: name mean deviation")
        return [
            (words[i], float(words[i + 1]), float(words[i + 2])) for i in range(1, len(words), 3)
        ]


def write_heights(path: StrPath, heights: Mapping[str, tuple[float, float]]) -> None:
    lines = [f"{'_'.join(name.split())} {mean!r} {std!r}" for name, (mean, std) in heights.items()]
    with binary.replacing(path) as file:
        file.write("\n".join([str(len(lines)), *lines, ""]).encode())
