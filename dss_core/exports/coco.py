"""COCO's JSON, for the objects' 2D boxes."""

from collections.abc import Sequence
from typing import Any

from dss_core.arrays import Array
from dss_core.scene import Scene
from dss_core.targets import rois


def annotations(id: int, scene: Scene, objects: Array) -> list[dict[str, Any]]:
    """For the rows of `OBJECTS` in view: "bbox" is the tight box, and "bbox_full" the full one."""
    found = rois.find(scene, objects["box"])
    tight, full = (
        rois.corner_and_size(r[found.in_view]).tolist() for r in (found.tight, found.full)
    )
    return [
        {
            "image_id": id,
            "category_id": label,
            "bbox": box,
            "bbox_full": whole,
            "area": box[2] * box[3],
            "iscrowd": 0,
        }
        for label, box, whole in zip(
            objects["label"][found.in_view].tolist(), tight, full, strict=True
        )
    ]


def data_set(
    images: list[dict[str, Any]], found: list[dict[str, Any]], classes: Sequence[str]
) -> dict[str, Any]:
    return {
        "info": {"description": "2D boxes of annotated 3D boxes, from dss-core"},
        "licenses": [],
        "images": images,
        "annotations": [{"id": id} | annotation for id, annotation in enumerate(found, 1)],
        "categories": [{"id": id, "name": name} for id, name in enumerate(classes, 1)],
    }
