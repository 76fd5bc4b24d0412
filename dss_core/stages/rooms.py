"""Each scan as one cloud with its boxes."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from msgspec.structs import replace

from dss_core.arrays import Array
from dss_core.datasets.base import Inventory, Item, Reader
from dss_core.datasets.scans import ScanDataset
from dss_core.errors import Refusal
from dss_core.formats import binary
from dss_core.scans import Room, room_files
from dss_core.stages.base import SCANS, Stage
from dss_core.stages.facts import RoomFacts
from dss_core.stages.work import PRIVATE, StageScene

if TYPE_CHECKING:
    from dss_core.config import Config


def _scan_dataset(config: "Config") -> ScanDataset:
    if not isinstance(config.dataset, ScanDataset):
        raise Refusal("rooms need a data set of scans, such as dataset=capture or scannet")
    return config.dataset


class RoomStage(Stage):
    """A stage that works through a data set's scans, after `rooms`."""

    over = SCANS
    fitted = False
    needs: ClassVar[tuple[str, ...]] = ()

    def find(self, config: "Config") -> Inventory:
        dataset = _scan_dataset(config)
        items = [replace(scan, files=dataset.room_files(scan)) for scan in dataset.scans.items]
        return replace(dataset.scans, items=items)

    def all_needs(self, config: "Config") -> tuple[str, ...]:
        return ("rooms", *self.needs)


class Rooms(RoomStage):
    """One cloud per scan, at rooms/<name>.ply, with its frame and objects in rooms/<name>.json."""

    def params(self, config: "Config") -> Reader:
        return config.dataset.reader()

    def view(self, item: Item, config: "Config") -> Item:
        return item.showing("files", "details", "folder")

    def size(self, config: "Config", pixels: float) -> float:
        return 6e6

    def run(self, scene: StageScene, params: Reader, folder: Path) -> RoomFacts:
        dataset = scene.work.dataset(params)
        assert isinstance(dataset, ScanDataset)
        # The last scans share out the threads that no further scan will take.
        remaining = len(scene.work.items) - scene.work.items.index(scene.item)
        threads = math.ceil(scene.work.usable_threads() / remaining)
        room = dataset.read_room(scene.item, threads)
        room_files.write(folder / "rooms", scene.name, room)
        for name, array in room.arrays.items():
            with binary.replacing(_array_path(folder, scene, name)) as file:
                np.save(file, array)
        return RoomFacts(
            points=len(room.points),
            names=room.objects.names if room.objects else None,
            left_out_objects=room.objects.left_out if room.objects else (),
            left_out_frames=room.left_out_frames,
        )


def _array_path(folder: Path, scan: StageScene, name: str) -> Path:
    return folder / PRIVATE / f"arrays/{scan.name}.{name}.npy"


def load_room(scan: StageScene) -> Room:
    """For a later stage. Its `arrays` are left on disk: see `load_array`."""
    return room_files.read(scan.folder("rooms") / "rooms", scan.name)


def load_array(scan: StageScene, name: str) -> Array:
    return np.load(_array_path(scan.folder("rooms"), scan, name))
