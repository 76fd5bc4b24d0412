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
from dss_core.datasets import sunrgbd_v2
from dss_core.datasets.sample import Sample
from dss_core.errors import DataError
from dss_core.exports import coco, mmdet3d, votenet
from dss_core.exports.classes import ClassSizes
from dss_core.exports.official import OfficialScene
from dss_core.exports.selection import Selected, Selection
from dss_core.formats import binary, images, mesh_list, tensor
from dss_core.images import frames
from dss_core.meshes import files
from dss_core.pipeline.config import PointExport
from dss_core.pipeline.context import Context, check_unchanged
from dss_core.pipeline.records import ExportFacts, Failure, Item, SceneInfo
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


def _export_points(
    context: Context, options: PointExport, write: Callable[[Item, OfficialScene, Array], Any]
) -> None:
    """Call `write` with each scene that has labels and its points, and note what was exported."""
    dataset = context.config.dataset
    uses_v2 = "v2_labels" in context.job.inputs
    published_only = (
        uses_v2 and "v2_2d" in context.inventory.files and options.labels == "published"
    )
    selection = Selection(options.classes_for(dataset), dataset.aliases, published_only)
    v2 = context.notes("v2_labels", "labels", sunrgbd_v2.Labels)
    lists_2d = context.notes("v2_regions", "lists", list[sunrgbd_v2.Object2D])
    failures = _v2_failures(context)
    facts = {}

    def select(info: SceneInfo) -> Selected | None:
        if uses_v2:
            if info.name not in v2 or (published_only and info.name not in lists_2d):
                return None
            return selection.of_v2(context.load(info), v2[info.name], lists_2d.get(info.name, []))
        return selection.of_sample(_sample(context, info)) if info.labelled else None

    def export(item: Item, info: SceneInfo) -> Any:
        if item.name in failures or (selected := select(info)) is None:
            return None
        scene = selected.scene
        facts[item.name] = ExportFacts(
            scene.labels.tolist(), scene.sizes().tolist(), selected.unpublished, selected.left_out
        )
        rng = seeds.generator(context.config.seed, "points", item.name)
        return write(item, scene, scene.points(options.points, rng))

    _each(context, export)
    context.note("facts", dict(sorted(facts.items())))  # threads finish in any order
    context.note("failures", failures)


def _v2_failures(context: Context) -> dict[str, Failure]:
    """The job's scenes that have a malformed entry in a v2 file."""
    scenes = context.scenes()
    return {
        name: Failure(name, file, cause)
        for stage, file in (("v2_regions", sunrgbd_v2.FILE_2D), ("v2_labels", sunrgbd_v2.FILE_3D))
        for name, cause in context.notes(stage, "faults", str).items()
        if name in scenes
    }


def _sample(context: Context, info: SceneInfo) -> Sample:
    return Sample(
        context.load(info),
        info.box_array,
        info.names,
        np.array(info.headings),
        turn=info.turn,
        left_out=info.left_out,
    )


def _training_sizes(context: Context, stage: str, options: PointExport) -> ClassSizes:
    facts = context.notes(stage, "facts", ExportFacts)
    training = [facts[item.name] for item in context.items if item.training and item.name in facts]
    labels = np.array([label for scene in training for label in scene.labels])
    sizes = np.reshape([size for scene in training for size in scene.sizes], (-1, 3))
    return ClassSizes.of(options.classes_for(context.config.dataset), labels, sizes)


def _write_class_settings(context: Context, export: str, settings: dict[str, Any]) -> None:
    with binary.replacing(context.folder / f"exports/{export}_classes.json") as file:
        file.write(msgspec.json.format(msgspec.json.encode(settings)) + b"\n")


def write_votenet(context: Context) -> None:
    options = context.config.export.votenet
    assert options is not None
    version = "v2" if "v2_labels" in context.job.inputs else "v1"

    def write(item: Item, scene: OfficialScene, points: Array) -> None:
        name = f"sunrgbd_pc_bbox_votes_50k_{version}_{_THEIR_SPLITS[item.split]}"
        votenet.write(context.folder / "exports" / name, item.id, scene, points)

    _export_points(context, options, write)


def write_votenet_classes(context: Context) -> None:
    options = context.config.export.votenet
    assert options is not None
    sizes = _training_sizes(context, "votenet", options)
    _write_class_settings(context, "votenet", votenet.class_settings(sizes))


def write_mmdet3d(context: Context) -> None:
    options = context.config.export.mmdet3d
    assert options is not None
    folder = context.folder / "exports"

    def write(item: Item, scene: OfficialScene, points: Array) -> dict[str, Any]:
        with binary.replacing(folder / f"points/{item.id:06d}.bin") as file:
            file.write(points.data)
        image = folder / f"sunrgbd_trainval/image/{item.id:06d}.jpg"
        _write_jpeg(context, item, scene.scene, image)
        return mmdet3d.record(item.id, scene)

    _export_points(context, options, write)


def write_mmdet3d_infos(context: Context) -> None:
    options = context.config.export.mmdet3d
    assert options is not None
    sizes = _training_sizes(context, "mmdet3d", options)
    _write_class_settings(context, "mmdet3d", mmdet3d.class_settings(sizes))
    for split, records in _by_split(context, "mmdet3d", _THEIR_SPLITS).items():
        with binary.replacing(context.folder / f"exports/sunrgbd_infos_{split}.pkl") as file:
            file.write(mmdet3d.infos(records, sizes.names))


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
