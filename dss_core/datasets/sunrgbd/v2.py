"""SUN RGB-D's v2 labels: one MATLAB file with all scenes' 3D boxes, and one with their 2D boxes."""

import logging
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec import Struct

from dss_core import folders
from dss_core.arrays import Array
from dss_core.datasets.sample import check_annotated_box
from dss_core.errors import DataError, StrPath
from dss_core.formats import numeric
from dss_core.geometry import camera

FILE_3D = "SUNRGBDMeta3DBB_v2.mat"
FILE_2D = "SUNRGBDMeta2DBB_v2.mat"

log = logging.getLogger("dss")


class Object3D(Struct, frozen=True):
    """An entry of a scene's 3D list. An unusable one keeps its place, since lists pair by place."""

    name: str | None  # exactly as stored; None if that is not text
    whole: bool  # whether its centroid, coeffs and orientation have all their numbers
    box: list[float] | None  # 15 numbers; None if it is unusable
    heading: float = np.nan  # radians; NaN if unknown
    fault: str = ""  # why it is unusable


class Object2D(Struct, frozen=True):
    """An entry of a scene's 2D list."""

    name: str | None  # exactly as stored; None if that is not text
    region: list[float] | None  # x, y, width, height in 1-based pixels; None if they are missing


class Labels(Struct, frozen=True):
    """One scene's camera and objects, in the official frame."""

    R: list[list[float]]
    K: list[list[float]]
    objects: list[Object3D]

    @property
    def places(self) -> list[int]:
        """Where the usable objects are in the list. `boxes`, `names` and `headings` are theirs."""
        return [place for place, entry in enumerate(self.objects) if entry.box]

    @property
    def boxes(self) -> Array:
        return np.array([entry.box for entry in self.objects if entry.box]).reshape(-1, 15)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(str(entry.name).strip() for entry in self.objects if entry.box)

    @property
    def headings(self) -> Array:
        return np.array([entry.heading for entry in self.objects if entry.box])

    @property
    def left_out(self) -> tuple[str, ...]:
        numbered = enumerate(self.objects)
        return tuple(f"object {place}: {entry.fault}" for place, entry in numbered if entry.fault)


Entry = TypeVar("Entry")


class Entries(Struct, Generic[Entry], frozen=True):
    """One file's content, by scene name."""

    file: str
    usable: dict[str, Entry]
    faults: dict[str, str]  # the cause, for each scene whose entry cannot be used

    def of(self, scene: str) -> Entry | None:
        """None if the file lacks the scene."""
        if scene in self.faults:
            raise DataError(self.file, self.faults[scene])
        return self.usable.get(scene)


def find(root: StrPath, file: str) -> Path | None:
    """`FILE_3D` or `FILE_2D`, in `root` or beside it, or in the toolbox there."""
    tops = (Path(root), Path(root).absolute().parent)
    places = (top / part / file for top in tops for part in ("", "SUNRGBDtoolbox/Metadata"))
    return next(filter(folders.exists, places), None)


def read_3d(path: StrPath) -> Entries[Labels]:
    """Each scene's camera and 3D boxes."""
    labels = {}
    faults = {}
    for name, scene in _scenes(path, "SUNRGBDMeta", "Rtilt", "K", "groundtruth3DBB").items():
        try:
            R = camera.check_rotation(scene["Rtilt"])
            K = camera.check_intrinsics(scene["K"])
            objects = [_read_object(entry) for entry in _objects(scene["groundtruth3DBB"])]
            labels[name] = Labels(R.tolist(), K.tolist(), objects)
        except (TypeError, ValueError) as error:
            faults[name] = f"the scene's entry is malformed: {error}"
    return Entries(FILE_3D, labels, faults)


def read_2d(path: StrPath) -> Entries[list[Object2D]]:
    """Each scene's 2D boxes."""
    lists = {}
    faults = {}
    for name, scene in _scenes(path, "SUNRGBDMeta2DBB", "groundtruth2DBB").items():
        try:
            lists[name] = [_read_object_2d(entry) for entry in _objects(scene["groundtruth2DBB"])]
        except ValueError as error:
            faults[name] = f"the scene's entry is malformed: {error}"
    return Entries(FILE_2D, lists, faults)


def _scenes(path: StrPath, variable: str, *fields: str) -> dict[str, dict[str, Any]]:
    """The entries of the file's struct array, by scene name."""
    entries = numeric.read_mat(path).get(variable)
    if not numeric.is_structs(entries):
        raise DataError(path, f"it has no struct array {variable}")
    scenes = {}
    for number, entry in enumerate(numeric.structs(entries), 1):
        for field in ("sequenceName", *fields):
            if field not in entry:
                raise DataError(path, f"{variable} has no field {field}")
        if name := _text(entry["sequenceName"]):
            scenes[name.strip().strip("/")] = entry
        else:
            log.warning("%s: entry %d has no sequenceName, so it labels no scene", path, number)
    return scenes


def _objects(value: Any) -> list[dict[str, Any]]:
    if not numeric.is_structs(value):
        raise ValueError("its objects are not a struct array")
    return numeric.structs(value)


def _read_object(entry: dict[str, Any]) -> Object3D:
    name = _text(entry.get("classname"))
    basis = _numbers(entry.get("basis"))
    centre = _numbers(entry.get("centroid"))
    half = np.abs(_numbers(entry.get("coeffs")))
    front = _numbers(entry.get("orientation"))[:2]
    whole = len(centre) >= 3 and len(half) >= 3 and len(front) == 2
    if not name or name.isspace():
        return Object3D(name, whole, None, fault="it has no name")
    try:
        box = _upright_box(basis, centre, half)
    except ValueError as error:
        return Object3D(name, whole, None, fault=str(error))
    has_front = len(front) == 2 and np.isfinite(front).all() and front.any()
    heading = np.arctan2(front[1], front[0]) if has_front else np.nan
    return Object3D(name, whole, box.tolist(), float(heading))


def _upright_box(basis: Array, centre: Array, half: Array) -> Array:
    """float64 [15], from an entry's flattened basis, centroid and coeffs."""
    if (len(basis), len(centre), len(half)) != (9, 3, 3):
        raise ValueError("its basis, centroid or coeffs lacks numbers")
    axes = basis.reshape(3, 3)
    order = np.argsort(np.abs(axes[:, 2]) > 0.5, kind="stable")  # the upright axis last
    return check_annotated_box(np.r_[axes[order[:2]].ravel(), 0, 0, 1, centre, half[order]])


def _read_object_2d(entry: dict[str, Any]) -> Object2D:
    region = _numbers(entry.get("gtBb2D"))[:4]
    return Object2D(_text(entry.get("classname")), region.tolist() if len(region) == 4 else None)


def _text(value: Any) -> str | None:
    if isinstance(value, np.ndarray) and value.dtype.kind == "U" and value.size == 0:
        return ""  # SciPy gives MATLAB's '' as an empty array
    return value if isinstance(value, str) else None


def _numbers(value: Any) -> Array:
    """Flat and float64, since MATLAB stores whole numbers as uint8 or uint16, whose sums wrap
    round. Empty for anything but numbers."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "fiu":
        return np.zeros(0)
    return value.ravel().astype(float)
