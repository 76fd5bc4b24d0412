"""Random views of one mesh, standing on the floor before a camera."""

from dataclasses import dataclass

import numpy as np

from dss_core import boxes, camera
from dss_core.arrays import Array
from dss_core.meshes.options import ViewOptions
from dss_core.meshes.render import Renderer
from dss_core.scene import Scene, to_metres, to_millimetres


@dataclass(frozen=True)
class View:
    scene: Scene  # depth to the millimetre, as a sensor gives it; no colour
    box: Array  # float32 [15], canonical
    heading: float  # radians from +x to the front, counter-clockwise, in [-π, π)


def draw_view(
    renderer: Renderer,
    height: tuple[float, float],
    rng: np.random.Generator,
    options: ViewOptions | None = None,
) -> View:
    """A view of the mesh, as tall as a draw from the normal `height` (mean, deviation; metres)."""
    options = options or ViewOptions()
    mean, deviation = height
    if not (0 < mean < np.inf and 0 <= deviation < np.inf):
        raise ValueError(f"a height needs a positive mean and a deviation, not {height}")
    rows, columns = options.image_size
    K = camera.intrinsics(options.focal_length, options.focal_length, columns / 2, rows / 2)
    for _ in range(options.attempts):
        R = camera.tilt(np.radians(rng.uniform(*options.tilt)))
        while (drawn := rng.normal(mean, deviation)) <= 0:
            pass
        half = renderer.half * (drawn / 2 / renderer.half[2])
        heading, distance = rng.uniform(-np.pi, np.pi), rng.uniform(*options.distance)
        sideways = rng.uniform(-options.sideways, options.sideways) * distance
        centre = (sideways, distance, half[2] - options.camera_height)
        box = boxes.canonical(boxes.upright(centre, half, heading + np.pi / 2))[0]
        hits = renderer.cast(box, heading, K, R, rows, columns)
        hit = hits.depth < (options.background or 65)
        if np.count_nonzero(hit) > options.min_pixels:
            depth = np.full((rows, columns), options.background, np.float32)
            seen = np.where(hit, hits.depth, np.float32(options.background))
            depth[hits.window] = to_metres(to_millimetres(seen))
            return View(Scene(depth, K, R), box, heading)
    raise ValueError(
        f"none of {options.attempts} views showed over {options.min_pixels} pixels of the mesh"
    )
