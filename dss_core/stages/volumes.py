"""Stored TSDF volumes of scenes, objects and proposals."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dss_core import boxes
from dss_core.arrays import Array
from dss_core.datasets.sample import Classes
from dss_core.stages.base import Stage
from dss_core.stages.work import StageScene
from dss_core.tsdf import Encoder
from dss_core.tsdf.options import has_color

if TYPE_CHECKING:
    from dss_core.config import Config

_USUAL_OBJECTS = 5  # per scene


class SceneParams(NamedTuple):
    encoder: Encoder
    centre: tuple[float, ...]
    half: tuple[float, ...]


class BoxParams(NamedTuple):
    encoder: Encoder
    padding: float
    classes: Classes | None = None


def stored_size(encoder: Encoder, share: float = 0.35) -> float:
    """About the bytes of one volume, which compresses to that `share`."""
    return share * math.prod(encoder.shape) * np.dtype(encoder.dtype).itemsize


def _store(scene: StageScene, encoder: Encoder, covered: Array, folder: Path) -> None:
    from dss_core.tsdf import storing

    path = folder / f"{scene.name}.zarr"
    loaded = scene.load(color=has_color(encoder.encoding), index=encoder.method == "dss2016")
    storing.encode_and_write(path, encoder, loaded, covered, scene.device)


class SceneVolumes(Stage):
    """One TSDF volume per scene, at volumes/scenes/<name>.zarr."""

    def params(self, config: "Config") -> SceneParams:
        volumes = config.volumes
        return SceneParams(volumes.scene, volumes.scene_centre, volumes.scene_half)

    def size(self, config: "Config", pixels: float) -> float:
        return stored_size(config.volumes.scene, 0.045)

    def voxels(self, config: "Config") -> float:
        return math.prod(config.volumes.scene.grid)

    def run(self, scene: StageScene, params: SceneParams, folder: Path) -> None:
        box = boxes.upright(params.centre, params.half)
        _store(scene, params.encoder, box, folder / "volumes/scenes")


class ObjectVolumes(Stage):
    """A volume per annotated object of a listed class, at volumes/objects/<name>.zarr."""

    def params(self, config: "Config") -> BoxParams:
        return BoxParams(config.volumes.box, config.volumes.padding, config.dataset.class_list)

    def size(self, config: "Config", pixels: float) -> float:
        return _USUAL_OBJECTS * stored_size(config.volumes.box)

    def voxels(self, config: "Config") -> float:
        return _USUAL_OBJECTS * math.prod(config.volumes.box.grid)

    def run(self, scene: StageScene, params: BoxParams, folder: Path) -> None:
        assert params.classes
        objects = scene.objects(params.classes)["box"]
        padded = boxes.pad(objects, params.encoder.grid, params.padding)
        _store(scene, params.encoder, padded, folder / "volumes/objects")


class ProposalVolumes(Stage):
    """A volume per row of the box lists, at volumes/proposals/<name>.zarr."""

    def params(self, config: "Config") -> BoxParams:
        return BoxParams(config.volumes.box, config.volumes.padding)

    def size(self, config: "Config", pixels: float) -> float:
        return config.proposals.limit * stored_size(config.volumes.box)

    def voxels(self, config: "Config") -> float:
        return config.proposals.limit * math.prod(config.volumes.box.grid)

    def run(self, scene: StageScene, params: BoxParams, folder: Path) -> None:
        padded = boxes.pad(scene.array("boxes")["box"], params.encoder.grid, params.padding)
        _store(scene, params.encoder, padded, folder / "volumes/proposals")
