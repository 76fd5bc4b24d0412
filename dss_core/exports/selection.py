"""Which of a scene's objects the point detectors' exports hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dss_core.datasets.sample import Sample, class_labels
from dss_core.datasets.sunrgbd_v2 import Labels, Object2D
from dss_core.exports import published
from dss_core.exports.official import OfficialScene
from dss_core.scene import Scene


@dataclass(frozen=True)
class Selected:
    scene: OfficialScene
    left_out: tuple[str, ...]  # a cause for each annotated object that cannot be used
    unpublished: int = 0  # objects of the classes that the published labels lack


@dataclass(frozen=True)
class Selection:
    classes: Sequence[str]
    aliases: Mapping[str, str]
    published_only: bool

    def of_sample(self, sample: Sample) -> Selected:
        """Every object of the classes."""
        labels = class_labels(sample.names, self.classes, self.aliases)
        scene = OfficialScene.of(sample.scene, sample.turn, sample.boxes, sample.headings, labels)
        return Selected(scene, sample.left_out)

    def of_v2(self, images: Scene, entry: Labels, list_2d: Sequence[Object2D]) -> Selected:
        """The depth and colour of `images`, with the camera and objects of SUN RGB-D's v2 files."""
        labels = class_labels(entry.names, self.classes, self.aliases)
        unpublished = (labels > 0) & ~published.is_published(entry, list_2d)
        if self.published_only:
            labels[unpublished] = 0
        unturned = Scene(images.depth, entry.K, entry.R, images.rgb)
        regions = published.annotated_regions(entry, list_2d)
        scene = OfficialScene.of(unturned, 0, entry.boxes, entry.headings, labels, regions)
        return Selected(scene, entry.left_out, int(unpublished.sum()))
