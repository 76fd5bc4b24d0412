"""Scene lists, box lists and 2D lists. Each record is a camera, then what the kind adds."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from dss_core.arrays import Array
from dss_core.errors import StrPath, reading
from dss_core.formats import binary
from dss_core.formats.limits import check_image_size

NO_2D_TARGET = 100.0

Rows = TypeVar("Rows")

_CAMERA = np.dtype([("R", "<f4", (3, 3)), ("K", "<f4", (3, 3)), ("size", "<u4", 2)])
_BOX = [("label", "<u4"), ("box", "<f4", 15)]
ROI_ROW = np.dtype(
    [("label", "<u4"), ("tight", "<f4", 4), ("_a", "u1"), ("full", "<f4", 4), ("_b", "u1")]
)


@dataclass(frozen=True)
class SceneRecord:
    name: str
    R: Array  # float32 [3, 3]
    K: Array  # float32 [3, 3]
    height: int
    width: int


@dataclass(frozen=True)
class BoxListOptions:
    """What a box list holds per box. The file does not say."""

    regression: bool = False
    regression2d: bool = False
    orientation: bool = False

    def __post_init__(self) -> None:
        if not self.regression and (self.regression2d or self.orientation):
            raise ValueError("a box list has 2D regression or orientation only with regression")

    @property
    def row(self) -> np.dtype:
        """The fields of a box. In the file, those after `has_target` are there only if it is 1."""
        fields: list[tuple] = [*_BOX]
        if self.regression:
            fields += [("has_target", "u1"), ("regression", "<f4", 6)]
        if self.regression2d:
            fields += [("regression2d", "<f4", (2, 4))]  # tight, full
        if self.orientation:
            fields += [("orientation", "<i4")]
        return np.dtype(fields)


_FLAG = np.dtype(_BOX).itemsize  # where has_target lies in a row


def _write(path: StrPath, records: Iterable[tuple[SceneRecord, bytes]]) -> None:
    with binary.replacing(path) as file:
        for scene, rest in records:
            if not scene.name:
                raise ValueError("a scene needs a name: an empty one ends the list")
            camera = np.array((scene.R, scene.K, (scene.height, scene.width)), _CAMERA)
            file.write(binary.text(scene.name) + camera.tobytes() + rest)


def _read(
    path: StrPath, read_rest: Callable[[binary.Cursor], Rows]
) -> Iterator[tuple[SceneRecord, Rows]]:
    with reading(path):
        cursor = binary.Cursor(path)
        while cursor.remaining and (name := cursor.text("a scene's name")):
            camera = cursor.take(_CAMERA, what=f"the camera of {name[:200]!r}").copy()
            height, width = camera["size"].tolist()
            check_image_size(height, width)
            yield SceneRecord(name, camera["R"], camera["K"], height, width), read_rest(cursor)
        if cursor.data[cursor.offset :].any():
            raise ValueError(
                f"data follows an empty name at byte {cursor.offset}: "
                "is this another kind of list, or one with other options?"
            )


def write_scene_list(path: StrPath, scenes: Iterable[SceneRecord]) -> None:
    _write(path, ((scene, b"") for scene in scenes))


def read_scene_list(path: StrPath) -> list[SceneRecord]:
    return [scene for scene, _ in _read(path, lambda cursor: None)]


def _stored_bytes(has_target: Array, row: np.dtype) -> Array:
    """bool [n, row bytes]: the bytes of each row that the file holds."""
    stored = np.ones((len(has_target), row.itemsize), bool)
    stored[has_target == 0, _FLAG + 1 :] = False
    return stored


def write_box_list(path: StrPath, records: Iterable[tuple[SceneRecord, Array]]) -> None:
    """Each scene comes with its rows, of dtype `BoxListOptions.row`."""

    def pack(rows: Array) -> bytes:
        data = np.ascontiguousarray(rows).view(np.uint8)
        if rows.itemsize > _FLAG:
            data = data[_stored_bytes(rows["has_target"], rows.dtype).ravel()]
        return np.array(len(rows), "<u4").tobytes() + data.tobytes()

    _write(path, ((scene, pack(rows)) for scene, rows in records))


def _take_boxes(cursor: binary.Cursor, options: BoxListOptions) -> Array:
    if not options.regression:
        return cursor.counted(options.row, "a scene's boxes")
    from dss_core.formats.list_kernels import unpack_rows

    count = cursor.count("a scene's boxes")
    row = options.row
    if count * (_FLAG + 1) <= cursor.remaining:
        rows = np.zeros((count, row.itemsize), np.uint8)
        used = unpack_rows(cursor.data[cursor.offset :], _FLAG, rows)
        if used >= 0:
            cursor.offset += used
            return rows.view(row)[:, 0]
    raise ValueError(f"the boxes at byte {cursor.offset} are cut off or do not fit {options}")


def read_box_list(path: StrPath, options: BoxListOptions) -> Iterator[tuple[SceneRecord, Array]]:
    """Yield each scene with its rows, of dtype `options.row`; absent targets are zeros."""
    return _read(path, lambda cursor: _take_boxes(cursor, options))


class BoxListFile:
    """A box list that stays in its file, where all processes share it; only labels are held.

    Attributes:
        records: the scenes.
        labels: int32, of all boxes. Scene i has those from starts[i] to starts[i + 1].
    """

    def __init__(self, path: StrPath, options: BoxListOptions) -> None:
        self._options = options
        self.records: list[SceneRecord] = []
        self._cursors: list[binary.Cursor] = []  # at the start of each scene's boxes
        labels = [np.zeros(0, np.int32)]

        def start_and_rows(cursor: binary.Cursor) -> tuple[binary.Cursor, Array]:
            return copy(cursor), _take_boxes(cursor, options)

        for record, (cursor, rows) in _read(path, start_and_rows):
            self.records.append(record)
            self._cursors.append(cursor)
            labels.append(rows["label"].astype(np.int32))
        self.labels = np.concatenate(labels)
        self.starts = np.cumsum([*map(len, labels)])

    def __getitem__(self, scene: int) -> Array:
        """The scene's rows."""
        return _take_boxes(copy(self._cursors[scene]), self._options)


def write_roi_list(path: StrPath, records: Iterable[tuple[SceneRecord, Array]]) -> None:
    """Each scene comes with its rows, of dtype `ROI_ROW`; a box is top, bottom, left, right."""
    _write(path, ((scene, binary.counted(rows)) for scene, rows in records))


def read_roi_list(path: StrPath) -> Iterator[tuple[SceneRecord, Array]]:
    """Yield each scene with its rows, of dtype `ROI_ROW`."""
    return _read(path, lambda cursor: cursor.counted(ROI_ROW, "a scene's 2D boxes"))
