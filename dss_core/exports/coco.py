"""COCO's JSON, for the objects' 2D boxes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from dss_core.arrays import Array
from dss_core.datasets.base import Reader
from dss_core.datasets.sample import Classes
from dss_core.exports.base import label_version, stored, write_jpeg
from dss_core.scene import Scene
from dss_core.stages import listing
from dss_core.stages.base import RawStage
from dss_core.stages.work import StageScene, Work, link

if TYPE_CHECKING:
    from dss_core.config import Config
    from dss_core.runs import Manifest

Annotations = list[dict[str, Any]]


class Params(NamedTuple):
    classes: Classes
    reader: Reader


class Coco(RawStage):
    """exports/coco/<split>.json, and the labelled scenes' images."""

    def params(self, config: "Config") -> Params:
        return Params(config.dataset.class_list, config.dataset.reader())

    def size(self, config: "Config", pixels: float) -> float:
        return 0.2 * pixels

    def run(self, scene: StageScene, params: Params, folder: Path) -> Annotations | None:
        if not scene.info.labelled:
            return None
        loaded = scene.load()
        write_jpeg(scene, loaded, params.reader, stored(folder, scene) / "image.jpg")
        return _annotations(loaded, scene.objects(params.classes))

    def gather(self, scenes: list[StageScene], params: Params, folder: Path) -> None:
        folder = folder / "exports/coco"
        names = params.classes.names
        for split, own in listing.by_split([s for s in scenes if s.info.labelled]).items():
            images = []
            annotations: Annotations = []
            for scene in own:
                id = scene.item.id
                file = f"{id:06d}.jpg"
                link(stored(scene.folder(), scene) / "image.jpg", folder / "images" / file)
                size = {"height": scene.info.height, "width": scene.info.width}
                images.append({"id": id, "file_name": file} | size | {"scene": scene.name})
                for found in scene.result():
                    annotations.append({"id": len(annotations) + 1, "image_id": id} | found)
            data_set = {
                "info": {"description": "2D boxes of annotated 3D boxes, from dss-core"},
                "licenses": [],
                "images": images,
                "annotations": annotations,
                "categories": [{"id": id, "name": name} for id, name in enumerate(names, 1)],
            }
            (folder / f"{split}.json").write_bytes(msgspec.json.encode(data_set))

    def describe(self, config: "Config", work: Work, manifest: "Manifest") -> None:
        if version := label_version(config):
            manifest.export_labels["coco"] = version


def _annotations(scene: Scene, objects: Array) -> Annotations:
    """For the rows of `OBJECTS` in view: "bbox" is the tight box, and "bbox_full" the full one."""
    from dss_core.targets import rois

    found = rois.find(scene, objects["box"])
    labels = objects["label"][found.in_view].tolist()
    tight = rois.corner_and_size(found.tight[found.in_view]).tolist()
    full = rois.corner_and_size(found.full[found.in_view]).tolist()
    return [
        {
            "category_id": label,
            "bbox": box,
            "bbox_full": whole,
            "area": box[2] * box[3],
            "iscrowd": 0,
        }
        for label, box, whole in zip(labels, tight, full, strict=True)
    ]
