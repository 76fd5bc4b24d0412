"""The report's pictures of each scene."""

from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from dss_core import previews
from dss_core.arrays import Array
from dss_core.datasets.sample import Classes
from dss_core.formats import binary
from dss_core.scene import Scene
from dss_core.stages.base import Stage
from dss_core.stages.work import StageScene

if TYPE_CHECKING:
    from dss_core.config import Config


class Previews(Stage):
    """Each scene's image, view from above and boxes, at previews/<name>.*."""

    def params(self, config: "Config") -> Classes:
        return config.dataset.class_list

    def size(self, config: "Config", pixels: float) -> float:
        return 0.15 * pixels + 15_000

    def run(self, scene: StageScene, params: Classes, folder: Path) -> None:
        loaded = scene.load(index=False)
        image = previews.picture(loaded)
        points, colors = previews.sample(loaded, image)
        plan, extent = previews.from_above(points, colors)
        tilt, roll = previews.tilt_and_roll(loaded.R)
        facts = previews.Preview(
            width=loaded.width,
            height=loaded.height,
            projection=previews.projection(loaded.K, loaded.R).ravel().round(4).tolist(),
            tilt=tilt,
            roll=roll,
            above=extent,
            boxes=_annotated(scene, params, loaded, points) + _ignored(scene, params),
        )
        files = {
            previews.IMAGE: previews.as_jpeg(image),
            previews.ABOVE: previews.as_jpeg(plan),
            previews.FACTS: msgspec.json.encode(facts),
        }
        for suffix, data in files.items():
            with binary.replacing(folder / previews.path(scene.name, suffix)) as file:
                file.write(data)


def _annotated(
    scene: StageScene, classes: Classes, loaded: Scene, sampled: Array
) -> list[previews.Box]:
    """Every annotated box, under its class's name if it has a class."""
    labels = classes.labels_of(scene.info.names)
    pairs = zip(scene.info.names, labels, strict=True)
    names = [classes.names[label - 1] if label else name for name, label in pairs]
    kinds: list[previews.Kind] = ["object" if label else "other" for label in labels]
    boxes = scene.boxes
    described = previews.describe(boxes, names, kinds, scene.info.headings)
    for row in np.flatnonzero(labels):
        if previews.is_empty(boxes[row], loaded, sampled):
            described[row].doubts.append("empty")
    return described


def _ignored(scene: StageScene, classes: Classes) -> list[previews.Box]:
    """The ignored boxes of which anything shows."""
    rows = scene.ignored(classes)
    rows = rows[rows["seen"] > 0]
    names = [classes.names[label - 1] for label in rows["label"]]
    return previews.describe(rows["box"], names, ["ignored"] * len(rows), rows["heading"])
