"""A triangle mesh, and its standard pose."""

from dataclasses import dataclass

import numpy as np

from dss_core.arrays import Array
from dss_core.formats import polygons
from dss_core.meshes.options import Axis


@dataclass(frozen=True)
class Mesh:
    vertices: Array  # float [V, 3]
    faces: Array  # int [F, 3]: rows of vertices
    colors: Array | None = None  # uint8 RGB [F, 3]

    def __post_init__(self) -> None:
        polygons.check_face_count(len(self.faces))
        if self.vertices.shape[1:] != (3,) or self.faces.shape[1:] != (3,):
            raise ValueError("vertices and faces must have shapes [V, 3] and [F, 3]")
        polygons.check_corners(self.faces, len(self.vertices))
        polygons.check_finite(self.vertices)

    def upright(self, up: Axis = "+z", front: Axis = "-y") -> "Mesh":
        """This mesh turned so that its `up` axis is +z and its `front` is -y, and centred."""
        z = _direction(up)
        y = -_direction(front)
        if z @ y:
            raise ValueError(f"up ({up}) and front ({front}) must be different axes")
        vertices, faces = polygons.drop_unused_vertices(self.vertices, self.faces)
        vertices = vertices @ np.array([np.cross(y, z), y, z]).T
        low, high = vertices.min(axis=0), vertices.max(axis=0)
        if high[2] - low[2] <= 1e-6 * (high - low).max():
            raise ValueError(f"the mesh has no height along {up}")
        return Mesh(vertices - (low + high) / 2, faces, self.colors)


def _direction(axis: Axis) -> Array:
    return np.eye(3)["xyz".index(axis[-1])] * (-1 if axis[0] == "-" else 1)
