"""Depth images of meshes, ray-cast by Open3D. Needs no display."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dss_core import camera
from dss_core.arrays import Array
from dss_core.boxes import CENTRE, HALF, check_boxes
from dss_core.meshes.mesh import Mesh
from dss_core.meshes.options import Axis
from dss_core.projection import full_boxes
from dss_core.scene import Scene

_THINNEST = 1e-3  # of a mesh's largest size; a flat mesh still needs a box


class Hits(NamedTuple):
    window: tuple[slice, slice]  # the rows and columns of the image that were cast
    depth: Array  # float32 metres over the window; infinite where the mesh was missed
    faces: Array  # the face hit, where one was


def _open3d() -> Any:
    try:
        import open3d
    except (ImportError, OSError) as error:
        raise ImportError(
            f"Open3D does not load ({error}). It needs no display, but it needs the system's "
            "libGL and libgomp: on Debian and Ubuntu, apt-get install libgl1 libgomp1"
        ) from error
    return open3d


class Renderer:
    """One mesh, ready to be drawn in any box. Its search tree is built once; the rays move.

    Attributes:
        mesh: the mesh with z up and its front at -y, centred.
        half: its half sizes [3]: width, depth and height.
    """

    def __init__(self, mesh: Mesh, up: Axis = "+z", front: Axis = "-y") -> None:
        self.mesh = mesh.upright(up, front)
        half = self.mesh.vertices.max(axis=0)
        self.half = np.maximum(half, _THINNEST * half.max())
        self._unit = float(half.max())
        self._caster = _open3d().t.geometry.RaycastingScene(nthreads=1)
        vertices = (self.mesh.vertices / self._unit).astype(np.float32)
        self._caster.add_triangles(vertices, self.mesh.faces.astype(np.uint32))

    def pose(self, box: Array, heading: float) -> Array:
        """The matrix [3, 3] that fits the mesh to `box` [15], with its front along the box's axis
        nearest `heading` (radians from +x)."""
        edges = box[:9].reshape(3, 3).astype(float) * box[HALF, None]
        ahead = box[:6].reshape(2, 3) @ [np.cos(heading), np.sin(heading), 0]
        axis = int(np.abs(ahead).argmax())
        back, side, up = -np.sign(ahead[axis]) * edges[axis], edges[1 - axis], edges[2]
        up = up * np.sign(up[2])
        side = side * np.sign(np.linalg.det([side, back, up]))  # never a mirror image
        return np.array([side, back, up]).T / self.half

    def cast(self, box: Array, heading: float, K: Array, R: Array, height: int, width: int) -> Hits:
        """Cast rays at the mesh in `box`, only where the box projects."""
        regions, in_view = full_boxes(box[None], K, R, height, width)
        if not in_view[0]:
            return Hits(np.s_[:0, :0], np.zeros((0, 0), np.float32), np.zeros((0, 0), np.uint32))
        top, bottom, left, right = regions[0].tolist()
        to_mesh = np.linalg.inv(self.pose(box, heading)) / self._unit
        rows, columns = np.arange(top, bottom + 1), np.arange(left, right + 1)
        directions = camera.rays(
            K.astype(np.float32), (to_mesh @ R).astype(np.float32), columns, rows
        )
        rays = np.empty((len(rows), len(columns), 6), np.float32)
        for axis, origin in enumerate(-to_mesh @ box[CENTRE]):
            rays[..., axis], rays[..., 3 + axis] = origin, directions[axis]
        hits = self._caster.cast_rays(_open3d().core.Tensor.from_numpy(rays), nthreads=1)
        window = np.s_[top : bottom + 1, left : right + 1]
        return Hits(window, hits["t_hit"].numpy(), hits["primitive_ids"].numpy())


def draw(
    renderers: Sequence[Renderer],
    boxes: Array,
    headings: Sequence[float] | Array,
    K: Array,
    R: Array,
    height: int,
    width: int,
) -> tuple[Array, Array, Array]:
    """Per pixel [H, W]: the depth (infinite if nothing is seen), the mesh (-1) and its face."""
    depth = np.full((height, width), np.inf, np.float32)
    owners, faces = np.full((height, width), -1, np.int32), np.zeros((height, width), np.uint32)
    for number, (renderer, box, heading) in enumerate(zip(renderers, boxes, headings, strict=True)):
        hits = renderer.cast(box, heading, K, R, height, width)
        nearer = hits.depth < depth[hits.window]
        for image, values in ((depth, hits.depth), (owners, number), (faces, hits.faces)):
            np.copyto(image[hits.window], values, where=nearer)
    return depth, owners, faces


def render_scene(
    meshes: Sequence[Mesh | Renderer],
    boxes: Array,
    headings: Sequence[float] | Array,
    K: Array,
    R: Array,
    height: int,
    width: int,
    background: float = 10.0,
) -> Scene:
    """Several meshes, each scaled into its box [N, 15] with its front along its heading."""
    renderers = [mesh if isinstance(mesh, Renderer) else Renderer(mesh) for mesh in meshes]
    K, R = camera.check_intrinsics(K), camera.check_rotation(R)
    if not np.isfinite(headings).all():
        raise ValueError("every mesh needs a heading")
    depth, owners, _ = draw(renderers, check_boxes(boxes), headings, K, R, height, width)
    return Scene(np.where(owners < 0, np.float32(background), depth), K, R)
