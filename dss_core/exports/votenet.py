"""VoteNet's and 3DETR's files."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dss_core.arrays import Array
from dss_core.exports.base import stored, write_json
from dss_core.exports.classes import ClassSizes
from dss_core.exports.official import OfficialObjects, OfficialScene
from dss_core.exports.points import Params, PointExport
from dss_core.formats import npz
from dss_core.stages.work import StageScene, link

if TYPE_CHECKING:
    from dss_core.config import Config


class VoteNet(PointExport):
    """Points, boxes and votes per scene, and the class names and mean sizes."""

    name = "votenet"

    def size(self, config: "Config", pixels: float) -> float:
        return 33 * self.points

    def write(
        self, scene: StageScene, official: OfficialScene, points: Array, params: Params, to: Path
    ) -> str:
        """Returns the labels' version, which names the export's folders."""
        write_sample(points, official, to)
        return "v2" if "v2_labels" in scene.work.inputs else "v1"

    def gather(self, scenes: list[StageScene], params: Params, folder: Path) -> None:
        folder = folder / "exports"
        exported = self.exported(scenes)
        for scene, result in exported:
            split = f"sunrgbd_pc_bbox_votes_50k_{result.record}_{params.splits[scene.item.split]}"
            for file in stored(scene.folder(), scene).iterdir():
                link(file, folder / split / f"{scene.item.id:06d}_{file.name}")
        write_classes(folder, self.training_sizes(exported, params))


def write_sample(points: Array, official: OfficialObjects, to: Path) -> None:
    objects = official.by_heading()
    np.savez(to / "pc.npz", pc=points)
    np.save(to / "bbox.npy", np.c_[objects[:, :6], -objects[:, 6], official.labels])
    npz.write_compressed(to / "votes.npz", "point_votes", votes(points, objects))


def write_classes(folder: Path, sizes: ClassSizes) -> None:
    settings = {  # under the names that VoteNet's data set config uses
        "type2class": {name: label for label, name in enumerate(sizes.names)},
        "type_mean_size": dict(zip(sizes.names, sizes.means, strict=True)),
        "training_objects": dict(zip(sizes.names, sizes.counts, strict=True)),
    }
    write_json(folder / "votenet_classes.json", settings)


def votes(points: Array, objects: Array) -> Array:
    """float64 [N, 10]: whether a point is in a box [K, 7], and three offsets to a box's centre."""
    result = np.zeros((len(points), 10))
    count = np.zeros(len(points), int)  # of the boxes that each point is in so far
    coordinates = np.array(points[:, :3].T, float, order="C")
    for box in objects:
        x, y, z = offsets = box[:3, None] - coordinates
        cos, sin = np.cos(box[6]), np.sin(box[6])
        inside = (np.abs(cos * x + sin * y) <= box[3]) & (np.abs(cos * y - sin * x) <= box[4])
        rows = np.flatnonzero(inside & (np.abs(z) <= box[5]))
        before = count[rows]
        for vote, takes in enumerate((before == 0, before <= 1, before != 1)):
            taking = rows[takes]
            for axis in range(3):  # by columns, which is quicker than by rows of three
                result[:, 1 + 3 * vote + axis][taking] = offsets[axis][taking]
        count[rows] = before + 1
    result[:, 0] = count > 0
    return result
