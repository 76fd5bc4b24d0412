"""The vertices and triangles of one glTF primitive, in its mesh's own frame."""

import numpy as np

from dss_core.arrays import Array
from dss_core.formats import polygons
from dss_core.formats.gltf.asset import Asset
from dss_core.formats.gltf.document import Primitive, item

_TRIANGLES = 4  # lower modes draw points and lines
_TRIANGLE_STRIP = 5
_TRIANGLE_FAN = 6


def has_surface(primitive: Primitive) -> bool:
    return primitive.mode >= _TRIANGLES and "POSITION" in primitive.attributes


def read_vertices(asset: Asset, primitive: Primitive, morph_weights: list[float]) -> Array:
    """float64 [V, 3], with each morph target added at its weight."""
    index = primitive.attributes["POSITION"]
    accessor = item(asset.document.accessors, index, "accessor")
    if accessor.buffer_view is None and accessor.sparse is None:
        holders = " or ".join(primitive.extensions) or "an extension"
        raise ValueError(f"the positions are stored by {holders}, which is not supported")
    vertices = asset.floats(index, "VEC3")
    for target, weight in zip(primitive.targets, morph_weights, strict=False):
        if weight and "POSITION" in target:
            vertices += weight * asset.floats(target["POSITION"], "VEC3")
    return vertices


def read_triangles(asset: Asset, primitive: Primitive, vertex_count: int) -> Array:
    """int64 [F, 3]: rows of the primitive's vertices."""
    if primitive.indices is None:
        corners = np.arange(vertex_count)
    else:
        corners = asset.integers(primitive.indices, "SCALAR").ravel()
        polygons.check_corners(corners, vertex_count)

    if primitive.mode == _TRIANGLES:
        if len(corners) % 3:
            raise ValueError(f"a list of triangles has {len(corners)} corners")
        return corners.reshape(-1, 3)
    triangles = np.column_stack([corners[:-2], corners[1:-1], corners[2:]])
    if primitive.mode == _TRIANGLE_STRIP:
        triangles[1::2] = triangles[1::2, ::-1]  # every other one is wound backwards
    elif primitive.mode == _TRIANGLE_FAN:
        triangles[:, 0] = corners[:1]
    else:
        raise ValueError(f"primitive mode {primitive.mode} is not one of glTF's")
    return triangles
