"""Crop databases. Shards cut and encode; one job then standardises the targets and writes LMDB."""

import threading
from collections.abc import Iterator

import cv2
import msgspec
import numpy as np

from dss_core import runs, seeds
from dss_core.arrays import Array
from dss_core.formats import binary, caffe, database, images
from dss_core.images import crops
from dss_core.images.options import CropOptions
from dss_core.pipeline.context import Context
from dss_core.pipeline.records import Item, SceneInfo
from dss_core.pipeline.store import PRIVATE, private_array
from dss_core.targets import classification, statistics, tables

_KINDS = ("color", "hha")


class _SceneCrops(msgspec.Struct):
    targets: bytes  # rows of BOX_TARGETS
    rows: list[int]  # in the scene's box list; -1 for an annotated object
    shapes: list[tuple[int, int, int]]
    images: dict[str, list[bytes]]


def _stored(bgr: Array, options: CropOptions) -> bytes:
    if options.encoding == "raw":
        return bgr.tobytes()
    quality = [cv2.IMWRITE_JPEG_QUALITY, options.quality] if options.encoding == "jpeg" else []
    return cv2.imencode(f".{options.encoding}", bgr, quality)[1].tobytes()


def cut(context: Context) -> None:
    config, options, items = (
        context.config,
        context.config.crops,
        {i.name: i for i in context.items},
    )
    # Whole numbers, so that the mean does not depend on the order of adding.
    sums, count, adding = (
        np.zeros((2, *(options.size or (1, 1)), 3), np.int64),
        np.zeros(1, np.int64),
        threading.Lock(),
    )

    def cut_one(info: SceneInfo) -> bool:
        if not info.labelled:
            return False
        scene, objects, training = (
            context.load(info),
            context.objects(info),
            items[info.name].training,
        )
        boxes = np.load(private_array(context.input("boxes"), info.name))
        rows = np.flatnonzero((boxes["source"] != tables.OBJECT) & boxes["roi"].any(axis=(1, 2)))
        rows = rows[
            crops.sample(
                boxes["label"][rows],
                options,
                training,
                seeds.generator(config.seed, "crops", info.name),
            )
        ]
        own = classification.label(scene, objects["box"], objects, config.proposals)
        own = own[own["has_2d"] & options.objects]
        targets, cuts = np.concatenate([own, boxes[rows]]), {}
        for kind, rgb in zip(
            _KINDS,
            (scene.rgb, images.read_rgb(context.input("hha") / f"hha/{info.name}.png")),
            strict=True,
        ):
            bgr = cv2.cvtColor(np.asarray(rgb), cv2.COLOR_RGB2BGR)
            cuts[kind] = [
                crops.cut(bgr, region, options)
                for region in targets["roi"][:, int(options.box == "full")]
            ]
        if training:
            with adding:
                for total, found in zip(sums, cuts.values(), strict=True):
                    for crop in found:
                        total += crop if options.size else crop.sum(axis=(0, 1), dtype=np.int64)
                count[0] += sum(1 if options.size else crop[..., 0].size for crop in cuts["color"])
        stored = {kind: [_stored(crop, options) for crop in found] for kind, found in cuts.items()}
        result = _SceneCrops(
            targets.tobytes(),
            [-1] * len(own) + rows.tolist(),
            [c.shape for c in cuts["color"]],
            stored,
        )
        with binary.replacing(context.folder / PRIVATE / "crops" / f"{info.name}.crops") as file:
            file.write(msgspec.msgpack.encode(result))
        return True

    context.note("cut", {name: True for name, done in context.each_scene(cut_one).items() if done})
    np.savez(context.folder / PRIVATE / "sums.npz", sums=sums, count=count)


def write_databases(context: Context) -> None:
    options, entries = context.config.crops, context.entries_by_name("crops", "cut")
    moments = (context.input("box_lists") / runs.STATISTICS).read_bytes()
    standardiser = statistics.Standardiser(msgspec.json.decode(moments, type=statistics.Statistics))

    def records(items: list[Item], kind: str) -> Iterator[tuple[bytes, bytes]]:
        for item in items:
            data = (entries[item.name] / PRIVATE / "crops" / f"{item.name}.crops").read_bytes()
            found = msgspec.msgpack.decode(data, type=_SceneCrops)
            for i, target in enumerate(
                standardiser.apply(np.frombuffer(found.targets, tables.BOX_TARGETS))
            ):
                image: caffe.Image = found.images[kind][i]
                if options.encoding == "raw":
                    image = np.frombuffer(image, np.uint8).reshape(found.shapes[i])
                key = b"%08d_%07d" % (item.id, i)
                if options.record == "datum":
                    yield key, caffe.write_datum(image, int(target["label"]))
                    continue
                arrays = [  # the label, and then CROP_OUTPUTS
                    np.array([target["label"]], np.int32),
                    target["regression"],
                    target["regression2d"][int(options.box == "full")],
                    np.array([target["label"] > 0, target["has_2d"]], np.float32),
                    np.array([target["orientation"]], np.int32),
                    np.array([item.id, found.rows[i]], np.int32),
                ]
                yield key, caffe.write_tensor_protos(image, arrays)

    folder, items = (
        context.folder / "crops",
        [item for item in context.items if item.name in entries],
    )
    for split in sorted({item.split for item in items}):
        for kind in _KINDS:
            database.write(
                folder / f"{split}_{kind}", records([i for i in items if i.split == split], kind)
            )
    sums = count = 0
    for entry in context.inputs("crops"):
        with np.load(entry / PRIVATE / "sums.npz") as part:
            sums, count = sums + part["sums"], count + int(part["count"][0])
    for kind, total in zip(_KINDS, np.asarray(sums), strict=True) if count else ():
        caffe.write_mean(folder / f"mean_{kind}.binaryproto", total.transpose(2, 0, 1) / count)
