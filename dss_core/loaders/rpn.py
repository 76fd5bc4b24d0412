"""Scene volumes with dense anchor targets, for the region proposal network."""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

from dss_core.arrays import ArrayOrTensor
from dss_core.errors import StrPath
from dss_core.loaders.anchor_samples import AnchorSampleOptions, AnchorSamples
from dss_core.loaders.base import Arrays, Batch, StreamOptions, split_options
from dss_core.loaders.memory import Recycler
from dss_core.loaders.prefetch import Workers
from dss_core.loaders.scenes import SceneLoader
from dss_core.loaders.splits import open_split
from dss_core.runs import Run


class RPNLoaderOptions(AnchorSampleOptions, StreamOptions, total=False):
    """What a sample holds, and how batches are made."""


class RPNLoader(SceneLoader):
    """docs/training.md lists a batch's tensors. Volumes are encoded on demand, which is faster
    than reading stored ones.

    Args:
        source: a run folder, or one of the original's scene lists.
        split: the run's split. For a list it only sets the default of `training`.
        training: shuffle, and skip unlabelled scenes.
        groups: each anchor type's size group; by default 1 for small anchors and 0 for the rest.
        positive_overlap: per group; by default 0.35 for group 0 and 0.3 for the others.
        negative_overlap, samples, pos_weight, neg_weight, regression_weights: see `DenseTargets`.
        encoding, grid, method, scale, dtype: of the volume; by default the run's.
        augment: moves each scene; its anchors are then found and matched anew.
        data_root, anchor_root, anchors: for a list: the folders of its scene and anchor files,
            and their anchors (by default the original's).

    Attributes:
        anchors: the `AnchorGrid`.
        groups: each anchor type's size group.
    """

    _dataset_name = "RPNDataset"

    def __init__(
        self,
        source: StrPath | Run,
        split: str = "train",
        batch_size: int = 1,
        *,
        training: bool | None = None,
        data_root: StrPath | None = None,
        **options: Unpack[RPNLoaderOptions],
    ) -> None:
        stream, sample = split_options(options)
        data = open_split(source, split, data_root)
        self._samples = AnchorSamples(data, **sample)
        super().__init__(data, batch_size, training, **stream)
        self.anchors = self._samples.anchors
        self.groups = self._samples.groups
        self._memory = Recycler()

    def _make(self, epoch: int, steps: Sequence[int], workers: Workers) -> list[Arrays]:
        numbers = self._scenes(epoch, steps[0])
        volumes = self._memory.volumes(self._samples.encoder, len(numbers), workers.gpu)
        rng_for = partial(self._rng, epoch)
        threads = max(workers.count // (self.batch_size * self.prefetch), 1)
        return [self._samples.batch(volumes, numbers, rng_for, workers, threads)]

    def save_outputs(
        self,
        folder: StrPath,
        batch: Batch,
        scores: Sequence[ArrayOrTensor],
        regressions: Sequence[ArrayOrTensor],
    ) -> None:
        """Save a network's outputs for `batch`, for the workflow's `proposals=network`.

        Args:
            scores: per size group, [B, 1, A, X, Y, Z]; higher is more like an object.
            regressions: per size group, [B, 6, A, X, Y, Z].
        """
        self._samples.save_outputs(folder, batch, scores, regressions)
