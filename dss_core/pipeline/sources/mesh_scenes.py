"""Scenes of several meshes."""

from contextlib import suppress
from pathlib import Path

from dss_core import folders
from dss_core.datasets import mesh_scenes
from dss_core.datasets.sample import Sample, split_of_path
from dss_core.errors import DataError
from dss_core.pipeline.config import MeshScenes
from dss_core.pipeline.records import Inventory, Item
from dss_core.pipeline.sources.base import Source


class MeshScenesSource(Source[MeshScenes]):
    def find(self) -> Inventory:
        root, items = Path(self.options.root), []
        names = [name for name in folders.files_below(root) if name.endswith(".json")]
        for id, name in enumerate(names, 1):
            files = {"scene": str(root / name)}
            with suppress(DataError):  # reported with its scene
                placed = mesh_scenes.describe(root / name).objects
                files |= {f"mesh {p.mesh}": str((root / name).parent / p.mesh) for p in placed}
            split = split_of_path(name) or "all"
            items.append(Item(name.removesuffix(".json"), split, id, files))
        if not items:
            raise DataError(root, "no scene descriptions (*.json) here")
        return Inventory(items)

    def read(self, item: Item) -> Sample:
        return mesh_scenes.read_scene(item.files["scene"])


SOURCE = MeshScenesSource
