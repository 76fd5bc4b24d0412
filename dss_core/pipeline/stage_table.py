"""The stages: what each reads, which options decide its output, and how much it writes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from msgspec.structs import asdict, replace

from dss_core.pipeline.config import Config, Demo, PointExport, SunRgbd
from dss_core.pipeline.records import Inventory
from dss_core.tsdf.options import channels, encoding_number

PUBLISH = "publish"
MB = 10**6

Settings = Callable[[Inventory], object]


@dataclass(frozen=True)
class Stage:
    """An entry's key is made of its stage's name, version and settings, and its inputs' keys."""

    name: str
    function: str  # module in dss_core.pipeline.stages, and function
    settings: Settings  # all else that the output depends on
    needs: tuple[str, ...] = ()
    over: Literal["scenes", "meshes"] = "scenes"
    sharded: bool = True  # or one job for the whole data set
    follows: bool = False  # runs whenever all that it needs does
    gpu: bool = False
    item_bytes: float = 0  # about what it stores per scene or mesh,
    pixel_bytes: float = 0  # and beyond that per pixel
    version: int = 2  # raise it when the same inputs would give other bytes


def _contents(*settings: object) -> Settings:
    return lambda part: ([(i.name, i.checksums, i.details) for i in part.items], settings)


def _places(*settings: object) -> Settings:
    return lambda part: ([(i.name, i.split, i.id) for i in part.items], settings)


def _file(role: str) -> Settings:
    return lambda part: part.checksums.get(role)


def _only(*settings: object) -> Settings:
    return lambda _: settings


def _summary(name: str, function: str, settings: Settings, *needs: str, **others: Any) -> Stage:
    return Stage(name, function, settings, needs, sharded=False, follows=True, **others)


def _when(condition: object, *names: str) -> tuple[str, ...]:
    return names if condition else ()


def all_stages(config: Config, has_v2: bool = False) -> list[Stage]:
    """Every stage that `config` could run, each after those that it needs."""
    return [
        *_scene_stages(config),
        *_target_stages(config),
        *_volume_stages(config),
        *_synthetic_stages(config),
        *_crop_stages(config),
        *_export_stages(config, has_v2),
    ]


def _raw(config: Config) -> tuple[str, ...]:
    """What a stage needs in order to read raw scenes."""
    return _when(isinstance(config.dataset, Demo), "demo_rooms")


def _has_v2_objects(config: Config) -> bool:
    return isinstance(config.dataset, SunRgbd) and config.dataset.labels == "v2"


def _classes(config: Config) -> object:
    return config.dataset.classes, config.dataset.aliases


def _scene_stages(config: Config) -> list[Stage]:
    dataset, stages = config.dataset, []
    if isinstance(dataset, Demo):
        rooms = _contents(dataset.seed, dataset.image_size)
        stages += [
            Stage("demo_rooms", "demo.write_rooms", rooms, pixel_bytes=1.9),
            _summary("demo_splits", "demo.write_splits", _places(), "demo_rooms"),
        ]
    v2 = _when(_has_v2_objects(config), "v2_labels")
    conversion = _contents(dataset.trim_index)
    return [
        *stages,
        Stage("v2_labels", "scenes.read_v2_labels", _file("v2"), sharded=False),
        Stage("v2_regions", "scenes.read_v2_regions", _file("v2_2d"), sharded=False),
        Stage("scenes", "scenes.convert", conversion, (*_raw(config), *v2), pixel_bytes=10),
        _summary("scene_lists", "lists.write_scene_lists", _places(_classes(config)), "scenes"),
        Stage("hha", "hha.encode", _only(), (*_raw(config), "scenes"), pixel_bytes=1.2),
    ]


def _target_stages(config: Config) -> list[Stage]:
    anchors, proposals = config.anchors, replace(config.proposals, folder=None)
    fitted = _when(anchors.clusters, "anchor_sizes")
    from_anchors = _when(proposals.source != "files", "anchors", *fitted)
    seed = config.seed if proposals.jittered_copies else None

    def of_boxes(part: Inventory) -> object:
        scenes = [(item.training, item.proposals.get("checksum")) for item in part.items]
        return proposals, seed, _classes(config), scenes

    anchor_count = len(anchors.half_sizes) * math.prod(anchors.shape)
    fitting, matching = _only(anchors, config.seed), _only(anchors, _classes(config))
    return [
        Stage("anchor_sizes", "anchors.fit_sizes", fitting, ("scene_lists",), sharded=False),
        # About a twelfth of the anchors are kept, at 32 bytes each.
        Stage(
            "anchors", "anchors.match", matching, ("scenes", *fitted), item_bytes=2.5 * anchor_count
        ),
        Stage(
            "boxes",
            "boxes.propose",
            of_boxes,
            ("scenes", *from_anchors),
            item_bytes=150 * proposals.limit,
        ),
        _summary(
            *("box_lists", "lists.write_box_lists", _places(config.lists), "scenes", "boxes"),
            item_bytes=270 * proposals.limit,
        ),
    ]


def _volume(config: Config, encoding: str | int) -> tuple[object, float]:
    """The settings of a padded box's volume, and about its compressed size."""
    tsdf = config.tsdf
    settings = (
        tsdf.method,
        tsdf.scale,
        tsdf.dtype,
        tsdf.grid,
        tsdf.padding,
        encoding_number(encoding),
    )
    return settings, _stored_size(config, tsdf.grid, encoding, 0.35)


