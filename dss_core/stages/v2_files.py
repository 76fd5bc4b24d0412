"""SUN RGB-D's v2 files, each read once for all scenes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from dss_core.datasets.base import Inventory, Item
from dss_core.datasets.sunrgbd import v2
from dss_core.errors import DataError, Refusal
from dss_core.stages.base import Stage
from dss_core.stages.work import StageScene

if TYPE_CHECKING:
    from dss_core.config import Config


class V2Labels(Stage):
    """The cameras and 3D boxes, by scene. The result is None if the file is absent."""

    over = v2.FILE_3D

    def find(self, config: "Config") -> Inventory:
        path = v2.find(getattr(config.dataset, "root", ""), self.over)
        return Inventory([Item(self.over, "", files={"file": path} if path else {})])

    def view(self, item: Item, config: "Config") -> Item:
        return item

    def read(self, path: Path) -> v2.Entries[Any]:
        return v2.read_3d(path)

    def run(self, scene: StageScene, params: None, folder: Path) -> v2.Entries[Any] | None:
        try:
            return self.read(Path(scene.item.files["file"])) if scene.item.files else None
        except DataError as error:  # skipping it would leave every scene without its labels
            raise Refusal(str(error)) from error


class V2Regions(V2Labels):
    """The annotated 2D boxes, by scene."""

    over = v2.FILE_2D

    def read(self, path: Path) -> v2.Entries[Any]:
        return v2.read_2d(path)
