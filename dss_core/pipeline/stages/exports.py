"""Other tools' formats. Unlabelled scenes are left out of those that hold labels."""

import shutil
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from dss_core import seeds
from dss_core.arrays import Array
from dss_core.datasets.sample import class_labels
from dss_core.datasets.sunrgbd_v2 import Labels
from dss_core.errors import DataError
from dss_core.exports import coco, mmdet3d, votenet
from dss_core.exports.official import OfficialScene
from dss_core.formats import binary, images, mesh_list, tensor
from dss_core.images import frames
from dss_core.meshes import files
from dss_core.pipeline.config import PointExport
from dss_core.pipeline.context import Context, check_unchanged
from dss_core.pipeline.records import Item, SceneInfo
from dss_core.pipeline.sources import source_of
from dss_core.pipeline.stages.synthetic import class_heights, mesh_source
from dss_core.scene import Scene

# Those tools evaluate on what they call val, which is the official test split.
_THEIR_SPLITS = {"train": "train", "all": "train", "test": "val", "val": "holdout"}


def _each(context: Context, function: Callable[[Item, SceneInfo], Any]) -> None:
    items = {item.name: item for item in context.items}
    results = context.each_scene(lambda info: function(items[info.name], info))
    context.note(
        "records", {name: result for name, result in results.items() if result is not None}
    )


def _by_split(
    context: Context, stage: str, names: dict[str, str] | None = None
) -> dict[str, list[Any]]:
    records, splits = context.notes(stage, "records", dict), defaultdict(list)
    for item in context.items:
        if item.name in records:
            splits[names[item.split] if names else item.split].append(records[item.name])
    return splits


def _write_jpeg(context: Context, item: Item, scene: Scene, path: Path) -> None:
    raw = source_of(context.config, context).color_file(item)
    if raw is None or raw.suffix.lower() not in (".jpg", ".jpeg") or images.is_turned(raw):
        return images.write(path, np.asarray(scene.rgb))
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(raw, path)
    check_unchanged(item)


def _labels(context: Context, options: PointExport, names: Any) -> Array:
    return class_labels(names, options.classes, context.config.dataset.aliases)


def _official(context: Context, options: PointExport, info: SceneInfo) -> OfficialScene:
    labels = _labels(context, options, info.names)
    return OfficialScene.of(
        context.load(info), info.turn, info.box_array, np.array(info.headings), labels
    )


def _points(context: Context, options: PointExport, item: Item, scene: OfficialScene) -> Array:
    return scene.points(options.points, seeds.generator(context.config.seed, "points", item.name))


def write_votenet(context: Context) -> None:
    options, version = (
        context.config.export.votenet,
        getattr(context.config.dataset, "labels", "v1"),
    )
    assert options is not None

    def write(item: Item, info: SceneInfo) -> None:
        if info.labelled:
            name = f"sunrgbd_pc_bbox_votes_50k_{version}_{_THEIR_SPLITS[item.split]}"
            scene = _official(context, options, info)
            votenet.write(
                context.folder / "exports" / name,
                item.id,
                scene,
                _points(context, options, item, scene),
            )

    _each(context, write)


def write_mmdet3d(context: Context) -> None:
    options, folder = context.config.export.mmdet3d, context.folder / "exports"
    assert options is not None
    v2 = context.notes("v2_labels", "labels", Labels)

    def write(item: Item, info: SceneInfo) -> dict[str, Any] | None:
        regions = []
        if not (item.name in v2 if v2 else info.labelled):
            return None
        if entry := v2.get(item.name):
            stored, labels = context.load(info), _labels(context, options, entry.names)
            whole = Scene(stored.depth, entry.K, entry.R, stored.rgb)
            scene = OfficialScene.of(
                whole, 0, np.reshape(entry.boxes, (-1, 15)), np.array(entry.headings), labels
            )
            regions = [region for region, label in zip(entry.regions, labels, strict=True) if label]
        else:
            scene = _official(context, options, info)
        with binary.replacing(folder / f"points/{item.id:06d}.bin") as file:
            file.write(_points(context, options, item, scene).data)
        _write_jpeg(
            context, item, scene.scene, folder / f"sunrgbd_trainval/image/{item.id:06d}.jpg"
        )
        return mmdet3d.record(item.id, scene, regions)

    _each(context, write)


def write_mmdet3d_infos(context: Context) -> None:
    assert context.config.export.mmdet3d is not None
    for split, records in _by_split(context, "mmdet3d", _THEIR_SPLITS).items():
        with binary.replacing(context.folder / f"exports/sunrgbd_infos_{split}.pkl") as file:
            file.write(mmdet3d.infos(records, context.config.export.mmdet3d.classes))


def write_coco_images(context: Context) -> None:
    def write(item: Item, info: SceneInfo) -> dict[str, Any] | None:
        if not info.labelled:
            return None
        scene, file = context.load(info), f"{item.id:06d}.jpg"
        _write_jpeg(context, item, scene, context.folder / "exports/coco/images" / file)
        image = {"id": item.id, "file_name": file, "height": info.height, "width": info.width}
        return {
            "image": image | {"scene": item.name},
            "found": coco.annotations(item.id, scene, context.objects(info)),
        }

    _each(context, write)


def write_coco(context: Context) -> None:
    for split, records in _by_split(context, "coco").items():
        found = [annotation for record in records for annotation in record["found"]]
        data = coco.data_set(
            [record["image"] for record in records], found, context.config.dataset.classes
        )
        with binary.replacing(context.folder / f"exports/coco/{split}.json") as file:
            file.write(msgspec.json.encode(data))


def write_marvin_images(context: Context) -> None:
    def write(item: Item, info: SceneInfo) -> None:
        hha = images.read_rgb(context.input("hha") / f"hha/{item.name}.png")
        prepared = np.empty((3, *frames.SIZE), np.float32)
        for kind, rgb in (("image", context.load(info).rgb), ("hha", hha)):
            frames.prepare(np.asarray(rgb), prepared)
            path = context.folder / f"exports/marvin/{kind}/{item.name}.tensor"
            tensor.write(path, [(kind, prepared.astype(np.float16))])

    _each(context, write)


def write_marvin_meshes(context: Context) -> None:
    """The original reads only OFF files with z up, so every mesh is written as one."""
    options = context.config.meshes

    def write(item: Item) -> str:
        name = f"meshes/{item.name.removesuffix('.off')}.off"
        try:
            mesh = mesh_source(item).load(context.config.seed, options.up, options.front)
        except DataError as error:
            raise DataError(item.name, error.cause) from error
        files.write_off(context.folder / "exports/marvin" / name, mesh)
        return name

    context.each_raw(write, lambda item: Path(item.name).parent)


def write_marvin_mesh_lists(context: Context) -> None:
    folder, written = (
        context.folder / "exports/marvin",
        context.notes("marvin_meshes", "results", str),
    )
    heights, splits = class_heights(context), defaultdict(list)
    names = ("background", *context.config.dataset.classes)
    mesh_list.write_heights(
        folder / "heights.txt", {name: heights.get(name, (1.0, 0.0)) for name in names}
    )
    for item in context.items:
        if item.name in written:
            splits[item.split].append((written[item.name], item.details["label"]))
    for split, entries in splits.items():
        mesh_list.write(folder / f"meshes_{split}.list", "heights.txt", entries)
