"""SUN RGB-D."""

from functools import cached_property
from pathlib import Path
from typing import Any

from dss_core.arrays import Array
from dss_core.datasets import sunrgbd_listing, sunrgbd_v2
from dss_core.datasets.sample import Sample
from dss_core.errors import DataError
from dss_core.pipeline.config import SunRgbd
from dss_core.pipeline.records import Inventory, Item
from dss_core.pipeline.sources.base import Options, Source


class RawLayout(Source[Options]):
    """Scenes in SUN RGB-D's folders."""

    def labels(self, item: Item) -> dict[str, Any]:
        return {}

    def read(self, item: Item) -> Sample:
        from dss_core.datasets import sunrgbd

        return sunrgbd.read_scene(self.folder(item), **self.labels(item))

    def read_filled_depth(self, item: Item, shape: tuple[int, ...]) -> Array | None:
        from dss_core.datasets import sunrgbd

        return sunrgbd.read_filled_depth(self.folder(item), shape)

    def color_file(self, item: Item) -> Path | None:
        return sunrgbd_listing.scene_files(self.folder(item)).image


class SunRgbdSource(RawLayout[SunRgbd]):
    def find(self) -> Inventory:
        options, items = self.options, []
        listing = sunrgbd_listing.list_scenes(options.root, options.splits)
        top = sunrgbd_listing.scenes_folder(options.root)
        v2_files = {
            role: str(path)
            for role, file in (("v2", sunrgbd_v2.FILE_3D), ("v2_2d", sunrgbd_v2.FILE_2D))
            if (path := sunrgbd_v2.find(options.root, file))
        }
        if options.labels == "v2" and "v2" not in v2_files:
            raise DataError(options.root, f"labels=v2 needs {sunrgbd_v2.FILE_3D} here")
        for scene in listing.scenes:
            if (
                not options.sensors
                or scene.name.partition("/")[2].partition("/")[0] in options.sensors
            ):
                files = sunrgbd_listing.scene_files(sunrgbd_listing.scene_folder(top, scene.name))
                paths = {role: str(path) for role, path in files._asdict().items() if path}
                items.append(Item(scene.name, scene.split, scene.id, paths))
        return Inventory(items, listing.absent, list(listing.unlisted), v2_files)

    @cached_property
    def _v2(self) -> dict[str, sunrgbd_v2.Labels]:
        return self.context.notes("v2_labels", "labels", sunrgbd_v2.Labels)

    @cached_property
    def _v2_faults(self) -> dict[str, str]:
        return self.context.notes("v2_labels", "faults", str)

    def labels(self, item: Item) -> dict[str, Any]:
        if self.options.labels == "v1":
            return {}
        if item.name in self._v2_faults:
            raise DataError(sunrgbd_v2.FILE_3D, self._v2_faults[item.name])
        return {"v2": self._v2.get(item.name), "v1": False}

    def folder(self, item: Item) -> Path:
        return Path(item.files["intrinsics"]).parent

    def protected(self) -> list[Path]:
        root = self.options.root
        return [sunrgbd_listing.scenes_folder(root), Path(root, "SUNRGBDtoolbox")]


SOURCE = SunRgbdSource
