"""MMDetection3D 1.x's records."""

import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from dss_core import camera
from dss_core.exports.official import OfficialScene
from dss_core.projection import full_boxes


def record(
    id: int, scene: OfficialScene, regions: Sequence[Sequence[float]] = ()
) -> dict[str, Any]:
    """`regions` has the annotated x, y, width and height of each object that has one."""
    height, width = scene.scene.depth.shape
    projected = full_boxes(scene.boxes, scene.K, scene.R, height, width)[0][:, [2, 0, 3, 1]] + 1.0
    for row, region in zip(projected, regions, strict=False):
        if len(region) == 4:
            row[:] = (*region[:2], *np.add(region[:2], region[2:]))
    objects = scene.by_heading() * [1, 1, 1, 2, 2, 2, 1]
    depth2img = (scene.K @ camera.from_opencv(scene.R).T).tolist()
    image = {"img_path": f"{id:06d}.jpg", "height": height, "width": width, "depth2img": depth2img}
    return {
        "images": {"CAM0": image},
        "lidar_points": {"num_pts_feats": 6, "lidar_path": f"{id:06d}.bin"},
        "instances": [
            {"bbox": region, "bbox_label": label, "bbox_3d": box, "bbox_label_3d": label}
            for region, box, label in zip(
                projected.tolist(), objects.tolist(), scene.labels.tolist(), strict=True
            )
        ],
    }


def infos(records: list[dict[str, Any]], classes: Sequence[str]) -> bytes:
    """The content of `sunrgbd_infos_<split>.pkl`."""
    categories = {name: label for label, name in enumerate(classes)}
    metainfo = {"categories": categories, "dataset": "sunrgbd", "info_version": "1.1"}
    return pickle.dumps({"metainfo": metainfo, "data_list": records}, protocol=2)
