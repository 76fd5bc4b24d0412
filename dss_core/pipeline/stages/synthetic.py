"""Synthetic views of meshes: depth images, volumes and labels."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dss_core import boxes, meshes, seeds, tsdf
from dss_core.arrays import Array
from dss_core.errors import DataError
from dss_core.formats import columns, images
from dss_core.meshes.catalogue import MeshSource
from dss_core.meshes.views import measure_heights
from dss_core.pipeline.context import Context
from dss_core.pipeline.records import Item
from dss_core.pipeline.stages.volumes import write_volumes
from dss_core.scene import to_millimetres
from dss_core.targets.tables import VIEWS


def mesh_source(item: Item) -> MeshSource:
    return MeshSource(item.name, item.details["category"], item.split, item.files.get("mesh"))


def class_heights(context: Context) -> dict[str, tuple[float, float]]:
    options = context.config.meshes
    if options.heights_from == "config":
        return options.heights
    objects = context.training_objects()
    return options.heights | measure_heights(
        objects["box"], objects["label"], context.config.dataset.classes
    )


def render(context: Context) -> None:
    config, options, volume = context.config, context.config.meshes, context.config.tsdf

    heights = class_heights(context)

    def volumes(item: Item, folder: Path, rows: Array) -> Iterator[Array]:
        mesh = mesh_source(item).load(config.seed, options.up, options.front)
        renderer, label = meshes.Renderer(mesh), item.details["label"]
        height = heights[config.dataset.classes[label - 1]]
        for number in range(len(rows)):
            rng = seeds.generator(config.seed, "view", item.name, number)
            view = meshes.draw_view(renderer, height, rng, options.view)
            images.write(folder / f"{number}.png", to_millimetres(view.scene.depth))
            rows[number] = view.row(label)
            padded = boxes.pad(view.box[None], volume.grid, volume.padding)
            settings = (volume.synthetic_encoding, volume.method, volume.scale, volume.dtype)
            yield tsdf.encode(view.scene, padded, volume.grid, *settings, threads=1)

    def render_one(item: Item) -> bytes:
        folder = context.folder / "synthetic/views" / item.name
        rows = np.zeros(options.views_per_mesh, VIEWS)
        shape = (len(rows), volume.grid, volume.synthetic_encoding)
        try:
            write_volumes(folder / "volumes.zarr", *shape, volume, volumes(item, folder, rows))
        except ValueError as error:
            shutil.rmtree(folder)
            cause = error.cause if isinstance(error, DataError) else str(error)
            raise DataError(item.name, cause) from error
        return rows.tobytes()

    context.each_raw(render_one, lambda item: Path(item.name).parent)


def write_lists(context: Context) -> None:
    rendered, splits = context.notes("synthetic", "results", bytes), defaultdict(list)
    for item in context.items:
        if item.name in rendered:
            splits[item.split].append(np.frombuffer(rendered[item.name], VIEWS))
    for split, rows in splits.items():
        columns.write(
            context.folder / f"synthetic/labels_{split}", VIEWS, list(map(len, rows)), rows
        )
