"""Inspecting a `.list`. It does not say what it holds, so each kind is tried in turn."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from dss_core import viz
from dss_core.arrays import Array
from dss_core.formats import lists, mesh_list
from dss_core.formats.lists import BoxListOptions, SceneRecord
from dss_core.formats.text import count_of
from dss_core.scene import Scene
from dss_core.viz.figures import axes_or_new
from dss_core.viz.inspection.description import Description, counted

_BOX_LISTS = [
    BoxListOptions(),
    BoxListOptions(regression=True, regression2d=True, orientation=True),
    BoxListOptions(regression=True, regression2d=True),
    BoxListOptions(regression=True, orientation=True),
    BoxListOptions(regression=True),
]


class AnyList(NamedTuple):
    description: Description
    records: list[SceneRecord]  # empty for a mesh list


def read(path: Path) -> AnyList:
    with suppress(ValueError):
        records = lists.read_scene_list(path)
        return _summarise("a scene list", ((record, None) for record in records))
    for options in _BOX_LISTS:
        targets = ", ".join(name for name, held in vars(options).items() if held) or "no targets"
        with suppress(ValueError):
            return _summarise(f"a box list ({targets})", lists.read_box_list(path, options))
    with suppress(ValueError):
        return _summarise("a 2D list", lists.read_roi_list(path))
    with suppress(ValueError):
        table, meshes = mesh_list.read(path)
        kind = f"a mesh list of {len(meshes):,}, with the heights in {table}"
        classes = counted(label for _, label in meshes)
        return AnyList(Description([kind, f"classes: {classes}"]), [])
    raise ValueError("it is damaged, or not a scene, box, 2D or mesh list")


def _summarise(kind: str, scenes: Iterable[tuple[SceneRecord, Array | None]]) -> AnyList:
    """Count a list's scenes and boxes, holding one scene's rows at a time."""
    records = []
    boxes_by_label = Counter[int]()
    first_rows = None  # of the first scene that has any
    for record, rows in scenes:
        records.append(record)
        if rows is None:
            continue
        labels, counts = np.unique(rows["label"], return_counts=True)
        boxes_by_label.update(dict(zip(labels.tolist(), counts.tolist(), strict=True)))
        if first_rows is None or not len(first_rows):
            first_rows = rows

    sizes = counted(f"{record.width}×{record.height}" for record in records)
    lines = [f"{kind} of {count_of(len(records), 'scene')}", f"sizes: {sizes}"]
    if boxes_by_label:
        lines.append(f"{boxes_by_label.total():,} boxes; classes: {counted(boxes_by_label)}")
    lines += [record.name for record in records[:3]]
    if first_rows is None:
        return AnyList(Description(lines, partial(_draw_tilts, records)), records)
    return AnyList(Description(lines, partial(_draw_boxes, records[0], first_rows)), records)


def _draw_tilts(records: list[SceneRecord]) -> Axes:
    sines = np.clip([-record.R[2, 1] for record in records], -1, 1)
    ax = axes_or_new(None)
    ax.hist(np.degrees(np.arcsin(sines)), 30)
    ax.set_xlabel("degrees that the camera looks down")
    return ax


def _draw_boxes(record: SceneRecord, rows: Array) -> Axes:
    """Up to 60 boxes of one scene: its positives, if it has any."""
    if rows["label"].any():
        rows = rows[rows["label"] > 0]
    rows = rows[:60]
    names = [str(label) for label in rows["label"]]
    if "box" in (rows.dtype.names or ()):
        empty = Scene(np.zeros((record.height, record.width)), record.K, record.R)
        return viz.top_view(empty, rows["box"], names)
    grey = np.full((record.height, record.width, 3), 0.9)
    return viz.regions_on_image(grey, rows["tight"], names)
