"""Synthetic views of meshes: depth images, volumes and labels."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dss_core import boxes, meshes, seeds
from dss_core.arrays import Array
from dss_core.datasets.base import Item
from dss_core.errors import MissingLibrary, Refusal, reading
from dss_core.formats import columns, images
from dss_core.meshes import View, ViewOptions, open3d_library, render
from dss_core.scene import to_millimetres
from dss_core.stages import listing
from dss_core.stages.meshes import Heights, Loading, MeshStage, height_advice, with_measured_heights
from dss_core.stages.volumes import stored_size
from dss_core.stages.work import StageScene, Work
from dss_core.targets.tables import VIEWS
from dss_core.tsdf import Encoder

if TYPE_CHECKING:
    from dss_core.config import Config

_DEPTH_IMAGE_BYTES = 20_000


class Params(NamedTuple):
    loading: Loading
    classes: tuple[str, ...]
    heights: Heights
    views_per_mesh: int
    view: ViewOptions
    encoder: Encoder
    padding: float


class Synthetic(MeshStage):
    """Views of each mesh in synthetic/views/<mesh>/, and each split's labels as columns."""

    def params(self, config: "Config") -> Params:
        return Params(
            loading=Loading.of(config),
            classes=config.dataset.classes,
            heights=config.class_heights,
            views_per_mesh=config.meshes.views_per_mesh,
            view=config.meshes.view,
            encoder=config.volumes.view,
            padding=config.volumes.padding,
        )

    def check(self, config: "Config", items: list[Item]) -> None:
        try:
            open3d_library.check()
        except MissingLibrary as error:
            if "demo_rooms" in config.dataset.needs():  # which are rendered too
                raise
            others = ",".join(name for name in config.stages if name != "synthetic")
            advice = f"Or leave out the synthetic views: add 'stages=[{others}]'"
            raise MissingLibrary(f"{error}\n  {advice}") from None

    def size(self, config: "Config", pixels: float) -> float:
        per_view = stored_size(config.volumes.view) + _DEPTH_IMAGE_BYTES
        return config.meshes.views_per_mesh * per_view

    def run_shard(self, work: Work) -> None:
        render.leave_out_open3d_extras()
        work.each(self.run)

    def run(self, scene: StageScene, params: Params, folder: Path) -> bytes:
        """Returns the mesh's rows of `VIEWS`."""
        from dss_core.tsdf import storing

        folder = folder / "synthetic/views" / scene.name
        rows = np.zeros(params.views_per_mesh, VIEWS)

        def volumes() -> Iterator[Array]:
            for number, view in enumerate(_views(scene, params)):
                images.write(folder / f"{number}.png", to_millimetres(view.scene.depth))
                rows[number] = view.row(scene.item.details["label"])
                padded = boxes.pad(view.box[None], params.encoder.grid, params.padding)
                yield params.encoder(view.scene, padded)

        storing.write(folder / "volumes.zarr", params.encoder, len(rows), volumes())
        return rows.tobytes()

    def gather(self, scenes: list[StageScene], params: Params, folder: Path) -> None:
        for split, own in listing.by_split(scenes).items():
            rows = [np.frombuffer(mesh.result(kind=bytes), VIEWS) for mesh in own]
            counts = [len(views) for views in rows]
            columns.write(folder / f"synthetic/labels_{split}", VIEWS, counts, rows)


def _views(mesh: StageScene, params: Params) -> Iterator[View]:
    name = params.classes[mesh.item.details["label"] - 1]
    height = with_measured_heights(params.heights, mesh.work).get(name)
    if height is None:
        raise Refusal(f"too few training objects are a {name} to measure; {height_advice(name)}")
    with reading(mesh.name):  # a mesh may be too flat or too thin to be seen
        renderer = meshes.Renderer(params.loading.load(mesh.item))
        for number in range(params.views_per_mesh):
            rng = seeds.generator(params.loading.seed, "view", mesh.name, number)
            yield meshes.draw_view(renderer, height, rng, params.view)
