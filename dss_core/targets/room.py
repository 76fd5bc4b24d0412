"""A scene's room: the direction of its walls, and the points that are neither wall nor floor."""

from dataclasses import dataclass

import numpy as np

from dss_core.arrays import Array
from dss_core.geometry import camera, normals
from dss_core.geometry.walls import dominant_angle
from dss_core.jit import inlined, kernel
from dss_core.scene import Scene, percentile

_NORMAL_RADIUS = 5
_NEAR = 0.1  # metres from a wall or the floor


@dataclass(frozen=True)
class Room:
    angle: float  # radians in (-π/4, π/4], counter-clockwise from +x
    contents: Array  # bool [H, W]: surface points other than floor and walls


def analyse(scene: Scene) -> Room:
    surface_normals = normals.estimate(scene.depth, scene.surface, scene.K, _NORMAL_RADIUS)
    angle = _dominant_angle(scene, surface_normals)
    if not scene.surface.any():
        return Room(angle, scene.surface)
    points = in_room_frame(scene, angle)
    x, y, z = (axis[scene.surface] for axis in points)
    planes = np.array([percentile(x, 1), percentile(x, 99), percentile(y, 99), percentile(z, 1)])
    axes = camera.turn(-angle) @ camera.from_opencv(scene.R)
    structure = _structure(points.reshape(3, -1), surface_normals.reshape(3, -1), axes, planes)
    return Room(angle, scene.surface & ~structure.reshape(scene.surface.shape))


def in_room_frame(scene: Scene, angle: float) -> Array:
    """float32 [3, H, W]: each pixel's point, along the room's axes."""
    R = (camera.turn(-angle) @ scene.R).astype(np.float32)
    rays = camera.rays(scene.K, R, np.arange(scene.width), np.arange(scene.height))
    return np.multiply(rays, scene.depth, out=rays)


def _dominant_angle(scene: Scene, surface_normals: Array) -> float:
    """The peak, modulo 90°, of the near-horizontal normals' directions, weighted by area."""
    some = np.s_[..., 1::3, 1::3]
    x, y, z = np.einsum("ij,jhw->ihw", camera.from_opencv(scene.R), surface_normals[some])
    walls = scene.surface[some] & (np.abs(z) < 0.17) & (x * x + y * y > 0.5)
    if walls.sum() < 1e-3 * walls.size or not walls.any():
        return 0.0
    areas = scene.depth[some][walls].astype(float) ** 2
    return dominant_angle(np.arctan2(y[walls], x[walls]), areas)


@kernel
def _structure(points: Array, surface_normals: Array, axes: Array, planes: Array) -> Array:
    """bool [N]: which points [3, N] belong to the left, right or far wall, or to the floor."""
    structure = np.empty(points.shape[1], np.bool_)
    x, y, z = surface_normals[0], surface_normals[1], surface_normals[2]
    across, ahead, up = points[0], points[1], points[2]
    left, right, far, floor = planes
    for i in range(len(structure)):
        normal = (x[i], y[i], z[i])
        at_side = (abs(across[i] - left) <= _NEAR) | (abs(across[i] - right) <= _NEAR)
        is_side_wall = at_side & _is_along(axes, 0, normal)
        is_far_wall = (abs(ahead[i] - far) <= _NEAR) & _is_along(axes, 1, normal)
        is_floor = (abs(up[i] - floor) <= _NEAR) & _is_along(axes, 2, normal)
        structure[i] = is_side_wall | is_far_wall | is_floor
    return structure


@inlined
def _is_along(axes: Array, axis: int, normal: tuple[float, float, float]) -> bool:
    x, y, z = normal
    return abs(axes[axis, 0] * x + axes[axis, 1] * y + axes[axis, 2] * z) > 0.8
