"""What the stages that work through meshes share, and the heights that meshes are scaled to."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dss_core.datasets.base import Inventory, Item
from dss_core.datasets.sample import Classes
from dss_core.errors import Refusal
from dss_core.meshes import catalogue
from dss_core.meshes.catalogue import MeshSource
from dss_core.meshes.mesh import Mesh
from dss_core.meshes.options import Axis
from dss_core.meshes.views import measure_heights
from dss_core.stages import listing
from dss_core.stages.base import Stage
from dss_core.stages.work import StageScene, Work

if TYPE_CHECKING:
    from dss_core.config import Config

_WANTED_SHARDS = 16
_FEWEST_VIEWS = 200  # of a shard
_MOST_MESHES = 200

Heights = dict[str, tuple[float, float]]  # by class: mean and deviation in metres


class Loading(NamedTuple):
    """The options that decide a mesh's shape."""

    seed: int  # of procedural furniture
    up: Axis
    front: Axis

    @classmethod
    def of(cls, config: "Config") -> "Loading":
        return cls(config.seed, config.meshes.up, config.meshes.front)

    def load(self, item: Item) -> Mesh:
        path = str(item.files["mesh"]) if item.files else None
        source = MeshSource(item.name, item.details["category"], item.split, path)
        return source.load(self.seed, self.up, self.front)


class MeshStage(Stage):
    """A stage over the meshes of listed classes. An item's details hold its label."""

    over = "meshes"

    def find(self, config: "Config") -> Inventory:
        options = config.meshes
        if options.root:
            found = catalogue.in_folder(options.root)
        else:
            counts = {"train": options.procedural.train, "test": options.procedural.test}
            found = catalogue.procedural(counts)
        labels = config.dataset.class_list.labels_of([mesh.category for mesh in found])
        heights = config.class_heights
        items = []
        unlisted = []
        for mesh, label in zip(found, labels.tolist(), strict=True):
            if not label:
                unlisted.append(mesh.name)
                continue
            name = config.dataset.classes[label - 1]
            if name not in heights and options.heights_from == "config":
                raise Refusal(
                    f"meshes.heights has no {name}; {height_advice(name)}, "
                    "or measure it with meshes.heights_from=train"
                )
            files = {"mesh": mesh.path} if mesh.path else {}
            details = {"label": label, "category": mesh.category}
            items.append(Item(mesh.name, mesh.split, files=files, details=details))
        if options.root and not items:
            raise Refusal(f"meshes.root={options.root}: no folder in it is named after a class")
        per_shard = _meshes_per_shard(len(items), options.views_per_mesh)
        return Inventory(items, unlisted=unlisted if options.root else [], per_shard=per_shard)

    def view(self, item: Item, config: "Config") -> Item:
        return item.showing("files", "details")


def _meshes_per_shard(meshes: int, views_per_mesh: int) -> int:
    """Open3D holds the GIL while it casts rays, so only more jobs can keep more cores busy. Each
    must have enough views to pay for importing it."""
    fewest = math.ceil(_FEWEST_VIEWS / views_per_mesh)
    return min(max(meshes // _WANTED_SHARDS, fewest), _MOST_MESHES)


def height_advice(name: str) -> str:
    # Hydra takes no space in an option's name, but does in a dictionary's key after a backslash.
    if name.isidentifier():
        return f"add +meshes.heights.{name}=[mean,deviation]"
    key = name.replace(" ", "\\ ")
    return f"add '+meshes.heights={{{key}:[mean,deviation]}}'"


class ClassHeights(Stage):
    """Its result is the heights of the training objects, for `meshes.heights_from=train`."""

    def params(self, config: "Config") -> Classes:
        return config.dataset.class_list

    def gather(self, scenes: list[StageScene], params: Classes, folder: Path) -> Heights:
        objects = listing.training_objects(scenes, params)
        return measure_heights(objects["box"], objects["label"], params.names)


def with_measured_heights(heights: Heights, work: Work) -> Heights:
    """The heights as they are used: the measured ones, if the job has those as an input."""
    if "class_heights" not in work.inputs:
        return heights
    return heights | work.inputs["class_heights"].result(kind=Heights)
