"""Random views of one mesh, standing on the floor before a camera."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dss_core import boxes
from dss_core.arrays import Array
from dss_core.geometry import camera
from dss_core.meshes.options import ViewOptions
from dss_core.meshes.render import Renderer
from dss_core.scene import Scene, to_metres, to_millimetres
from dss_core.targets.regression import orientation_bins


@dataclass(frozen=True)
class View:
    scene: Scene  # depth to the millimetre, as a sensor gives it; no colour
    box: Array  # float32 [15], canonical
    heading: float  # radians from +x to the front, counter-clockwise, in [-π, π)

    def row(self, label: int) -> tuple[Any, ...]:
        """The fields of `targets.tables.VIEWS`."""
        (orientation,) = orientation_bins(np.array([self.heading]))
        return self.box, label, self.heading, orientation, self.scene.K, self.scene.R


def draw_view(
    renderer: Renderer,
    height: tuple[float, float],
    rng: np.random.Generator,
    options: ViewOptions | None = None,
    only_for: tuple[Sequence[int], float] | None = None,
) -> View:
    """A view of the mesh, as tall as a draw from the normal `height` (mean, deviation; metres).

    With `only_for` (grid, padding), the depth is right only where a projective volume of the
    padded box reads it. That takes a fraction of the rays.
    """
    options = options or ViewOptions()
    mean, deviation = height
    if not (0 < mean < np.inf and 0 <= deviation < np.inf):
        raise ValueError(f"a height needs a positive mean and a deviation, not {height}")
    rows, columns = options.image_size
    K = camera.intrinsics(options.focal_length, options.focal_length, columns / 2, rows / 2)
    for _ in range(options.attempts):
        R = camera.tilt(np.radians(rng.uniform(*options.tilt)))
        drawn = 0.0
        while drawn <= 0:
            drawn = rng.normal(mean, deviation)
        half = renderer.half * (drawn / 2 / renderer.half[2])
        heading = rng.uniform(-np.pi, np.pi)
        distance = rng.uniform(*options.distance)
        sideways = rng.uniform(-options.sideways, options.sideways) * distance
        centre = (sideways, distance, half[2] - options.camera_height)
        box = boxes.canonical(boxes.upright(centre, half, heading + np.pi / 2))[0]
        volumes: list[tuple[Array, Sequence[int]] | None] = [None]
        if only_for:  # the whole image is cast only if too few of the volume's rays hit
            grid, padding = only_for
            volumes.insert(0, (boxes.pad(box[None], grid, padding)[0], grid))
        for volume in volumes:
            hits = renderer.cast(box, heading, K, R, rows, columns, volume)
            hit = hits.depth < (options.background or 65)
            if np.count_nonzero(hit) <= options.min_pixels:
                continue
            depth = np.full((rows, columns), options.background, np.float32)
            seen = np.where(hit, hits.depth, np.float32(options.background))
            depth.ravel()[hits.pixels] = to_metres(to_millimetres(seen))
            return View(Scene(depth, K, R), box, heading)
    raise ValueError(
        f"none of {options.attempts} views showed over {options.min_pixels} pixels of the mesh"
    )


def measure_heights(
    objects: Array, labels: Array, classes: Sequence[str]
) -> dict[str, tuple[float, float]]:
    """(mean, deviation) in metres by name, for classes (from label 1) with two or more boxes."""
    heights = {
        name: 2 * objects[labels == label, 14].astype(float)
        for label, name in enumerate(classes, 1)
    }
    return {name: (float(h.mean()), float(h.std())) for name, h in heights.items() if len(h) >= 2}
