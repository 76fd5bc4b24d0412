"""One scene of SUN RGB-D, from its raw folder."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dss_core import boxes, folders
from dss_core.arrays import Array
from dss_core.datasets.sample import Sample, check_annotated_box
from dss_core.datasets.sunrgbd.listing import scene_files
from dss_core.datasets.sunrgbd.v2 import Labels
from dss_core.errors import DataError, StrPath, reading
from dss_core.formats import images, text
from dss_core.geometry import camera
from dss_core.scene import Scene, check_surface, to_metres

# From the axes of the extrinsics (x right, y down, z forward) to ours.
AXES = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])

_STRUCTURE = ("wall", "floor", "ceiling")


class _Objects(NamedTuple):
    boxes: Array  # float64 [N, 15]
    names: tuple[str, ...]
    headings: Array  # [N]
    left_out: tuple[str, ...]


def read_scene(folder: StrPath, v2: Labels | None = None, *, v1: bool = True) -> Sample:
    """Read a scene's depth, colour, camera and boxes, turned so that the camera faces +y.

    Args:
        v2: the scene's entry of `v2.read_3d`, whose camera and boxes are then used.
        v1: whether to read the folder's own annotation, without `v2`.
    """
    folder = Path(folder)
    folders.require(folder)
    files = scene_files(folder)
    if files.depth is None:
        raise DataError(folder / "depth", "no depth image (*.png)")
    if files.image is None:
        raise DataError(folder / "image", "no colour image (*.jpg)")
    if files.extrinsics is None:
        raise DataError(folder / "extrinsics", "no extrinsics (*.txt)")

    depth = _read_depth(files.depth)
    rgb = images.read_rgb(files.image)
    _check_size(files.image, rgb, depth.shape)
    with reading(files.intrinsics):
        K = camera.check_intrinsics(text.read_matrix(files.intrinsics, (3, 3)))
    with reading(files.extrinsics):
        extrinsics = text.read_matrix(files.extrinsics, (3, 4), (4, 4))
        R = camera.check_rotation(AXES @ extrinsics[:3, :3] @ AXES.T)
    annotation = files.annotation if v1 and v2 is None else None
    objects = _read_objects(annotation)
    if v2 is not None:
        K = np.array(v2.K)
        R = np.array(v2.R)
        objects = _Objects(v2.boxes, v2.names, v2.headings, v2.left_out)
    ahead_x, ahead_y = R[:2, 1]
    facing_away = ahead_y < 0.9 * np.hypot(ahead_x, ahead_y)
    turn = float(np.arctan2(ahead_x, ahead_y)) if facing_away else 0.0

    with reading(files.depth):
        scene = Scene(depth, K, camera.turn(turn) @ R, rgb)
        check_surface(scene)
    return Sample(
        scene,
        boxes.rotate(objects.boxes, turn).astype(np.float32),
        objects.names,
        np.arctan2(np.sin(objects.headings + turn), np.cos(objects.headings + turn)),
        labelled=annotation is not None or v2 is not None,
        turn=turn,
        left_out=objects.left_out,
    )


def read_filled_depth(folder: StrPath, shape: tuple[int, ...]) -> Array | None:
    """The scene's hole-filled depth in metres, if it has one; it must be of `shape` (H, W)."""
    path = scene_files(folder).filled_depth
    if path is None:
        return None
    depth = _read_depth(path)
    _check_size(path, depth, shape)
    if not depth.any():
        raise DataError(path, "no valid depth: every pixel is 0")
    return depth


def _read_depth(path: str) -> Array:
    stored = images.read_depth(path)
    return to_metres(stored >> 3 | stored << 13)


def _check_size(path: str, image: Array, shape: tuple[int, ...]) -> None:
    if image.shape[:2] != shape:
        raise DataError(
            path, f"its size {image.shape[1]}×{image.shape[0]} is not depth's {shape[1]}×{shape[0]}"
        )


def _read_objects(path: str | None) -> _Objects:
    """The objects of an annotation file, if there is one. An odd object spoils no other."""
    found = []
    names = []
    headings = []
    left_out = []
    for number, entry in enumerate(_read_entries(path) if path else []):
        if _is_placeholder(entry):
            continue
        try:
            name = _read_name(entry)
            if name.casefold() in _STRUCTURE:
                continue
            box, heading = _read_box(entry["polygon"])
        except ValueError as error:
            left_out.append(f"object {number}: {error}")
            continue
        found.append(box)
        names.append(name)
        headings.append(heading)
    return _Objects(np.reshape(found, (-1, 15)), tuple(names), np.array(headings), tuple(left_out))


def _read_entries(path: str) -> list[Any]:
    with reading(path):
        try:
            annotation = json.loads(Path(path).read_bytes())
        except ValueError as error:
            raise ValueError(f"broken JSON: {error}") from error
        if not isinstance(annotation, dict) or not isinstance(annotation.get("objects"), list):
            raise ValueError('expected a JSON object with a list of "objects"')
    return annotation["objects"]


def _is_placeholder(entry: Any) -> bool:
    """Whether an entry holds nothing that was drawn, as many in the real files do."""
    if not isinstance(entry, dict):
        return not entry
    polygons = entry.get("polygon")
    return not (any(polygons) if isinstance(polygons, list) else polygons)


def _read_name(entry: Any) -> str:
    stored = entry.get("name") if isinstance(entry, dict) else None
    name = stored.partition(":")[0].rstrip("_ ").strip() if isinstance(stored, str) else ""
    if not name or not name.isprintable():
        raise ValueError("it has no name")
    return name


def _read_box(polygons: Any) -> tuple[Array, float]:
    """The float64 box [15] and the heading that the first polygon's first three corners give."""
    try:
        polygon = polygons[0]
        x, y = ([float(value) for value in polygon[axis]] for axis in ("X", "Z"))
        bottom, top = -float(polygon["Ymax"]), -float(polygon["Ymin"])
    except (LookupError, OverflowError, TypeError, ValueError) as error:
        raise ValueError("a coordinate is missing or not a number") from error
    if min(len(x), len(y)) < 3:
        raise ValueError("its polygon has fewer than three corners")
    corners = np.c_[x[:3], y[:3]]
    with np.errstate(all="ignore"):  # the check below names what is not finite
        edges = np.diff(corners, axis=0)
        lengths = np.hypot(*edges.T)
        axes = np.eye(3)
        axes[:2, :2] = edges / np.where(lengths > 0, lengths, 1)[:, None]
        centre = (corners[0] + corners[2]) / 2
    box = np.r_[axes.ravel(), centre, (bottom + top) / 2, lengths / 2, abs(top - bottom) / 2]
    check_annotated_box(box)
    front = (corners[0] + corners[1]) / 2 - centre
    return box, float(np.arctan2(front[1], front[0]))
