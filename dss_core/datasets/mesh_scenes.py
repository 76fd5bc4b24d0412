"""Scenes of several meshes, each described by a JSON file."""

from pathlib import Path

import msgspec
import numpy as np

from dss_core import boxes, meshes
from dss_core.datasets.sample import Sample
from dss_core.errors import StrPath, reading
from dss_core.meshes.options import Axis, Pixels
from dss_core.options import Options, Point, Size


class PlacedMesh(Options, frozen=True):
    mesh: str  # a path, from the JSON file's folder
    name: str = msgspec.field(name="class")
    centre: Point
    half: Size  # of its width, its depth from front to back, and its height
    heading: float
    up: Axis = "+z"
    front: Axis = "-y"


class Description(Options, frozen=True):
    K: list[list[float]]
    R: list[list[float]]
    height: Pixels
    width: Pixels
    objects: list[PlacedMesh]


def describe(path: StrPath) -> Description:
    with reading(path):
        return msgspec.json.decode(Path(path).read_text("utf-8-sig"), type=Description)


def read_scene(path: StrPath) -> Sample:
    scene, renderers = describe(path), []
    for placed in scene.objects:
        with reading(file := Path(path).parent / placed.mesh):
            renderers.append(meshes.Renderer(meshes.load(file), placed.up, placed.front))
    headings = np.array([placed.heading for placed in scene.objects])
    centres, halves = (
        np.reshape([getattr(p, f) for p in scene.objects], (-1, 3)) for f in ("centre", "half")
    )
    placed_boxes = boxes.upright(centres, halves, headings + np.pi / 2)
    with reading(path):
        camera = (np.array(scene.K), np.array(scene.R), scene.height, scene.width)
        rendered = meshes.render_scene(renderers, placed_boxes, headings, *camera)
    return Sample(rendered, placed_boxes, tuple(placed.name for placed in scene.objects), headings)
