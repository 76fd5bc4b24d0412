"""One scene of SUN RGB-D, from its raw folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from dss_core import boxes, camera
from dss_core.arrays import Array
from dss_core.datasets.sample import Sample
from dss_core.datasets.sunrgbd_listing import scene_files
from dss_core.datasets.sunrgbd_v2 import FILE as V2_FILE
from dss_core.datasets.sunrgbd_v2 import Labels
from dss_core.errors import DataError, StrPath, reading
from dss_core.formats import images, text
from dss_core.scene import Scene, check_surface, to_metres

# From the axes of the extrinsics (x right, y down, z forward) to ours.
AXES = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])

_STRUCTURE = ("wall", "floor", "ceiling")


def read_scene(folder: StrPath, v2: Labels | None = None, *, v1: bool = True) -> Sample:
    """Read a scene's depth, colour, camera and boxes, turned so that the camera faces +y.

    Args:
        v2: the scene's entry of `sunrgbd_v2.read`, whose camera and boxes are then used.
        v1: whether to read the folder's own annotation, without `v2`.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise DataError(folder, "no such folder")
    files = scene_files(folder)
    if files.depth is None:
        raise DataError(folder / "depth", "no depth image (*.png)")
    if files.image is None:
        raise DataError(folder / "image", "no colour image (*.jpg)")
    if files.extrinsics is None:
        raise DataError(folder / "extrinsics", "no extrinsics (*.txt)")

    depth, rgb = _read_depth(files.depth), images.read_rgb(files.image)
    _check_size(files.image, rgb, depth.shape)
    with reading(files.intrinsics):
        K = camera.check_intrinsics(text.read_matrix(files.intrinsics, (3, 3)))
    with reading(files.extrinsics):
        extrinsics = text.read_matrix(files.extrinsics, (3, 4), (4, 4))
        R = camera.check_rotation(AXES @ extrinsics[:3, :3] @ AXES.T)
    annotation = files.annotation if v1 and v2 is None else None
    objects, names, headings = _read_objects(annotation)
    if v2 is not None:
        with reading(folder / V2_FILE):
            K, R = camera.check_intrinsics(v2.K), camera.check_rotation(v2.R)
            objects, names, headings = (
                boxes.check_boxes(v2.boxes),
                tuple(v2.names),
                np.array(v2.headings),
            )
    ahead_x, ahead_y = R[:2, 1]
    facing_away = ahead_y < 0.9 * np.hypot(ahead_x, ahead_y)
    turn = float(np.arctan2(ahead_x, ahead_y)) if facing_away else 0.0

    scene = Scene(depth, K, camera.turn(turn) @ R, rgb)
    with reading(files.depth):
        check_surface(scene)
    return Sample(
        scene,
        boxes.rotate(objects, turn).astype(np.float32),
        names,
        np.arctan2(np.sin(headings + turn), np.cos(headings + turn)),
        labelled=annotation is not None or v2 is not None,
        turn=turn,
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


def _read_depth(path: Path) -> Array:
    stored = images.read_depth(path)
    return to_metres(stored >> 3 | stored << 13)


def _check_size(path: Path, image: Array, shape: tuple[int, ...]) -> None:
    if image.shape[:2] != shape:
        raise DataError(
            path, f"its size {image.shape[1]}×{image.shape[0]} is not depth's {shape[1]}×{shape[0]}"
        )


def _read_objects(path: Path | None) -> tuple[Array, tuple[str, ...], Array]:
    """float64 boxes [N, 15], names and headings [N]."""
    found = []
    if path is not None:
        with reading(path):
            try:
                annotation = json.loads(path.read_bytes())
            except ValueError as error:
                raise ValueError(f"broken JSON: {error}") from error
            if not isinstance(annotation, dict) or not isinstance(annotation.get("objects"), list):
                raise ValueError('expected a JSON object with a list of "objects"')
            for number, entry in enumerate(annotation["objects"]):
                try:
                    found.append(_read_object(entry))
                except (AttributeError, KeyError, TypeError, ValueError) as error:
                    cause = f"it has no {error}" if isinstance(error, KeyError) else error
                    raise ValueError(f"object {number} is malformed: {cause}") from error
    kept = [item for item in found if item is not None]
    return (
        np.array([box for box, _, _ in kept]).reshape(-1, 15),
        tuple(name for _, name, _ in kept),
        np.array([heading for _, _, heading in kept]),
    )


def _read_object(entry: Any) -> tuple[Array, str, float] | None:
    if not entry or not entry.get("polygon") or not entry["polygon"][0]:
        return None
    name = entry["name"].partition(":")[0].rstrip("_ ").strip()
    if name.casefold() in _STRUCTURE:
        return None
    polygon = entry["polygon"][0]
    corners = np.array([polygon["X"], polygon["Z"]], float).T
    bottom, top = -float(polygon["Ymax"]), -float(polygon["Ymin"])
    if corners.ndim != 2 or len(corners) < 4:
        raise ValueError("its polygon has fewer than four corners")
    if not (np.abs([*corners.ravel(), bottom, top]) <= boxes.algebra.MAX_COORDINATE).all():
        raise ValueError("its coordinates are not finite metres")
    edges = corners[1:3] - corners[0:2]
    lengths = np.hypot(*edges.T)
    # A click without a drag leaves a box with no volume, which nothing can overlap.
    if (
        abs(np.linalg.det(edges)) <= 1e-3 * lengths.prod()
        or min(*lengths, abs(top - bottom)) < 1e-6
    ):
        return None
    centre = (corners[0] + corners[2]) / 2
    front = (corners[0] + corners[1]) / 2 - centre
    (ax, ay), (bx, by) = edges / lengths[:, None]
    box = [ax, ay, 0, bx, by, 0, 0, 0, 1, *centre, (bottom + top) / 2, *lengths / 2]
    return np.array([*box, abs(top - bottom) / 2]), name, float(np.arctan2(front[1], front[0]))
