"""Reading a finished run: its manifest, lists and scenes."""

from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from dss_core.arrays import Array
from dss_core.errors import DataError, StrPath, reading
from dss_core.formats import columns, lists
from dss_core.formats.lists import BoxListOptions, SceneRecord
from dss_core.scene import Scene
from dss_core.summary import FILE as SUMMARY
from dss_core.summary import Summary
from dss_core.targets.options import AnchorOptions
from dss_core.targets.statistics import Standardiser, Statistics

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
CONFIG = "config.yaml"
STATISTICS = "lists/statistics.json"


class SceneEntry(Struct, frozen=True):
    name: str
    id: int
    split: str
    labelled: bool
    turn: float  # radians about z by which the scene was turned to face +y
    room_angle: float | None  # radians; None without the anchors stage
    fingerprint: str  # of the raw files' contents


class MeshEntry(Struct, frozen=True):
    name: str
    split: str
    label: int
    fingerprint: str


class Split(Struct, frozen=True):
    scenes: int
    training: bool
    box_list: BoxListOptions


class ExportEntry(Struct, frozen=True):
    """What a VoteNet or MMDetection3D export holds."""

    classes: list[str]  # by label, from 0
    labels: str  # "published" or "complete"
    objects: int
    # How many objects of its classes the complete labels have and the published ones lack, and in
    # how many scenes. None unless it was made from both of SUN RGB-D's v2 files.
    differing_objects: int | None
    differing_scenes: int | None
    skipped: list[str]  # scenes that have no such labels
    left_out_objects: dict[str, list[str]]  # as in the manifest, for the labels that it used


class Manifest(Struct, frozen=True):
    format_version: int
    id: str
    device: str  # that encoded the volumes
    versions: dict[str, str]
    config: dict[str, Any]
    anchors: AnchorOptions  # as used, with any fitted sizes
    export_labels: dict[str, str]  # "v1" or "v2", for exports of SUN RGB-D
    stages: list[str]
    classes: list[str]  # by label
    splits: dict[str, Split]
    absent: int  # scenes that the split files name, but that were not there
    unlisted: list[str]  # scenes in no split and meshes of no class, which were left out
    unlabelled: list[str]
    failed: list[dict[str, str]]  # name, file, cause
    scenes: list[SceneEntry]  # as in the lists: by id, but unlabelled training scenes last
    meshes: list[MeshEntry]
    left_out_objects: dict[str, list[str]] = {}  # by scene, a cause for each unusable object
    exports: dict[str, ExportEntry] = {}


class _Versioned(Struct):
    format_version: int


class Run:
    """A run folder, such as "out/latest". It stays on the run that a link pointed to at first."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder).expanduser().resolve()
        path = self.folder / MANIFEST
        if not path.exists():
            raise DataError(folder, f"not a finished run, such as out/latest: it has no {MANIFEST}")
        with reading(path):
            data = path.read_bytes()
            version = msgspec.json.decode(data, type=_Versioned).format_version
            if version > FORMAT_VERSION:
                raise ValueError(f"its format {version} needs a later release of dss-core")
            self.manifest = msgspec.json.decode(data, type=Manifest)

    @classmethod
    def of(cls, source: "StrPath | Run") -> "Run":
        return source if isinstance(source, Run) else cls(source)

    @staticmethod
    def is_one(source: "StrPath | Run") -> bool:
        return isinstance(source, Run) or Path(source, MANIFEST).expanduser().exists()

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    def require(self, stage: str) -> None:
        if stage not in self.manifest.stages:
            raise DataError(self.folder, f"this run was made without the {stage} stage")

    def entries(self, split: str) -> list[SceneEntry]:
        """The split's scenes, in the order of its lists."""
        if split not in self.manifest.splits:
            known = ", ".join(self.manifest.splits) or "none"
            raise DataError(self.folder, f"no split {split!r}; the splits are: {known}")
        return [entry for entry in self.manifest.scenes if entry.split == split]

    @cached_property
    def summary(self) -> Summary:
        with reading(path := self.folder / SUMMARY):
            return msgspec.json.decode(path.read_bytes(), type=Summary)

    @cached_property
    def records(self) -> dict[str, SceneRecord]:
        """Every scene's camera and size, by name."""
        paths = [self.folder / f"lists/rpn_{split}.list" for split in self.manifest.splits]
        paths += self.folder.glob("lists/rpn_*_unlabelled.list")
        return {record.name: record for path in paths for record in lists.read_scene_list(path)}

    def scene(self, name: str) -> Scene:
        record = self.records[name]
        path = self.folder / "scenes" / f"{name}.bin"
        return Scene.load(path, record.K, record.R, record.height, record.width)

    def boxes(self, split: str) -> dict[str, Array]:
        """The columns of the split's proposals. Scene i has rows starts[i] to starts[i + 1]."""
        self.require("boxes")
        self.entries(split)
        return columns.read(self.folder / f"lists/boxes_{split}")

    @cached_property
    def standardiser(self) -> Standardiser:
        """Applies and undoes the training split's regression statistics."""
        self.require("boxes")
        with reading(path := self.folder / STATISTICS):
            return Standardiser(msgspec.json.decode(path.read_bytes(), type=Statistics))

    def objects(self, split: str) -> dict[str, Array]:
        """The columns of the split's annotated objects of listed classes, likewise."""
        self.entries(split)
        return columns.read(self.folder / f"lists/objects_{split}")
