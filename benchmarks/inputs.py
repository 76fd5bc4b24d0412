"""Scenes and boxes to time. The real scenes come from the folder in DSS_TEST_DATA."""

import os
from pathlib import Path

import numpy as np

from dss_core import Scene, boxes, camera

SHARED = Path(os.environ.get("DSS_TEST_DATA", Path(__file__).parents[2] / "shared"))
SCENE_BOX = boxes.upright((0, 3, -0.25), (2.6, 2.6, 1.25))
SCENE_GRID = (208, 208, 100)


def real_samples():
    from dss_core.datasets import sunrgbd, sunrgbd_listing

    top = SHARED / "data/sunrgbd/SUNRGBD"
    names = sunrgbd_listing.find_scenes(top)
    return [sunrgbd.read_scene(sunrgbd_listing.scene_folder(top, name)) for name in names]


def real_scenes():
    return [sample.scene for sample in real_samples()]


def boxes_on_surfaces(scene, count, sizes=(0.4, 2.0), seed=0):
    """Padded boxes with sides in `sizes` metres, turned at random, about random surface points."""
    rng = np.random.default_rng(seed)
    points = scene.points
    half = rng.uniform(*sizes, (count, 3)) / 2
    centres = (
        points[rng.integers(len(points), size=count)] + rng.uniform(-0.3, 0.3, (count, 3)) * half
    )
    return boxes.pad(boxes.upright(centres, half, rng.uniform(0, np.pi, count)))


def enlarged(scene, height=1080, width=1920):
    """The scene as a sensor with more pixels would see it, with a millimetre of noise."""
    zoom = max(height / scene.height, width / scene.width)
    rows, columns = ((np.arange(n) / zoom).astype(int) for n in (height, width))
    depth = scene.depth[np.ix_(rows, columns)]
    noise = np.random.default_rng(0).normal(0, 0.001, depth.shape)
    K = scene.K * [[zoom], [zoom], [1]]
    return Scene(
        np.where(depth > 0, depth + noise, 0), K, scene.R, scene.rgb[np.ix_(rows, columns)]
    )


def near_wall(distance=0.4, height=530, width=730):
    """A wall, turned by 20°, that fills the view of a camera looking 10° down."""
    K, R = camera.intrinsics(529.5, 529.5, 365, 265), camera.tilt(np.radians(10))
    x, y, _ = camera.rays(K, R, np.arange(width), np.arange(height))
    depth = distance / (x * np.sin(0.35) + y * np.cos(0.35))
    depth += np.random.default_rng(0).normal(0, 0.001, depth.shape)
    return Scene(depth.round(3), K, R, np.full((height, width, 3), 128, np.uint8))
