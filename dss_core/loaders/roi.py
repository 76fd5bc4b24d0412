"""Whole colour and HHA images with their regions, for the 2D stream."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np

from dss_core.arrays import Array
from dss_core.errors import DataError, StrPath
from dss_core.formats import images, lists, tensor
from dss_core.images import frames
from dss_core.loaders.base import Arrays, Map, StreamOptions
from dss_core.loaders.data import SplitData
from dss_core.loaders.scenes import SceneLoader
from dss_core.runs import Run


class ROILoader(SceneLoader):
    """docs/training.md lists a batch's tensors.

    Args:
        source: a run folder, or one of the original's 2D lists.
        split: the run's split. For a list it only sets the default of `training`.
        training: shuffle, and skip unlabelled scenes.
        box: which 2D box of each proposal.
        order: "roi_align" for (image, left, top, right + 1, bottom + 1) × scale, or "dss2016" for
            (image, top, bottom, left, right) × scale - 1. By default the run's rois.order.
        rois_per_image: pad each image's regions with zeros to this many.
        image_size: (height, width) that images are scaled to fit.
        hha: whether to give HHA images too.
        data_root, hha_root: for a list: the folders of its colour and HHA `.tensor` files.
    """

    def __init__(
        self,
        source: StrPath | Run,
        split: str = "train",
        batch_size: int = 1,
        *,
        training: bool | None = None,
        box: Literal["tight", "full"] = "tight",
        order: Literal["roi_align", "dss2016"] | None = None,
        rois_per_image: int | None = None,
        image_size: tuple[int, int] = frames.SIZE,
        hha: bool = True,
        data_root: StrPath | None = None,
        hha_root: StrPath | None = None,
        **stream: Unpack[StreamOptions],
    ) -> None:
        data = SplitData(source, split, data_root)
        if data.run:
            for stage in ("boxes", "hha")[: 1 + hha]:
                data.run.require(stage)
        elif hha and hha_root is None:
            raise ValueError("a list needs hha_root, the folder of its HHA tensors, or hha=False")
        path = data.run.folder / f"lists/boxes2d_{split}.list" if data.run else data.list_path
        records = list(lists.read_roi_list(path))
        if not data.run:
            data.use_records([record for record, _ in records])
        super().__init__(data, batch_size, training, **stream)
        self._rows = [rows for _, rows in records]
        self._box, self._order = (
            box,
            order or data.config.get("rois", {"order": "roi_align"})["order"],
        )
        if box not in ("tight", "full") or self._order not in ("roi_align", "dss2016"):
            raise ValueError("box is tight or full, and order is roi_align or dss2016")
        if rois_per_image is not None and rois_per_image < (most := max(map(len, self._rows))):
            raise ValueError(f"rois_per_image must be at least {most}, or regions would be lost")
        self._rois_per_image, self._shape = rois_per_image, (3, *image_size)
        self._roots = {"image": data.root} | ({"hha": Path(hha_root or "")} if hha else {})

    def _read_image(self, kind: str, scene: int, out: Array) -> None:
        name, run = self.scene_names[scene], self._data.run
        if run is None:
            path = self._roots[kind] / f"{name}.tensor"
            stored = tensor.read(path)[0][1]
            if stored.shape[-3:] != out.shape or stored.size != out.size:
                raise DataError(path, f"its shape is {list(stored.shape)}, not {list(out.shape)}")
            out[...] = stored
        elif kind == "hha":
            frames.prepare(images.read_rgb(run.folder / f"hha/{name}.png"), out)
        else:
            frames.prepare(np.asarray(self._data.scene(scene, index=False).rgb), out)

    def _regions(self, place: int, scene: int, scale: float) -> dict[str, Array]:
        rows = self._rows[scene]
        top, bottom, left, right = rows[self._box].T
        if self._order == "dss2016":
            corners = rows[self._box] * scale - 1
        else:
            corners = np.stack([left, top, right + 1, bottom + 1], axis=1) * scale
        missing = (self._rois_per_image or len(rows)) - len(rows)
        rois = np.c_[np.full(len(rows), place), corners].astype(np.float32)
        return {
            "rois": np.pad(rois, ((0, missing), (0, 0))),
            "label": np.pad(rows["label"].astype(np.int64), (0, missing)),
            "row": np.pad(np.arange(len(rows)), (0, missing), constant_values=-1),
        }

    def _make(self, epoch: int, steps: Sequence[int], each: Map, device: Any) -> list[Arrays]:
        numbers = self._scenes(epoch, steps[0])
        batch = {kind: np.empty((len(numbers), *self._shape), np.float32) for kind in self._roots}
        tasks = [
            (kind, n, out) for kind in batch for n, out in zip(numbers, batch[kind], strict=True)
        ]
        list(each(lambda task: self._read_image(*task), tasks))
        records = [self._data.records[number] for number in numbers]
        scales = [frames.scale_to_fit(r.height, r.width, self._shape[1:]) for r in records]
        parts = [
            self._regions(i, *each_scene)
            for i, each_scene in enumerate(zip(numbers, scales, strict=True))
        ]
        for name, none in self._regions(0, 0, 1).items():
            batch[name] = np.concatenate([none[:0], *(part[name] for part in parts)])
        return [batch | {"scale": np.array(scales, np.float32), "scene": numbers}]
