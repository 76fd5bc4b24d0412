"""What the exports for point detectors share: which objects they hold, and their classes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from dss_core import runs, seeds
from dss_core.arrays import Array
from dss_core.datasets.base import Dataset, Reader
from dss_core.datasets.sample import CLASSES, Classes, ClassNames
from dss_core.datasets.sunrgbd import v2
from dss_core.exports import published
from dss_core.exports.base import label_version, stored
from dss_core.exports.classes import BENCHMARK_CLASSES, ClassSizes
from dss_core.exports.official import OfficialScene
from dss_core.options import PositiveCount
from dss_core.scene import Scene
from dss_core.stages.base import RawStage
from dss_core.stages.work import StageScene, Work

if TYPE_CHECKING:
    from dss_core.config import Config

# Those tools evaluate on what they call val. By the split that a data set is evaluated on:
_THEIR_SPLITS = {
    "test": {"train": "train", "all": "train", "test": "val", "val": "holdout"},
    "val": {"train": "train", "all": "train", "test": "test", "val": "val"},
}


class Params(NamedTuple):
    classes: Classes
    reader: Reader
    seed: int
    splits: dict[str, str]  # their names, by ours


class Exported(Struct, frozen=True):
    """One scene of the export. The lists have an entry per object."""

    labels: list[int]
    sizes: list[list[float]]  # whole length, width and height in metres
    unpublished: int  # objects of the classes that the published labels lack
    left_out: tuple[str, ...]  # a cause for each annotated object that cannot be used
    record: Any  # what the export's own index needs


class PointExport(RawStage):
    points: PositiveCount
    classes: ClassNames | None
    labels: Literal["published", "complete"]

    name: ClassVar[str]

    def __post_init__(self) -> None:
        Classes(self.classes or ()).check()

    def suited_to(self, config: "Config") -> "PointExport":
        if not config.exports_rooms:
            return self
        from dss_core.exports import rooms, scannet

        kinds: dict[str, type[PointExport]]
        kinds = {"votenet": rooms.VoteNetRooms, "mmdet3d": rooms.MmDet3dRooms}
        if config.dataset.kind == "scannet":
            kinds = {"votenet": scannet.VoteNetScanNet, "mmdet3d": scannet.MmDet3dScanNet}
        return kinds[self.name](**asdict(self))

    def classes_for(self, dataset: Dataset) -> tuple[str, ...]:
        """The export's classes by label. Any that the user chose come before the benchmark's."""
        if self.classes:
            return self.classes
        is_benchmark = dataset.kind == "sunrgbd" and dataset.classes == CLASSES
        return BENCHMARK_CLASSES if is_benchmark else dataset.classes

    def params(self, config: "Config") -> Params:
        classes = Classes(self.classes_for(config.dataset), config.dataset.aliases)
        splits = _THEIR_SPLITS[config.dataset.evaluated_on]
        return Params(classes, config.dataset.reader(), config.seed, splits)

    def write(
        self, scene: StageScene, official: OfficialScene, points: Array, params: Params, to: Path
    ) -> Any:
        """Write one scene's files into the folder `to`. Returns its record for the index."""
        raise NotImplementedError

    def run(self, scene: StageScene, params: Params, folder: Path) -> Exported | None:
        """None for a scene without labels, which is not exported."""
        if "v2_labels" in scene.work.inputs:
            selected = self._of_v2(scene, params.classes)
        else:
            selected = _of_own_labels(scene, params.classes)
        if selected is None:
            return None
        official, unpublished, left_out = selected
        points = official.points(self.points, seeds.generator(params.seed, "points", scene.name))
        to = stored(folder, scene)
        to.mkdir(parents=True)
        record = self.write(scene, official, points, params, to)
        sizes = official.sizes().tolist()
        return Exported(official.labels.tolist(), sizes, unpublished, left_out, record)

    def _of_v2(self, scene: StageScene, classes: Classes) -> "Selected | None":
        entry = _v2_labels(scene.work).of(scene.name)
        regions = _v2_regions(scene.work)
        list_2d = regions.of(scene.name) if regions else None
        published_only = regions is not None and self.labels == "published"
        if entry is None or (published_only and list_2d is None):
            return None
        return of_v2_files(scene.load(index=False), entry, list_2d or [], classes, published_only)

    def exported(self, scenes: list[StageScene]) -> list[tuple[StageScene, Exported]]:
        """The scenes that the export holds."""
        done = [scene for scene in scenes if scene.name in scene.work.inputs[self.name]]
        results = [(scene, scene.result(self.name, Exported | None)) for scene in done]
        return [(scene, result) for scene, result in results if result]

    def training_sizes(
        self, exported: list[tuple[StageScene, Exported]], params: Params
    ) -> ClassSizes:
        training = [result for scene, result in exported if scene.item.training]
        labels = np.array([label for result in training for label in result.labels])
        sizes = np.reshape([size for result in training for size in result.sizes], (-1, 3))
        return ClassSizes.of(params.classes.names, labels, sizes)

    def samples(self, work: Work, manifest: runs.Manifest) -> list[StageScene]:
        """All that a finished run could have exported."""
        return work.scenes()

    def has_v2(self, config: "Config", work: Work) -> bool:
        """Whether the export's objects are those of the v2 files."""
        return label_version(config) == "v2"

    def describe(self, config: "Config", work: Work, manifest: runs.Manifest) -> None:
        has_v2 = self.has_v2(config, work)
        if label_version(config):
            manifest.export_labels[self.name] = "v2" if has_v2 else "v1"
        is_paired = has_v2 and _v2_regions(work) is not None
        samples = self.samples(work, manifest)
        results = {scene.name: result for scene, result in self.exported(samples)}
        differing = [result.unpublished for result in results.values() if result.unpublished]
        manifest.exports[self.name] = runs.ExportEntry(
            classes=list(self.classes_for(config.dataset)),
            labels=self.labels if is_paired else "complete",
            objects=sum(len(result.labels) for result in results.values()),
            differing_objects=sum(differing) if is_paired else None,
            differing_scenes=len(differing) if is_paired else None,
            skipped=[sample.name for sample in samples if sample.name not in results],
            left_out_objects={n: list(r.left_out) for n, r in results.items() if r.left_out},
        )


