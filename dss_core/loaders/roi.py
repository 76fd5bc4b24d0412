"""Whole colour and HHA images with their regions, for the 2D stream."""

from collections.abc import Sequence
from typing import Unpack

from dss_core.errors import StrPath
from dss_core.loaders.base import Arrays, StreamOptions, split_options
from dss_core.loaders.prefetch import Workers
from dss_core.loaders.region_samples import RegionOptions, RegionSamples, join_regions
from dss_core.loaders.scenes import SceneLoader
from dss_core.loaders.splits import open_split
from dss_core.runs import Run


class ROILoaderOptions(RegionOptions, StreamOptions, total=False):
    """What a sample holds, and how batches are made."""


class ROILoader(SceneLoader):
    """docs/training.md lists a batch's tensors.

    Args:
        source: a run folder, or one of the original's 2D lists.
        split: the run's split. For a list it only sets the default of `training`.
        training: shuffle, and skip unlabelled scenes; else give every scene's proposals.
        every_row: without `training`, also give the boxes that a training split adds from its
            labels. That suits feature extraction, but not scoring.
        box: which 2D box of each proposal.
        order: "roi_align" for (image, left, top, right + 1, bottom + 1) × scale, or "dss2016" for
            (image, top, bottom, left, right) × scale - 1. By default the run's rois.order.
        rois_per_image: pad each image's regions with zeros to this many.
        image_size: (height, width) that images are scaled to fit.
        hha: whether to give HHA images too.
        data_root, hha_root: for a list: the folders of its colour and HHA `.tensor` files.
    """

    _dataset_name = "ROIDataset"
    _encodes = False

    def __init__(
        self,
        source: StrPath | Run,
        split: str = "train",
        batch_size: int = 1,
        *,
        training: bool | None = None,
        data_root: StrPath | None = None,
        **options: Unpack[ROILoaderOptions],
    ) -> None:
        stream, sample = split_options(options)
        data = open_split(source, split, data_root)
        self._samples = RegionSamples(data, training=training, **sample)
        super().__init__(data, batch_size, training, **stream)

    def _make(self, epoch: int, steps: Sequence[int], workers: Workers) -> list[Arrays]:
        numbers = self._scenes(epoch, steps[0])
        images = self._samples.images(numbers, workers)
        regions = join_regions([self._samples.regions(number) for number in numbers])
        return [images | regions | self._samples.facts(numbers)]
