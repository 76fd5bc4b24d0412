"""3D augmentation: the whole scene is mirrored, turned and scaled about the camera."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dss_core import boxes
from dss_core.arrays import Array
from dss_core.boxes import CENTRE, HALF
from dss_core.geometry import camera
from dss_core.scene import FARTHEST_STORED, Scene, to_metres, trimmed_index
from dss_core.targets import regression
from dss_core.targets.statistics import Standardiser
from dss_core.tsdf.crops import Images

MOVES = np.dtype([("mirror", "?"), ("turn", "f8"), ("scale", "f8")])  # a `Similarity` to a row

_FLIP = np.diag([-1, 1, 1])


@dataclass(frozen=True)
class Augment:
    """Args:
    mirror: the chance of mirroring left and right.
    turn: the largest turn about z, in degrees.
    scale: the least and the greatest scale.
    """

    mirror: float = 0.5
    turn: float = 10.0
    scale: tuple[float, float] = (0.9, 1.1)

    def __post_init__(self) -> None:
        if not (
            0 <= self.mirror <= 1
            and 0 <= self.turn <= 180
            and 0.1 <= self.scale[0] <= self.scale[1] <= 10
        ):
            raise ValueError(
                "mirror is from 0 to 1, turn from 0 to 180, and scale within 0.1 to 10"
            )

    def draw(self, rng: np.random.Generator) -> "Similarity":
        turn = float(np.radians(rng.uniform(-self.turn, self.turn)))
        return Similarity(bool(rng.random() < self.mirror), turn, float(rng.uniform(*self.scale)))


class Similarity(NamedTuple):
    """Mirrors x if `mirror`, then turns by `turn` radians about z, then scales."""

    mirror: bool
    turn: float
    scale: float

    def scene(self, scene: Images, trim_index: bool = False) -> Scene:
        images = MovedImages(scene, self)
        depth, rgb = images.pixels(slice(None), slice(None))
        moved = Scene(depth, images.K, images.R, rgb)
        if trim_index:
            moved.index = trimmed_index(moved)
        return moved

    def boxes(self, box_array: Array) -> Array:
        """The boxes [N, 15] in the moved scene, canonical."""
        return _move_boxes(box_array, np.array([self], MOVES))


class MovedImages:
    """A scene after a move. Only the pixels that are asked for are read and moved."""

    def __init__(self, scene: Images, move: Similarity) -> None:
        self._scene = scene
        self._move = move
        self.height = scene.height
        self.width = scene.width
        self.K = scene.K.copy()
        R = scene.R
        if move.mirror:
            self.K[0, 2] = scene.width + 1 - self.K[0, 2]
            R = _FLIP @ R @ _FLIP
        self.R = (camera.turn(move.turn) @ R).astype(np.float32)

    def pixels(self, rows: slice, columns: slice) -> tuple[Array, Array | None]:
        """Of a window: float32 metres [h, w], and uint8 RGB [h, w, 3] or None."""
        if self._move.mirror:
            first, end, _ = columns.indices(self.width)
            depth, rgb = self._scene.pixels(rows, slice(self.width - end, self.width - first))
            depth = depth[:, ::-1]
            rgb = None if rgb is None else rgb[:, ::-1]
        else:
            depth, rgb = self._scene.pixels(rows, columns)
        metres = to_metres(depth) if depth.dtype == np.uint16 else depth
        scaled = metres * np.float32(self._move.scale)
        if scaled.max() > FARTHEST_STORED:  # as a Scene has it
            scaled = scaled.clip(max=FARTHEST_STORED)
        return scaled, rgb


def move_targets(rows: Array, moves: Array, standardiser: Standardiser) -> Array:
    """Rows [N] of box targets, each after its own move [N] of `MOVES`.

    2D targets stay those of the real image.
    """
    moved = rows.copy()
    own = rows["has_target"]
    codes = standardiser.restore("regression", rows["regression"][own], rows["label"][own])
    unturned = regression.decode_differences(rows["box"][own], codes)
    objects = _move_boxes(regression.decode_turns(unturned, rows["turn"][own]), moves[own])
    moved["box"] = _move_boxes(rows["box"], moves)
    moved["regression"][own] = regression.encode_differences(moved["box"][own], objects)
    moved["regression"] = standardiser.apply(moved)["regression"]
    moved["turn"][own] = regression.encode_turns(moved["box"][own], objects)
    headings = np.where(moves["mirror"], np.pi - rows["heading"], rows["heading"])
    moved["heading"] = headings + moves["turn"].astype(headings.dtype)
    moved["orientation"] = regression.orientation_bins(moved["heading"])
    return moved


def _move_boxes(box_array: Array, moves: Array) -> Array:
    """Canonical boxes [N, 15], after `moves` [N] or [1] of `MOVES`."""
    moves = moves[:, None]
    scales = moves["scale"].astype(box_array.dtype)
    moved = box_array.copy()
    moved[:, 0:12:3] *= np.where(moves["mirror"], -1, 1)
    moved[:, CENTRE] *= scales
    moved[:, HALF] *= scales
    return boxes.canonical(boxes.rotate(moved, moves["turn"]))
