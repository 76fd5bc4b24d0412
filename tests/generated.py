"""Scenes and boxes made from nothing, with NumPy alone. The benchmarks use them too."""

import numpy as np

from dss_core import Scene, boxes
from dss_core.geometry import camera

SCENE_BOX = boxes.upright((0, 3, -0.25), (2.6, 2.6, 1.25))
SCENE_GRID = (208, 208, 100)
FLOOR = -1.2


def box_depth(rays, box):
    """Where rays [3, H, W] from the origin enter and leave a box [15]; enter > leave on a miss."""
    basis = box[:9].reshape(3, 3).astype(float)
    local, centre = np.einsum("ij,jhw->hwi", basis, rays), basis @ box[9:12]
    with np.errstate(divide="ignore"):
        planes = np.stack([(centre - box[12:]) / local, (centre + box[12:]) / local])
    return planes.min(axis=0).max(axis=-1), planes.max(axis=0).min(axis=-1)


def block_room(height=150, width=200, angle=0.3, down=15, seed=0, noise=0.002):
    """A room with three blocks in it, holes, and a window beyond 8 m: (scene, the blocks)."""
    rng = np.random.default_rng(seed)
    K = camera.intrinsics(0.75 * width, 0.77 * width, width / 2 + 1.3, height / 2 - 0.6)
    R = camera.tilt(np.radians(down))
    half = np.array([(0.3, 0.3, 0.45), (0.8, 0.4, 0.375), (0.2, 0.2, 0.25)])
    places = np.array([(-0.9, 2.3), (0.6, 3.0), (0.2, 1.9)]) + rng.uniform(-0.1, 0.1, (3, 2))
    blocks = boxes.rotate(boxes.upright(np.c_[places, FLOOR + half[:, 2]], half), angle)
    room = boxes.rotate(boxes.upright((0, 1.5, FLOOR + 1.4), (2.4, 2.7, 1.4)), angle)[0]
    rays = camera.rays(K, R, np.arange(width), np.arange(height))
    depth = box_depth(rays, room)[1]
    depth[: height // 8, : width // 6] = 9.5
    for block in blocks:
        enter, leave = box_depth(rays, block)
        depth = np.where((enter < leave) & (enter > 0), np.minimum(enter, depth), depth)
    depth = (depth + rng.normal(0, noise, depth.shape)).round(3)
    depth[rng.random(depth.shape) < 0.02] = 0
    depth[height // 2 : height // 2 + height // 10, -width // 8 :] = 0
    return Scene(depth, K, R, rng.integers(0, 256, (height, width, 3), np.uint8)), blocks


def near_wall(distance=0.4, height=530, width=730):
    """A wall, turned by 20°, that fills the view of a camera looking 10° down."""
    K = camera.intrinsics(0.725 * width, 0.725 * width, width / 2, height / 2)
    R, rng = camera.tilt(np.radians(10)), np.random.default_rng(0)
    x, y, _ = camera.rays(K, R, np.arange(width), np.arange(height))
    depth = distance / (x * np.sin(0.35) + y * np.cos(0.35)) + rng.normal(0, 0.001, x.shape)
    return Scene(depth.round(3), K, R, rng.integers(0, 256, (height, width, 3), np.uint8))


def tied_scene():
    """A flat wall, and a box whose voxels are each exactly as far from four of its points.

    Every number is a power of two, so no rounding breaks a tie. Red and green give a pixel's
    column and row. Voxel (i, 0, k) is nearest to columns 2i and 2i + 1, rows 94 - 2k and 95 - 2k.
    """
    rows, columns = np.mgrid[:96, :160]
    rgb = np.stack([columns, rows, 0 * rows], axis=-1).astype(np.uint8)
    scene = Scene(np.full((96, 160), 2.0), camera.intrinsics(256, 256, 80, 48), np.eye(3), rgb)
    box = boxes.upright((0.5 / 128, 2 - 1 / 32, -0.5 / 128), (80 / 128, 1 / 64, 48 / 128))
    return scene, box, (80, 1, 48)


def boxes_on_surfaces(scene, count, sizes=(0.4, 2.0), seed=0):
    """Padded boxes with sides in `sizes` metres, turned at random, about random surface points."""
    rng, points = np.random.default_rng(seed), scene.points
    half = rng.uniform(*sizes, (count, 3)) / 2
    centres = (
        points[rng.integers(len(points), size=count)] + rng.uniform(-0.3, 0.3, (count, 3)) * half
    )
    return boxes.pad(boxes.upright(centres, half, rng.uniform(0, np.pi, count)))
