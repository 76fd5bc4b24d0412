"""What every data set's reader returns, and the classes that objects are matched to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dss_core.arrays import Array
from dss_core.boxes.algebra import HALF, MAX_COORDINATE
from dss_core.scene import Scene

# Labels 1 to 19; 0 is background.
CLASSES = (
    *("bathtub", "bed", "bookshelf", "box", "chair", "counter", "desk", "door", "dresser"),
    *("garbage_bin", "lamp", "monitor", "night_stand", "pillow", "sink", "sofa", "table", "tv"),
    "toilet",
)
TRAINING_SPLITS = ("train", "all")

_SPLIT_FOLDERS = (
    dict.fromkeys(("train", "training"), "train")
    | dict.fromkeys(("val", "valid", "validation"), "val")
    | dict.fromkeys(("test", "testing"), "test")
)


@dataclass(frozen=True)
class Sample:
    """A scene with its annotated objects."""

    scene: Scene
    boxes: Array  # float32 [N, 15]
    names: tuple[str, ...]
    headings: Array  # float64 [N]: radians from +x to the front, counter-clockwise; NaN if unknown
    labelled: bool = True  # false without an annotation, which is not the same as no objects
    turn: float = 0.0  # radians about z by which all was turned for the camera to face +y
    left_out: tuple[str, ...] = ()  # a cause for each annotated object that cannot be used


@dataclass(frozen=True)
class Listed:
    """A scene's place in its data set."""

    name: str
    id: int
    split: str


@dataclass(frozen=True)
class Listing:
    scenes: list[Listed]  # by id
    absent: int = 0  # how many the split files name that are not there
    unlisted: tuple[str, ...] = ()  # those that are there, but in no split


def check_annotated_box(box: Array) -> Array:
    """The upright box [15], if it is finite and has a volume."""
    if not (np.abs(box) <= MAX_COORDINATE).all():
        raise ValueError("its coordinates are not finite metres")
    # A click without a drag leaves a box with no volume, which nothing can overlap.
    sine_between_axes = box[0] * box[4] - box[1] * box[3]
    if abs(sine_between_axes) <= 1e-3 or box[HALF].min() < 1e-6:
        raise ValueError("it has no volume")
    return box


def split_of_path(path: str) -> str | None:
    """The split that a file's folders name, such as "test" for "chair/Testing/a.off"."""
    folders = (part.strip().casefold() for part in reversed(path.split("/")[:-1]))
    return next((_SPLIT_FOLDERS[part] for part in folders if part in _SPLIT_FOLDERS), None)


def class_labels(
    names: Sequence[str], classes: Sequence[str] = CLASSES, aliases: Mapping[str, str] | None = None
) -> Array:
    """int32 [N]: each name's 1-based place in `classes`, or 0. Case and outer space are ignored."""

    def plain(name: str) -> str:
        return name.strip().casefold()

    labels = {plain(name): label for label, name in enumerate(classes, 1)}
    labels |= {plain(alias): labels.get(plain(name), 0) for alias, name in (aliases or {}).items()}
    return np.array([labels.get(plain(name), 0) for name in names], np.int32)
