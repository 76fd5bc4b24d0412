"""Augmented batches from LMDB image databases."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import torch

from dss_core import seeds
from dss_core.arrays import Array
from dss_core.datasets.sample import TRAINING_SPLITS
from dss_core.errors import DataError, StrPath
from dss_core.formats import caffe
from dss_core.formats.database import Database, databases_in
from dss_core.images.options import CROP_OUTPUTS, ImageOptions
from dss_core.images.transform import DRAWS, Box, Transform, read_targets
from dss_core.loaders.base import Arrays, Batch, Loader, StreamOptions
from dss_core.loaders.memory import Recycler
from dss_core.loaders.prefetch import Workers
from dss_core.loaders.splits import fingerprint, pinned
from dss_core.runs import Run
from dss_core.tsdf import devices

_IMAGES_PER_TASK = 16


def _plain(value: Any) -> Any:
    """Hydra's nodes, paths and arrays as the plain values that the schema checks."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_plain(item) for item in value]
    if isinstance(value, Path | torch.dtype):
        return str(value).removeprefix("torch.")
    return value.tolist() if hasattr(value, "tolist") else value


class ImageLoader(Loader):
    """Batches of "image", "label", "index" (the record's place), and any weight and extras.

    Args:
        source: a run with crops, an LMDB database, or with `split_db` a folder of databases.
        split: the run's split. For a database it only sets the default of `training`.
        kind: which of a run's crops.
        training: shuffle and augment; else give every record once, in order.
        options: an `ImageOptions`, or Hydra's `images` node; by default the run's.
        **overrides: single options of docs/images.md, and those of every `Loader`.

    Attributes:
        keys: of the records, by "index".
    """

    _encodes = False

    def __init__(
        self,
        source: StrPath | Run,
        split: str = "train",
        *,
        kind: Literal["color", "hha"] = "color",
        training: bool | None = None,
        options: ImageOptions | Mapping[str, Any] | None = None,
        **overrides: Any,
    ) -> None:
        own = StreamOptions.__optional_keys__ - set(ImageOptions.__struct_fields__)
        stream = {key: overrides.pop(key) for key in own & set(overrides)}
        given = (
            msgspec.to_builtins(options)
            if isinstance(options, ImageOptions)
            else _plain(options or {})
        )
        run_id = None
        if Run.is_one(source):
            run = Run.of(source)
            run_id = run.manifest.id
            source = run.crop_database(split, kind)
            config = run.manifest.config
            given = (given or config["images"]) | {"num_labels": len(run.manifest.classes)}
            given["extra_outputs"] = (
                CROP_OUTPUTS if config["crops"]["record"] == "tensor_protos" else {}
            )
        try:
            self.options = o = msgspec.convert(given | _plain(overrides), ImageOptions)
        except msgspec.ValidationError as error:
            raise ValueError(str(error)) from None
        super().__init__(workers=o.workers, prefetch=o.prefetch, **stream)
        self.training = split in TRAINING_SPLITS if training is None else training
        self._transform = Transform(o)
        self._memory = Recycler()

        assert not isinstance(source, Run)
        self._folder = pinned(source)
        paths = databases_in(self._folder) if o.split_db else [self._folder]
        databases = [Database(path, o.limit) for path in paths]
        records = [(database, key) for database in databases for key in database.keys]
        self._records = records[: o.limit]
        self.keys = [key for _, key in self._records]
        sizes = [len(database.keys) for database in databases]
        self._database_of = np.repeat(np.arange(len(sizes)), sizes)[: o.limit]  # by record
        self._database_count = len(databases)
        self._order: tuple[tuple[int, ...], Array] | None = None
        self._counts: dict[int, Array] = {}  # by world size
        if o.split_db:
            self._records_per_rank()
        if not self._records:
            raise DataError(source, "there are no records")
        first_database, first_key = self._records[0]
        contents = fingerprint(run_id, self.keys, bytes(first_database[first_key]))
        self._origin = f"records {contents}, training={self.training}"

        # The first record fixes the size where there is no crop, and shows wrong options early.
        with self._blaming(0):
            image, self._example, box = self._read(0)
            size = self._transform.windows(image, box, None)[2]
        self._shape = (1 if self.training else o.test_views, o.channels, *size)

    @contextmanager
    def _blaming(self, index: int) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError) as error:
            database, key = self._records[index]
            raise DataError(database.path, f"record {repr(key)[1:]}: {error}") from error

    def _read(self, index: int) -> tuple[caffe.Image, dict[str, Array], Box | None]:
        database, key = self._records[index]
        record = database[key]
        kind = self.options.record
        is_protos = caffe.is_tensor_protos(record) if kind == "auto" else kind == "tensor_protos"
        image, arrays = (caffe.read_tensor_protos if is_protos else caffe.read_datum)(record)
        return image, *read_targets(self.options, arrays)

    def _records_per_rank(self) -> Array:
        """With `split_db`, where the databases are dealt out to the ranks."""
        ranks = self.world_size
        if ranks not in self._counts:
            if self._database_count < ranks:
                raise DataError(
                    self._folder,
                    f"split_db needs {ranks} databases in it, not {self._database_count}",
                )
            counts = np.bincount(self._database_of % ranks, minlength=ranks)
            if not counts.all():
                raise DataError(self._folder, "there are no records for one of the ranks")
            self._counts[ranks] = counts
        return self._counts[ranks]

    def _length(self) -> int:
        if self.options.split_db:
            return -(-int(self._records_per_rank().max()) // self.options.batch_size)
        return self._steps_through(len(self._records), self.options.batch_size)

    def _sizes(self) -> list[int]:
        return [len(self._records), self.options.batch_size]

    def _epoch_order(self, epoch: int) -> Array:
        """The records of an epoch: all of them, or with `split_db` this rank's."""
        order = np.arange(len(self._records))
        count = len(order)
        if self.options.split_db:
            order = order[self._database_of % self.world_size == self.rank]
            count = self._records_per_rank().max()  # a rank with fewer starts them again
        return np.resize(self._rng(epoch).permutation(order), count) if self.training else order

    def _indices(self, epoch: int, step: int) -> Array:
        known = self._order
        key = (self.seed, epoch, self.rank, self.world_size)
        if known is None or known[0] != key:
            known = self._order = (key, self._epoch_order(epoch))
        size = self.options.batch_size
        if self.options.split_db:
            return known[1][step * size : (step + 1) * size]
        return self._share(known[1], step, size, self.training)

    def _make(self, epoch: int, steps: Sequence[int], workers: Workers) -> list[Arrays]:
        o = self.options
        indices = self._indices(epoch, steps[0])
        views, channels, height, width = self._shape
        dtype = np.uint8 if o.normalise_on_device else np.float32
        nhwc = o.layout == "nhwc"
        shape = (height, width, channels) if nhwc else (channels, height, width)
        images = self._memory.empty((len(indices), views, *shape), dtype)
        planar = images.transpose(0, 1, 4, 2, 3) if nhwc else images
        targets = {
            name: np.empty((len(indices), *np.shape(value)), value.dtype)
            for name, value in self._example.items()
        }

        def fill(first: int) -> None:
            for place, index in enumerate(
                indices[first : first + _IMAGES_PER_TASK].tolist(), first
            ):
                with self._blaming(index):
                    image, found, box = self._read(index)
                    draws = (
                        seeds.uniforms(DRAWS, self.seed, epoch, index) if self.training else None
                    )
                    self._transform(image, box, draws, planar[place])
                    for name, value in found.items():
                        if value.dtype != targets[name].dtype:
                            raise ValueError(
                                f"its {name} is {value.dtype}, unlike the first record's"
                            )
                        targets[name][place] = value

        list(workers.map(fill, range(0, len(indices), _IMAGES_PER_TASK)))
        batch = torch.from_numpy(images if views > 1 else images[:, 0])
        return [
            {
                "image": batch if o.normalise_on_device else batch.to(getattr(torch, o.dtype)),
                **targets,
                "index": indices,
            }
        ]

    def _finished(self, batch: Batch) -> Batch:
        if self.options.normalise_on_device:
            shape = (-1,) if self.options.layout == "nhwc" else (-1, 1, 1)
            image = batch["image"]
            mean = devices.to_tensor(self._transform.mean, image.device).view(shape)
            gain = devices.to_tensor(self._transform.gain, image.device).view(shape)
            batch["image"] = (image - mean).mul_(gain).to(getattr(torch, self.options.dtype))
        return batch
