"""The stages: what each reads, which options decide its output, and what it costs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from dss_core.pipeline.config import Config, Demo
from dss_core.pipeline.records import Item
from dss_core.tsdf.options import encoding_number

PUBLISH = "publish"


@dataclass(frozen=True)
class Stage:
    """An entry's key is made of its stage's name, version and settings, and its inputs' keys."""

    name: str
    function: str  # module in dss_core.pipeline.stages, and function
    over: Literal["scenes", "meshes"]
    settings: Callable[[list[Item]], object]  # all else that the output depends on
    needs: tuple[str, ...] = ()
    sharded: bool = True  # or one job for the whole data set
    follows: bool = False  # runs whenever all that it needs does
    gpu: bool = False
    version: int = 1  # raise it when the same inputs would give other bytes


def _contents(items: list[Item]) -> object:
    return [(item.name, item.checksums, item.details) for item in items]


def _places(items: list[Item]) -> object:
    return [(item.name, item.split, item.id) for item in items]


def all_stages(config: Config) -> list[Stage]:
    """Every stage that `config` could run, each after those that it needs."""
    c, tsdf, classes = config, config.tsdf, config.dataset.classes
    demo = c.dataset if isinstance(c.dataset, Demo) else None
    raw = ("demo_rooms",) if demo else ()
    numbers = (tsdf.method, tsdf.scale, tsdf.dtype)
    padded = (*numbers, tsdf.grid, tsdf.padding)
    box_volumes = (*padded, encoding_number(tsdf.encoding))
    scene_volume = (*numbers, replace(tsdf.scene, encoding=encoding_number(tsdf.scene.encoding)))
    views = (c.meshes.up, c.meshes.front, c.meshes.views_per_mesh, c.meshes.heights, c.meshes.view)
    view_volumes = (*padded, encoding_number(tsdf.synthetic_encoding))
    jitter_seed = c.seed if c.proposals.jittered_copies else None

    stages = [
        Stage("scenes", "scenes.convert", "scenes", _contents, raw),
        Stage(
            "scene_lists",
            "lists.write_scene_lists",
            "scenes",
            lambda items: (_places(items), classes),
            ("scenes",),
            sharded=False,
            follows=True,
        ),
        Stage("anchors", "anchors.match", "scenes", lambda _: (c.anchors, classes), ("scenes",)),
        Stage(
            "boxes",
            "boxes.propose",
            "scenes",
            lambda items: (c.proposals, jitter_seed, [item.training for item in items]),
            ("scenes", "anchors"),
        ),
        Stage(
            "box_lists",
            "lists.write_box_lists",
            "scenes",
            lambda items: (_places(items), c.lists),
            ("scenes", "boxes"),
            sharded=False,
            follows=True,
        ),
        Stage("hha", "hha.encode", "scenes", lambda _: None, (*raw, "scenes")),
        Stage(
            "scene_volumes",
            "volumes.encode_scenes",
            "scenes",
            lambda _: scene_volume,
            ("scenes",),
            gpu=True,
        ),
        Stage(
            "object_volumes",
            "volumes.encode_objects",
            "scenes",
            lambda _: (box_volumes, classes),
            ("scenes",),
            gpu=True,
        ),
        Stage(
            "proposal_volumes",
            "volumes.encode_proposals",
            "scenes",
            lambda _: box_volumes,
            ("scenes", "boxes"),
            gpu=True,
        ),
        Stage(
            "synthetic",
            "synthetic.render",
            "meshes",
            lambda items: (_contents(items), c.seed, classes, views, view_volumes),
        ),
        Stage(
            "synthetic_lists",
            "synthetic.write_lists",
            "meshes",
            _places,
            ("synthetic",),
            sharded=False,
            follows=True,
        ),
    ]
    if demo:
        rooms = (demo.seed, demo.image_size)
        stages[:0] = [
            Stage(
                "demo_rooms", "demo.write_rooms", "scenes", lambda items: (_contents(items), rooms)
            ),
            Stage(
                "demo_splits",
                "demo.write_splits",
                "scenes",
                _places,
                raw,
                sharded=False,
                follows=True,
            ),
        ]
    return stages


def chosen_stages(stages: list[Stage], wanted: Iterable[str]) -> list[Stage]:
    """The `wanted` stages, those that they need, and those that follow."""
    names = set(wanted)
    for stage in reversed(stages):
        if stage.name in names:
            names.update(stage.needs)
    return [s for s in stages if s.name in names or (s.follows and names.issuperset(s.needs))]
