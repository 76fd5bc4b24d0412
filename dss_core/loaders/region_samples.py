"""Makes the images and 2D regions of chosen scenes, for `ROILoader` and `ROIDataset`."""

import operator
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Literal, TypedDict

import numpy as np

from dss_core.arrays import Allocate, Array
from dss_core.errors import StrPath
from dss_core.images import frames
from dss_core.loaders.prefetch import Workers
from dss_core.loaders.reopened import Reopened
from dss_core.loaders.splits import Regions, Split
from dss_core.targets.tables import NO_LABEL

# The arrays with a row per region, for a scene that has none.
NO_REGIONS = {
    "rois": np.zeros((0, 4), np.float32),
    "label": np.zeros(0, np.int64),
    "row": np.zeros(0, np.int64),
}


class RegionOptions(TypedDict, total=False):
    """What an image's sample holds. `RegionSamples` has their defaults."""

    every_row: bool
    box: Literal["tight", "full"]
    order: Literal["roi_align", "dss2016"] | None
    rois_per_image: int | None
    image_size: tuple[int, int]
    hha: bool
    hha_root: StrPath | None


class RegionSamples(Reopened):
    """The scenes of a split, with their regions. `ROILoader` describes the options."""

    def __init__(
        self,
        split: Split,
        *,
        training: bool | None,
        every_row: bool = False,
        box: Literal["tight", "full"] = "tight",
        order: Literal["roi_align", "dss2016"] | None = None,
        rois_per_image: int | None = None,
        image_size: tuple[int, int] = frames.SIZE,
        hha: bool = True,
        hha_root: StrPath | None = None,
    ) -> None:
        self._split = split
        self._counts = np.array([len(regions.labels) for regions in self._regions])
        if not (split.is_training(training) or every_row):
            self._counts = split.proposal_counts(np.r_[0, np.cumsum(self._counts)])
        self._readers = split.image_readers(hha, hha_root)
        self._order = order or split.roi_order
        if box not in ("tight", "full") or self._order not in ("roi_align", "dss2016"):
            raise ValueError("box is tight or full, and order is roi_align or dss2016")
        if rois_per_image is not None and rois_per_image < (most := self._counts.max()):
            raise ValueError(f"rois_per_image must be at least {most}, or regions would be lost")
        self._box = box
        self._rois_per_image = rois_per_image
        self._image_size = image_size

    @cached_property
    def _regions(self) -> list[Regions]:
        return self._split.regions()

    def images(
        self, numbers: Array, workers: Workers, allocate: Allocate = np.empty
    ) -> dict[str, Array]:
        """Of the scenes `numbers` [B]: "image", and if wanted "hha", float32 [B, 3, H, W]."""
        images = {}
        reads = []
        for kind, read in self._readers.items():
            images[kind] = allocate((len(numbers), 3, *self._image_size), np.float32)
            reads += [partial(read, n, out) for n, out in zip(numbers, images[kind], strict=True)]
        list(workers.map(operator.call, reads))
        return images

    def facts(self, numbers: Array) -> dict[str, Array]:
        """Of the scenes `numbers` [B]: "scale", "scene" and "labelled", each [B]."""
        scales = np.array([self._scale(number) for number in numbers], np.float32)
        return {"scale": scales, "scene": numbers, "labelled": self._split.labelled[numbers]}

    def regions(self, scene: int) -> dict[str, Array]:
        """One scene's "rois" [N, 4], in pixels of the scaled image, "label" [N] and "row" [N]."""
        count = self._counts[scene]
        scale = self._scale(scene)
        bounds = getattr(self._regions[scene], self._box)[:count].astype(np.float32)
        top, bottom, left, right = bounds.T
        if self._order == "dss2016":
            corners = bounds * scale - 1
        else:
            corners = np.stack([left, top, right + 1, bottom + 1], axis=1) * scale
        missing = (self._rois_per_image or count) - count
        labels = np.pad(self._regions[scene].labels[:count].astype(np.int64), (0, missing))
        if not self._split.labelled[scene]:
            labels[:] = NO_LABEL
        return {
            "rois": np.pad(corners.astype(np.float32), ((0, missing), (0, 0))),
            "label": labels,
            "row": np.pad(np.arange(count), (0, missing), constant_values=-1),
        }

    def _scale(self, scene: int) -> float:
        record = self._split.records[scene]
        return frames.scale_to_fit(record.height, record.width, self._image_size)


def join_regions(scenes: Sequence[dict[str, Array]]) -> dict[str, Array]:
    """The regions of a batch's scenes, end to end. Each of "rois" [N, 5] starts with its scene's
    place in the batch, except that padding stays all zeros."""
    # The last batch of a rank may have no scene, but still needs each array's shape and type.
    joined = {
        name: np.concatenate([empty, *(scene[name] for scene in scenes)])
        for name, empty in NO_REGIONS.items()
    }
    counts = [len(scene["row"]) for scene in scenes]
    places = np.repeat(np.arange(len(scenes), dtype=np.float32), counts)
    places[joined["row"] < 0] = 0
    joined["rois"] = np.c_[places, joined["rois"]]
    return joined
