"""Cutting a mesh's faces into triangles that cover each face and nothing else."""

import mapbox_earcut
import numpy as np

from dss_core.arrays import Array
from dss_core.formats.polygons import Polygons


def triangulate(polygons: Polygons) -> Array:
    """int64 [T, 3]: rows of the vertices, in the order of the faces and wound like them.

    Faces may be concave, and need be only roughly flat. Those with under three corners are left
    out.
    """
    vertices, corners, sizes = polygons
    if (sizes == 3).all():
        return corners.reshape(-1, 3)

    starts = np.cumsum(sizes) - sizes
    triangles = [np.zeros((0, 3), np.int64)]
    owners = [np.zeros(0, np.int64)]
    for size in np.unique(sizes[sizes >= 3]).tolist():
        face_numbers = np.flatnonzero(sizes == size)
        faces = corners[starts[face_numbers, None] + np.arange(size)]
        normals = _fan_normals(vertices[faces]).sum(axis=1)
        # Fans need no loop over the faces. One of these two suits any quad, concave or not.
        for apex in (0, 1):
            turned = np.roll(faces, -apex, axis=1)
            fits = _fan_fits(vertices[turned], normals)
            triangles.append(_fans(turned[fits]))
            owners.append(np.repeat(face_numbers[fits], size - 2))
            face_numbers = face_numbers[~fits]
            faces = faces[~fits]
            normals = normals[~fits]
        for number, face, normal in zip(face_numbers, faces, normals, strict=True):
            ears = face[_clip_ears(vertices[face], normal)]
            triangles.append(ears)
            owners.append(np.full(len(ears), number))
    order = np.argsort(np.concatenate(owners), kind="stable")
    return np.concatenate(triangles)[order]


def _fans(faces: Array) -> Array:
    """The triangles [F × (n - 2), 3] that join the first corner of faces [F, n] to their edges."""
    apexes = np.broadcast_to(faces[:, :1], faces[:, 2:].shape)
    return np.stack([apexes, faces[:, 1:-1], faces[:, 2:]], axis=-1).reshape(-1, 3)


def _fan_normals(points: Array) -> Array:
    """The normals [F, n - 2, 3] of the fans of faces [F, n, 3], as long as twice their areas.
    Their sum is the face's normal, even if it is concave."""
    spokes = points[:, 1:] - points[:, :1]
    return np.cross(spokes[:, :-1], spokes[:, 1:])


def _fan_fits(points: Array, normals: Array) -> Array:
    """bool [F]. A fan covers exactly its face unless one of its triangles is turned over."""
    facing = np.einsum("ftk,fk->ft", _fan_normals(points), normals)
    return (facing >= 0).all(axis=1)


def _clip_ears(points: Array, normal: Array) -> Array:
    """Triangles [T, 3] of rows of one face's `points` [n, 3], wound about its `normal` [3]."""
    # Dropping a coordinate rounds nothing, so corners that lie on an edge stay on it.
    dropped = int(np.abs(normal).argmax())
    outline = points.take([(dropped + 1) % 3, (dropped + 2) % 3], axis=1)
    ring_ends = np.array([len(outline)], np.uint32)
    triangles = mapbox_earcut.triangulate_float64(outline, ring_ends).reshape(-1, 3)
    # Earcut winds its triangles counter-clockwise, whichever way the outline runs.
    return triangles if normal[dropped] > 0 else triangles[:, ::-1]
