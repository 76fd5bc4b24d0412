"""What every mesh reader returns: vertices, and faces with any number of corners."""

from typing import NamedTuple

import numpy as np

from dss_core.arrays import Array

MAX_FACES = 20_000_000


class Polygons(NamedTuple):
    vertices: Array  # float64 [V, 3]
    corners: Array  # int64 [C]: rows of `vertices`, one face after another
    sizes: Array  # int64 [F]: the number of corners of each face


def of_triangles(vertices: Array, triangles: Array) -> Polygons:
    """From vertices [V, 3] and triangles [F, 3] that name their rows."""
    corners = triangles.astype(np.int64).ravel()
    return Polygons(vertices.astype(float), corners, np.full(len(triangles), 3))


def check_face_count(count: int) -> None:
    if count == 0:
        raise ValueError("the mesh has no faces")
    if count > MAX_FACES:
        raise ValueError(f"the mesh has over {MAX_FACES:,} faces")


def check_corners(corners: Array, vertex_count: int) -> None:
    if corners.size and (corners.min() < 0 or corners.max() >= vertex_count):
        raise ValueError("a face names a vertex that is not there")


def check_finite(vertices: Array) -> None:
    if not np.isfinite(vertices).all():
        raise ValueError("a vertex is NaN or infinite")


def drop_unused_vertices(vertices: Array, corners: Array) -> tuple[Array, Array]:
    """The vertices that `corners` (of any shape) name, in their order, and `corners` renumbered."""
    used = np.bincount(corners.ravel(), minlength=len(vertices)) > 0
    new_numbers = np.cumsum(used) - 1
    return vertices[used], new_numbers[corners]


def parse_vertices(lines: list[bytes]) -> Array:
    """float64 [V, 3] from lines that start with x, y and z. Colours or normals may follow."""
    if not lines:
        return np.zeros((0, 3))
    try:
        return np.loadtxt(lines, usecols=range(3), ndmin=2, comments=None)
    except ValueError as error:
        raise ValueError(f"a vertex is not three numbers: {error}") from error
