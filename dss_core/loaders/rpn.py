"""Scene volumes with dense anchor targets, for the region proposal network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import torch

from dss_core import boxes
from dss_core.arrays import ArrayOrTensor, to_numpy
from dss_core.errors import StrPath, reading
from dss_core.formats import anchor_bin, lists, proposal_files
from dss_core.formats.anchor_bin import AnchorTargets
from dss_core.loaders.augment import Augment
from dss_core.loaders.base import Arrays, Batch, Map, StreamOptions
from dss_core.loaders.box_batch import check_weights
from dss_core.loaders.data import Encoder, SplitData
from dss_core.loaders.scenes import SceneLoader
from dss_core.runs import Run
from dss_core.targets import room
from dss_core.targets.anchors import AnchorGrid
from dss_core.targets.dense import DenseTargets, size_groups
from dss_core.targets.options import AnchorOptions
from dss_core.targets.point_counts import PointCounts

_ORIGINAL_VOLUME = {
    "encoding": 102,
    "grid": (208, 208, 100),
    "centre": (0, 3, -0.25),
    "half": (2.6, 2.6, 1.25),
}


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

    def __init__(
        self,
        source: StrPath | Run,
        split: str = "train",
        batch_size: int = 1,
        *,
        training: bool | None = None,
        groups: Sequence[int] | None = None,
        positive_overlap: Sequence[float] | None = None,
        negative_overlap: float = 0.15,
        samples: int = 256,
        pos_weight: float = 1.0,
        neg_weight: float = 1.0,
        regression_weights: Sequence[float] = (1,) * 6,
        encoding: str | int | None = None,
        grid: Sequence[int] | None = None,
        method: str | None = None,
        scale: float | None = None,
        dtype: Any = None,
        augment: Augment | None = None,
        data_root: StrPath | None = None,
        anchor_root: StrPath | None = None,
        anchors: AnchorOptions | None = None,
        **stream: Unpack[StreamOptions],
    ) -> None:
        data = SplitData(source, split, data_root)
        if data.run:
            data.run.require("anchors")
            anchor_root, anchors = data.run.folder / "rpn", data.run.manifest.anchors
        elif anchor_root is None:
            raise ValueError("a list needs anchor_root, the folder of its anchor files")
        else:
            data.use_records(lists.read_scene_list(data.list_path))
        super().__init__(data, batch_size, training, **stream)
        self._anchor_root, self._augment = Path(anchor_root), augment
        if augment:
            self._objects = data.require_run("augment").objects(split)

        self.anchors = AnchorGrid(anchors or AnchorOptions(offset="dss2016"))
        self.groups = size_groups(self.anchors.half_sizes) if groups is None else list(groups)
        self._dense = DenseTargets(
            self.anchors.shape,
            self.groups,
            positive_overlap or [0.35] + [0.3] * max(self.groups, default=0),
            *(negative_overlap, samples, pos_weight, neg_weight, check_weights(regression_weights)),
        )
        defaults = data.config.get("tsdf", {"scene": _ORIGINAL_VOLUME})
        given = {
            "encoding": encoding,
            "grid": grid,
            "method": method,
            "scale": scale,
            "dtype": dtype,
        }
        self._encoder = Encoder.of(defaults, defaults["scene"], given)
        self._box = boxes.upright(defaults["scene"]["centre"], defaults["scene"]["half"])

    def _read_anchors(self, scene: int) -> AnchorTargets:
        path = self._anchor_root / f"{self.scene_names[scene]}.bin"
        with reading(path):
            targets = anchor_bin.read(path)
            self.anchors.check(targets.index)
        return targets

    def _make(self, epoch: int, steps: Sequence[int], each: Map, device: Any) -> list[Arrays]:
        numbers, data = self._scenes(epoch, steps[0]), self._data
        batch, volumes = self._dense.empty(len(numbers)), self._encoder.empty(len(numbers), device)
        angles = np.full(len(numbers), np.nan, np.float32)
        threads = (
            max(self.workers // (self.batch_size * self.prefetch), 1) if each is not map else 1
        )

        def fill(place: int) -> None:
            number = int(numbers[place])
            scene, rng = data.scene_for(number, self._encoder), self._rng(epoch, number)
            if self._augment:
                move = self._augment.draw(rng)
                scene = move.scene(scene, data.config["dataset"]["trim_index"])
                objects = self._objects["box"][slice(*self._objects["starts"][number : number + 2])]
                found = room.analyse(scene)
                index, angles[place] = (
                    self.anchors.non_empty(PointCounts(scene, found)),
                    found.angle,
                )
                targets = self.anchors.targets(
                    index, found.angle, move.boxes(objects) if data.labelled[number] else None
                )
            else:
                targets = self._read_anchors(number)
                angles[place] = data.entries[number].room_angle if data.run else np.nan
            self._dense.fill(batch, place, targets, rng)
            volumes[place] = self._encoder(scene, self._box, device, threads)[0]

        list(each(fill, range(len(numbers))))
        return [{"volume": volumes, **batch, "room_angle": angles, "scene": numbers}]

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
        if self._augment:
            raise ValueError("outputs for augmented scenes do not fit the real ones")
        for name, outputs in (("label", scores), ("regression", regressions)):
            wanted = [tuple(batch[f"{name}_{group}"].shape) for group in range(self._dense.count)]
            if (shapes := [tuple(output.shape) for output in outputs]) != wanted:
                raise ValueError(
                    f"expected outputs shaped like each group's {name}, {wanted}, not {shapes}"
                )
        for place, number in enumerate(batch["scene"].tolist()):
            index = self._read_anchors(number).index
            values = np.zeros((len(index), 7), np.float32)
            for (rows, places), *outputs in zip(
                self._dense.places(index), scores, regressions, strict=True
            ):
                parts = [
                    torch.as_tensor(output[place]).flatten(1)[:, places].float()
                    for output in outputs
                ]
                values[rows] = to_numpy(torch.cat(parts)).T
            path = Path(folder, f"{self.scene_names[number]}.npz")
            proposal_files.write_network_outputs(path, index, values[:, 0], values[:, 1:])
