"""What planning hands to jobs, and what jobs hand to later jobs."""

from typing import Any

import numpy as np
from msgspec import Struct

from dss_core.arrays import Array
from dss_core.datasets.sample import TRAINING_SPLITS
from dss_core.formats.lists import SceneRecord
from dss_core.pipeline.config import Config


class Item(Struct, frozen=True):
    """A raw scene or mesh."""

    name: str
    split: str
    id: int = 0
    files: dict[str, str] = {}  # paths, by role
    details: dict[str, Any] = {}  # whatever else its reader needs
    checksums: dict[str, str] = {}  # of the files, by role
    proposals: dict[str, str] = {}  # "file" and "checksum", where they are made elsewhere

    @property
    def training(self) -> bool:
        return self.split in TRAINING_SPLITS


class Inventory(Struct, frozen=True):
    """The raw data of a run."""

    items: list[Item]
    absent: int = 0  # named by split files, but not there
    unlisted: list[str] = []  # there, but in no split, or of no listed class
    files: dict[str, str] = {}  # of the data set as a whole, by role
    checksums: dict[str, str] = {}


class Job(Struct, frozen=True):
    """All that one process needs to make one entry."""

    stage: str
    shard: int
    key: str
    config: Config
    device: str
    inventories: dict[str, Inventory]  # "scenes" and "meshes", as far as the job covers them
    inputs: dict[str, list[str]]  # keys, by stage

    @property
    def name(self) -> str:
        return f"{self.stage}.{self.shard}"


class Failure(Struct, frozen=True):
    name: str  # of the scene or mesh
    file: str
    cause: str


class SceneInfo(Struct, frozen=True):
    """What a converted scene has beside its `.bin`."""

    name: str
    R: list[list[float]]
    K: list[list[float]]
    height: int
    width: int
    labelled: bool
    turn: float
    names: tuple[str, ...]
    boxes: list[list[float]]
    headings: list[float]
    left_out: tuple[str, ...]  # a cause for each annotated object that cannot be used

    @property
    def record(self) -> SceneRecord:
        R, K = np.array(self.R, np.float32), np.array(self.K, np.float32)
        return SceneRecord(self.name, R, K, self.height, self.width)

    @property
    def box_array(self) -> Array:
        return np.array(self.boxes, np.float32).reshape(-1, 15)


class ExportFacts(Struct, frozen=True):
    """Of a scene in a point detector's export. The lists have an entry per exported object."""

    labels: list[int]
    sizes: list[list[float]]  # whole length, width and height in metres
    unpublished: int
    left_out: tuple[str, ...]


class AnchorFacts(Struct, frozen=True):
    """The lists have an entry per object of a listed class."""

    room_angle: float
    count: int
    best_ious: list[float]
    points: list[int]


class BoxFacts(Struct, frozen=True):
    count: int
    best_ious: list[float]  # per object of a listed class, among proposals alone
