"""The original's lists, with the `.bin` or `.tensor` scenes that they name."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from dss_core import boxes, folders
from dss_core.arrays import Array
from dss_core.datasets import listed
from dss_core.datasets.sample import Sample
from dss_core.errors import DataError, reading
from dss_core.formats import lists
from dss_core.formats.lists import BoxListOptions, SceneRecord
from dss_core.pipeline.config import ListFile, Original
from dss_core.pipeline.records import Inventory, Item
from dss_core.pipeline.sources.base import Source


def _records(source: ListFile) -> Iterable[tuple[SceneRecord, Array | None]]:
    assert source.file is not None
    if not source.objects:
        return ((record, None) for record in lists.read_scene_list(source.file))
    options = BoxListOptions(source.regression, source.regression2d, source.orientation)
    return lists.read_box_list(source.file, options)


class OriginalSource(Source[Original]):
    def find(self) -> Inventory:
        options, items, number = self.options, [], 0
        for split, source in (
            ("test", options.test),
            ("train", options.train),
            ("val", options.val),
        ):
            for record, rows in _records(source) if source.file else ():
                number += 1
                with reading(str(source.file)):
                    path = listed.scene_path(options.root, listed.check_name(record.name))
                    details = {"R": record.R.tolist(), "K": record.K.tolist()}
                    details["size"] = [record.height, record.width]
                    if rows is not None:
                        rows = rows[rows["label"] > 0]
                        if rows["label"].max(initial=0) > len(options.classes):
                            raise ValueError(f"{record.name} has a class beyond dataset.classes")
                        details["boxes"] = boxes.check_boxes(rows["box"]).tolist()
                        details["names"] = [options.classes[label - 1] for label in rows["label"]]
                if folders.exists(path):
                    items.append(Item(record.name, split, number, {"scene": str(path)}, details))
        if not items:
            raise DataError(options.root, f"none of the {number} scenes in the lists is here")
        return Inventory(items, number - len(items))

    def read(self, item: Item) -> Sample:
        details = item.details
        record = SceneRecord(
            item.name, np.array(details["R"]), np.array(details["K"]), *details["size"]
        )
        scene = listed.read_scene(Path(item.files["scene"]), record)
        objects = np.array(details.get("boxes", ()), np.float32).reshape(-1, 15)
        names, headings = tuple(details.get("names", ())), np.full(len(objects), np.nan)
        return Sample(scene, objects, names, headings, labelled="boxes" in details)


SOURCE = OriginalSource
