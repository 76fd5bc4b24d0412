"""Inspecting a `.bin`. It does not say what it holds, so each kind is tried in turn."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from dss_core import viz
from dss_core.formats import anchor_bin
from dss_core.formats.lists import SceneRecord
from dss_core.geometry import camera
from dss_core.runs import Run
from dss_core.scene import Scene
from dss_core.viz.inspection import lists, scenes, values
from dss_core.viz.inspection.description import Description

# The image sizes of SUN RGB-D, each with a plausible level camera.
_GUESSED_CAMERAS = [
    SceneRecord("", np.eye(3), camera.intrinsics(530, 530, width / 2, height / 2), height, width)
    for height, width in ((427, 561), (530, 730), (441, 591), (531, 681), (480, 640))
]


def describe(path: Path, scene_list: Path | None) -> Description:
    records = lists.read(scene_list).records if scene_list else _records_of_enclosing_run(path)
    named = [record for record in records if str(path.absolute()).endswith(f"/{record.name}.bin")]
    kind = "a scene" if named else "a scene (its camera is unknown without --list)"
    with suppress(ValueError):
        return _describe_anchors(path)
    for record in named or _GUESSED_CAMERAS:
        with suppress(ValueError):
            scene = Scene.load(path, record.K, record.R, record.height, record.width)
            return scenes.describe_scene(kind, scene)
    with suppress(ValueError):
        return _describe_points(path)
    raise ValueError(
        "it is damaged, or not anchors, points, or a scene of a known size (give --list)"
    )


def _records_of_enclosing_run(path: Path) -> list[SceneRecord]:
    for folder in path.absolute().parents:
        if Run.is_one(folder):
            return list(Run(folder).records.values())
    return []


def _describe_anchors(path: Path) -> Description:
    anchors = anchor_bin.read(path)
    type_count = len(np.unique(anchors.index[:, 0]))
    lines = [f"{len(anchors.index):,} anchors of {type_count} types"]
    if np.isnan(anchors.overlap).any():
        lines.append("unlabelled")
    else:
        positives = (anchors.overlap >= 0.35).sum()
        best = anchors.overlap.max(initial=0)
        lines.append(f"{positives:,} with an overlap from 0.35; the best is {best:.2f}")
    return Description(lines, lambda: viz.anchor_overlaps(anchors))


def _describe_points(path: Path) -> Description:
    points = np.fromfile(path, "<f4").reshape(-1, 6)
    if not (len(points) and np.isfinite(points).all() and values.is_point_cloud(points)):
        raise ValueError("not points")
    return Description([f"{len(points):,} points with colour"], lambda: values.draw_points(points))
