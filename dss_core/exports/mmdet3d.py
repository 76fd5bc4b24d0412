"""MMDetection3D 1.x's records."""

import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np

from dss_core.arrays import Array
from dss_core.exports.classes import ClassSizes
from dss_core.exports.official import OfficialScene
from dss_core.geometry import camera
from dss_core.geometry.projection import full_boxes


def record(id: int, scene: OfficialScene) -> dict[str, Any]:
    """The scene's element of `data_list`."""
    height, width = scene.scene.depth.shape
    objects = scene.by_heading() * [1, 1, 1, 2, 2, 2, 1]
    depth2img = (scene.K @ camera.from_opencv(scene.R).T).tolist()
    image = {"img_path": f"{id:06d}.jpg", "height": height, "width": width, "depth2img": depth2img}
    return {
        "images": {"CAM0": image},
        "lidar_points": {"num_pts_feats": 6, "lidar_path": f"{id:06d}.bin"},
        "instances": [
            {"bbox": region, "bbox_label": label, "bbox_3d": box, "bbox_label_3d": label}
            for region, box, label in zip(
                _image_boxes(scene).tolist(), objects.tolist(), scene.labels.tolist(), strict=True
            )
        ],
    }


def _image_boxes(scene: OfficialScene) -> Array:
    """[N, 4]: left, top, right and bottom in 1-based pixels, as annotated or else as projected."""
    height, width = scene.scene.depth.shape
    bounds, _ = full_boxes(scene.boxes, scene.K, scene.R, height, width)
    projected = bounds[:, [2, 0, 3, 1]] + 1.0
    corner, size = scene.regions[:, :2], scene.regions[:, 2:]
    annotated = np.hstack([corner, corner + size])
    return np.where(np.isfinite(annotated).all(axis=1, keepdims=True), annotated, projected)


def class_settings(sizes: ClassSizes) -> dict[str, Any]:
    """Under the names that MMDetection3D's configs use."""
    return {"class_names": sizes.names, "mean_sizes": sizes.means, "training_objects": sizes.counts}


def infos(records: list[dict[str, Any]], classes: Sequence[str]) -> bytes:
    """The content of `sunrgbd_infos_<split>.pkl`."""
    categories = {name: label for label, name in enumerate(classes)}
    metainfo = {"categories": categories, "dataset": "sunrgbd", "info_version": "1.1"}
    return pickle.dumps({"metainfo": metainfo, "data_list": records}, protocol=2)