def _stored_size(config: Config, grid: tuple[int, ...], encoding: str | int, share: float) -> float:
    return (
        share * math.prod(grid) * channels(encoding) * (2 if config.tsdf.dtype == "float16" else 4)
    )


def _volume_stages(config: Config) -> list[Stage]:
    tsdf, scene = config.tsdf, config.tsdf.scene
    whole = _only(
        tsdf.method,
        tsdf.scale,
        tsdf.dtype,
        replace(scene, encoding=encoding_number(scene.encoding)),
    )
    box, size = _volume(config, tsdf.encoding)
    return [
        Stage(name, f"volumes.{function}", settings, needs, gpu=True, item_bytes=item_bytes)
        for name, function, settings, needs, item_bytes in (
            (
                "scene_volumes",
                "encode_scenes",
                whole,
                ("scenes",),
                _stored_size(config, scene.grid, scene.encoding, 0.045),
            ),
            (
                "object_volumes",
                "encode_objects",
                _only(box, _classes(config)),
                ("scenes",),
                5 * size,
            ),
            (
                "proposal_volumes",
                "encode_proposals",
                _only(box),
                ("scenes", "boxes"),
                config.proposals.limit * size,
            ),
        )
    ]


def _synthetic_stages(config: Config) -> list[Stage]:
    meshes = replace(config.meshes, root=None, procedural=None)
    box, size = _volume(config, config.tsdf.synthetic_encoding)
    views = _contents(config.seed, config.dataset.classes, meshes, box)
    measured = _when(meshes.heights_from == "train", "scene_lists")
    item_bytes = meshes.views_per_mesh * (size + 0.02 * MB)
    return [
        Stage("synthetic", "synthetic.render", views, measured, "meshes", item_bytes=item_bytes),
        _summary("synthetic_lists", "synthetic.write_lists", _places(), "synthetic", over="meshes"),
    ]


def _crop_stages(config: Config) -> list[Stage]:
    crops = config.crops
    share = {"jpeg": 0.1, "png": 0.35, "raw": 1}[crops.encoding]
    size = 2 * (crops.proposals + 4) * share * 3 * math.prod(crops.size or (200, 200))
    needs = ("scenes", "boxes", "hha")
    return [
        Stage("crops", "crops.cut", _only(crops, config.seed), needs, item_bytes=size),
        _summary(
            "crop_databases",
            "crops.write_databases",
            _places(),
            "crops",
            "box_lists",
            item_bytes=1.1 * size,
        ),
    ]


def _point_export(config: Config, options: PointExport | None) -> Settings:
    dataset = config.dataset
    classes = options.classes_for(dataset) if options else None
    return _places(options, classes, dataset.aliases, config.seed)


def _export_stages(config: Config, has_v2: bool) -> list[Stage]:
    export, dataset, raw = config.export, config.dataset, _raw(config)
    v2 = ("v2_labels", "v2_regions")
    points = [each.points if each else 0 for each in (export.votenet, export.mmdet3d)]
    meshes = _contents(config.seed, config.meshes.up, config.meshes.front)
    heights = _places(dataset.classes, config.meshes.heights, config.meshes.heights_from)
    measured = _when(config.meshes.heights_from == "train", "scene_lists")
    return [
        Stage(
            "votenet",
            "exports.write_votenet",
            _point_export(config, export.votenet),
            needs=("scenes", *_when(_has_v2_objects(config), *v2)),
            item_bytes=33 * points[0],
        ),
        _summary("votenet_classes", "exports.write_votenet_classes", _places(), "votenet"),
        Stage(
            "mmdet3d",
            "exports.write_mmdet3d",
            _point_export(config, export.mmdet3d),
            needs=(*raw, "scenes", *_when(has_v2, *v2)),
            item_bytes=24 * points[1],
            pixel_bytes=0.2,
        ),
        _summary("mmdet3d_infos", "exports.write_mmdet3d_infos", _places(), "mmdet3d"),
        Stage(
            "coco",
            "exports.write_coco_images",
            _places(_classes(config)),
            (*raw, "scenes"),
            pixel_bytes=0.2,
        ),
        _summary("coco_lists", "exports.write_coco", _places(), "coco"),
        Stage(
            "marvin", "exports.write_marvin_images", _only(), ("scenes", "hha"), item_bytes=7.5 * MB
        ),
        Stage(
            "marvin_meshes",
            "exports.write_marvin_meshes",
            meshes,
            over="meshes",
            item_bytes=0.5 * MB,
        ),
        _summary(
            "marvin_lists",
            "exports.write_marvin_mesh_lists",
            heights,
            "marvin_meshes",
            *measured,
            over="meshes",
        ),
    ]


def chosen_stages(stages: list[Stage], config: Config) -> list[Stage]:
    """The stages that `config` asks for, those that they need, and those that follow."""
    exports = [name for name, wanted in asdict(config.export).items() if wanted]
    names = {*config.stages, *exports, *_when(config.export.marvin, "marvin_meshes")}
    for stage in reversed(stages):
        if stage.name in names:
            names.update(stage.needs)
    for stage in stages:
        if stage.follows and names.issuperset(stage.needs):
            names.add(stage.name)
    return [stage for stage in stages if stage.name in names]
