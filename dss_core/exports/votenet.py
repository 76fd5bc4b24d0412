"""VoteNet's and 3DETR's files."""

from pathlib import Path
from typing import Any

import numpy as np

from dss_core.arrays import Array
from dss_core.exports.classes import ClassSizes
from dss_core.exports.official import OfficialScene


def votes(points: Array, objects: Array) -> Array:
    """float64 [N, 10]: whether a point is in a box [K, 7], and three offsets to a box's centre."""
    result, count = np.zeros((len(points), 10)), np.zeros(len(points), int)
    for box in objects:
        x, y, z = offsets = box[:3, None] - points[:, :3].T
        cos, sin = np.cos(box[6]), np.sin(box[6])
        inside = (np.abs(cos * x + sin * y) <= box[3]) & (np.abs(cos * y - sin * x) <= box[4])
        rows = np.flatnonzero(inside & (np.abs(z) <= box[5]))
        for vote, takes in enumerate((count[rows] == 0, count[rows] <= 1, count[rows] != 1)):
            result[rows[takes], 1 + 3 * vote : 4 + 3 * vote] = offsets[:, rows[takes]].T
        count[rows] += 1
    result[:, 0] = count > 0
    return result


def class_settings(sizes: ClassSizes) -> dict[str, Any]:
    """Under the names that VoteNet's data set config uses."""
    return {
        "type2class": {name: label for label, name in enumerate(sizes.names)},
        "type_mean_size": dict(zip(sizes.names, sizes.means, strict=True)),
        "training_objects": dict(zip(sizes.names, sizes.counts, strict=True)),
    }


def write(folder: Path, id: int, scene: OfficialScene, points: Array) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    objects = scene.by_heading()
    np.savez(folder / f"{id:06d}_pc.npz", pc=points)
    np.save(folder / f"{id:06d}_bbox.npy", np.c_[objects[:, :6], -objects[:, 6], scene.labels])
    np.savez_compressed(folder / f"{id:06d}_votes.npz", point_votes=votes(points, objects))