class Selected(NamedTuple):
    scene: OfficialScene
    unpublished: int
    left_out: tuple[str, ...]


def _of_own_labels(scene: StageScene, classes: Classes) -> Selected | None:
    info = scene.info
    if not info.labelled:
        return None
    labels = classes.labels_of(info.names)
    headings = np.array(info.headings)
    official = OfficialScene.of(scene.load(index=False), info.turn, scene.boxes, headings, labels)
    return Selected(official, 0, info.left_out)


def of_v2_files(
    images: Scene,
    entry: v2.Labels,
    list_2d: list[v2.Object2D],
    classes: Classes,
    published_only: bool,
) -> Selected:
    """The depth and colour of `images`, with the camera and objects of SUN RGB-D's v2 files."""
    labels = classes.labels_of(entry.names)
    unpublished = (labels > 0) & ~published.is_published(entry, list_2d)
    if published_only:
        labels[unpublished] = 0
    unturned = Scene(images.depth, entry.K, entry.R, images.rgb)
    regions = published.annotated_regions(entry, list_2d)
    official = OfficialScene.of(unturned, 0, entry.boxes, entry.headings, labels, regions)
    return Selected(official, int(unpublished.sum()), entry.left_out)


def _v2_labels(work: Work) -> v2.Entries[v2.Labels]:
    return work.inputs["v2_labels"].result(v2.FILE_3D, v2.Entries[v2.Labels])


def _v2_regions(work: Work) -> v2.Entries[list[v2.Object2D]] | None:
    return work.inputs["v2_regions"].result(v2.FILE_2D, v2.Entries[list[v2.Object2D]] | None)
