"""Depth images of meshes, ray-cast by Open3D. Needs no display."""

import sys
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np

from dss_core.arrays import Array
from dss_core.boxes import CENTRE, HALF, check_boxes
from dss_core.geometry import camera
from dss_core.meshes import open3d_library
from dss_core.meshes.mesh import Mesh
from dss_core.meshes.options import Axis
from dss_core.scene import Scene

_THINNEST = 1e-3  # of a mesh's largest size; a flat mesh still needs a box


class Hits(NamedTuple):
    pixels: Array  # flat numbers (row × width + column) of the pixels that got a ray
    depth: Array  # float32 metres; infinite where the mesh was missed
    faces: Array  # the face hit, where one was


def leave_out_open3d_extras() -> None:
    """For a process that only casts rays. Open3D's packages for learning and for windows take
    nine tenths of its import, so they become empty ones."""
    if "open3d" not in sys.modules:
        for name in ("open3d.ml", "open3d.visualization"):
            sys.modules[name] = ModuleType(name)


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
        self._open3d = open3d_library.load()
        self._caster = self._open3d.RaycastingScene(nthreads=1)
        self._vertices = (self.mesh.vertices / self._unit).astype(np.float32)
        self._faces = self.mesh.faces.astype(np.uint32)
        self._caster.add_triangles(self._vertices, self._faces)

    def pose(self, box: Array, heading: float) -> Array:
        """The matrix [3, 3] that fits the mesh to `box` [15], with its front along the box's axis
        nearest `heading` (radians from +x)."""
        edges = box[:9].reshape(3, 3).astype(float) * box[HALF, None]
        ahead = box[:6].reshape(2, 3) @ [np.cos(heading), np.sin(heading), 0]
        axis = int(np.abs(ahead).argmax())
        back = -np.sign(ahead[axis]) * edges[axis]
        side = edges[1 - axis]
        up = edges[2]
        up = up * np.sign(up[2])
        side = side * np.sign(np.linalg.det([side, back, up]))  # never a mirror image
        return np.array([side, back, up]).T / self.half

    def cast(
        self,
        box: Array,
        heading: float,
        K: Array,
        R: Array,
        height: int,
        width: int,
        volume: tuple[Array, Sequence[int]] | None = None,
    ) -> Hits:
        """Cast rays at the mesh fitted to `box` [15], through the pixels that it may cover.

        With a `volume` (box [15], grid), only pixels that its voxels project to get a ray.
        """
        from dss_core.meshes import coverage  # Numba is slow to import

        def unprojection(axes: Array, origin: Array) -> Array:
            """The matrix [4, 4] from a 0-based pixel's (u, v, 1) × depth to a local frame."""
            matrix = np.eye(4)
            matrix[:3] = np.linalg.solve(axes, np.column_stack([to_world, -origin]))
            return matrix

        to_world = camera.from_opencv(R) @ np.linalg.inv(camera.zero_based(K))
        to_mesh = unprojection(self.pose(box, heading) * self._unit, box[CENTRE])
        pixels = coverage.covered_pixels(
            self._vertices, self._faces, np.linalg.inv(to_mesh), height, width
        )
        if volume is not None:
            covered = volume[0].astype(float)
            grid = np.array(volume[1])
            steps = covered[:9].reshape(3, 3).T * (2 * covered[HALF] / grid)
            to_voxels = unprojection(steps, covered[CENTRE] - steps @ ((grid - 1) / 2))
            pixels = coverage.under_voxels(pixels, np.linalg.inv(to_voxels), grid, height, width)
        if not len(pixels):
            return Hits(pixels, np.zeros(0, np.float32), np.zeros(0, np.uint32))
        rays = coverage.rays_through(pixels, width, to_mesh)
        hits = self._caster.cast_rays(self._open3d.Tensor.from_numpy(rays), nthreads=1)
        return Hits(pixels, hits["t_hit"].numpy(), hits["primitive_ids"].numpy())


def draw(
    renderers: Sequence[Renderer],
    boxes: Array,
    headings: Sequence[float] | Array,
    K: Array,
    R: Array,
    height: int,
    width: int,
) -> tuple[Array, Array, Array]:
    """Three images [H, W]: depth in metres, mesh number and face number. A miss is inf, -1, 0."""
    depth = np.full((height, width), np.inf, np.float32)
    owners = np.full((height, width), -1, np.int32)
    faces = np.zeros((height, width), np.uint32)
    for number, (renderer, box, heading) in enumerate(zip(renderers, boxes, headings, strict=True)):
        hits = renderer.cast(box, heading, K, R, height, width)
        nearer = hits.depth < depth.take(hits.pixels)
        pixels = hits.pixels[nearer]
        depth.put(pixels, hits.depth[nearer])
        owners.put(pixels, number)
        faces.put(pixels, hits.faces[nearer])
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
    K = camera.check_intrinsics(K)
    R = camera.check_rotation(R)
    if not np.isfinite(headings).all():
        raise ValueError("every mesh needs a heading")
    depth, owners, _ = draw(renderers, check_boxes(boxes), headings, K, R, height, width)
    return Scene(np.where(owners < 0, np.float32(background), depth), K, R)
