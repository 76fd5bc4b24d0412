"""A scene as VoteNet and MMDetection3D see it: in SUN RGB-D's own frame, with boxes by heading."""

from dataclasses import dataclass

import numpy as np

from dss_core import boxes
from dss_core.arrays import Array
from dss_core.boxes import CENTRE
from dss_core.geometry import camera
from dss_core.scene import MAX_DEPTH, Scene
from dss_core.targets.regression import paired_half


@dataclass(frozen=True)
class OfficialObjects:
    boxes: Array  # [N, 15]
    headings: Array  # [N]; NaN if unknown
    labels: Array  # [N], from 0

    def by_heading(self) -> Array:
        """float64 [N, 7]: centre; half sizes along the heading, across it and up; the heading in
        (-π, π]. A box without a heading takes that of its first axis."""
        headings = np.where(
            np.isnan(self.headings), np.arctan2(self.boxes[:, 1], self.boxes[:, 0]), self.headings
        )
        cos, sin = np.cos(headings), np.sin(headings)
        half = paired_half(np.c_[cos, sin], self.boxes)
        return np.c_[self.boxes[:, CENTRE], half, np.arctan2(sin, cos)]

    def sizes(self) -> Array:
        """float64 [N, 3]: whole sizes in metres along the heading, across it and up."""
        return 2 * self.by_heading()[:, 3:6]


@dataclass(frozen=True)
class OfficialScene(OfficialObjects):
    scene: Scene  # for its images
    K: Array
    R: Array
    regions: Array  # [N, 4]: the annotated x, y, width and height in 1-based pixels, or NaN

    @classmethod
    def of(
        cls,
        scene: Scene,
        turn: float,
        objects: Array,
        headings: Array,
        labels: Array,
        regions: Array | None = None,
    ) -> "OfficialScene":
        """From our frame, by undoing `turn`. Objects with label 0 are left out."""
        if regions is None:
            regions = np.full((len(labels), 4), np.nan)
        kept = labels > 0
        return cls(
            scene=scene,
            K=scene.K.astype(float),
            R=camera.turn(-turn) @ scene.R,
            boxes=boxes.rotate(objects[kept].astype(float), -turn),
            headings=headings[kept] - turn,
            labels=labels[kept] - 1,
            regions=regions[kept],
        )

    def points(self, count: int, rng: np.random.Generator) -> Array:
        """float32 [count, 6]: x, y, z and colour in [0, 1] of random pixels that have depth."""
        scene = self.scene
        pixels = np.flatnonzero(scene.depth > 0)
        pixels = rng.choice(pixels, count, replace=len(pixels) < count)
        rays = camera.rays(self.K, self.R, np.arange(scene.width), np.arange(scene.height))
        depth = np.minimum(scene.depth.take(pixels), MAX_DEPTH)
        points = np.zeros((count, 6), np.float32)
        for axis in range(3):
            points[:, axis] = rays[axis].take(pixels) * depth
            if scene.rgb is not None:
                points[:, 3 + axis] = scene.rgb.take(3 * pixels + axis) / 255
        return points
