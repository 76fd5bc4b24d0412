"""A triangle mesh, and its standard pose."""

from dataclasses import dataclass

import numpy as np

from dss_core.arrays import Array
from dss_core.meshes.options import Axis

MAX_FACES = 20_000_000


@dataclass(frozen=True)
class Mesh:
    vertices: Array  # float [V, 3]
    faces: Array  # int [F, 3]: rows of vertices
    colors: Array | None = None  # uint8 RGB [F, 3]

    def __post_init__(self) -> None:
        if not len(self.faces):
            raise ValueError("the mesh has no faces")
        if self.vertices.shape[1:] != (3,) or self.faces.shape[1:] != (3,):
            raise ValueError("vertices and faces must have shapes [V, 3] and [F, 3]")
        if len(self.faces) > MAX_FACES:
            raise ValueError(f"the mesh has over {MAX_FACES:,} faces")
        if self.faces.min() < 0 or self.faces.max() >= len(self.vertices):
            raise ValueError("a face names a vertex that is not there")
        if not np.isfinite(self.vertices).all():
            raise ValueError("a vertex is NaN or infinite")

    def upright(self, up: Axis = "+z", front: Axis = "-y") -> "Mesh":
        """This mesh turned so that its `up` axis is +z and its `front` is -y, and centred."""
        z, y = _direction(up), -_direction(front)
        if z @ y:
            raise ValueError(f"up ({up}) and front ({front}) must be different axes")
        used = np.bincount(self.faces.ravel(), minlength=len(self.vertices)) > 0
        vertices = self.vertices[used] @ np.array([np.cross(y, z), y, z]).T
        low, high = vertices.min(axis=0), vertices.max(axis=0)
        if high[2] - low[2] <= 1e-6 * (high - low).max():
            raise ValueError(f"the mesh has no height along {up}")
        return Mesh(vertices - (low + high) / 2, (np.cumsum(used) - 1)[self.faces], self.colors)


def _direction(axis: Axis) -> Array:
    return np.eye(3)["xyz".index(axis[-1])] * (-1 if axis[0] == "-" else 1)
