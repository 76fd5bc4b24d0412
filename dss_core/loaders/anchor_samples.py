"""Makes the volumes and anchor targets of chosen scenes, for `RPNLoader` and `RPNDataset`."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import torch

from dss_core import boxes
from dss_core.arrays import Allocate, Array, ArrayOrTensor, to_numpy
from dss_core.errors import StrPath, reading
from dss_core.formats import anchor_bin, columns, proposal_files
from dss_core.formats.anchor_bin import AnchorTargets
from dss_core.loaders.augment import Augment, Similarity
from dss_core.loaders.base import Arrays, Batch
from dss_core.loaders.box_batch import check_weights
from dss_core.loaders.prefetch import Workers
from dss_core.loaders.reopened import Reopened
from dss_core.loaders.splits import Split
from dss_core.scene import Scene
from dss_core.targets import room
from dss_core.targets.anchors import AnchorGrid
from dss_core.targets.dense import DenseTargets, size_groups
from dss_core.targets.options import AnchorOptions
from dss_core.targets.point_counts import PointCounts


class AnchorSampleOptions(TypedDict, total=False):
    """What a scene's sample holds. `AnchorSamples` has their defaults."""

    groups: Sequence[int] | None
    positive_overlap: Sequence[float] | None
    negative_overlap: float
    samples: int
    pos_weight: float
    neg_weight: float
    regression_weights: Sequence[float]
    encoding: str | int | None
    grid: Sequence[int] | None
    method: str | None
    scale: float | None
    dtype: Any
    augment: Augment | None
    anchor_root: StrPath | None
    anchors: AnchorOptions | None


class AnchorSamples(Reopened):
    """The scenes of a split, with their anchors. `RPNLoader` describes the options."""

    def __init__(
        self,
        split: Split,
        *,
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
        anchor_root: StrPath | None = None,
        anchors: AnchorOptions | None = None,
    ) -> None:
        self._split = split
        self._stored = split.anchors(anchor_root, anchors)
        self._augment = augment
        if augment:
            self._run = split.run_for("augment")
            self._trim_index = self._run.manifest.config["dataset"]["trim_index"]
            _ = self._annotated  # opened now, so that workers share it

        self.anchors = AnchorGrid(self._stored.options)
        self.groups = size_groups(self.anchors.half_sizes) if groups is None else list(groups)
        self._dense = DenseTargets(
            shape=self.anchors.shape,
            groups=self.groups,
            positive_overlap=positive_overlap or [0.35] + [0.3] * max(self.groups, default=0),
            negative_overlap=negative_overlap,
            samples=samples,
            pos_weight=pos_weight,
            neg_weight=neg_weight,
            regression_weights=check_weights(regression_weights),
        )
        self.encoder = split.volumes.scene.updated(
            encoding=encoding, grid=grid, method=method, scale=scale, dtype=dtype
        )
        self._box = boxes.upright(split.volumes.scene_centre, split.volumes.scene_half)

    @cached_property
    def _annotated(self) -> tuple[dict[str, Array], ...]:
        """The columns of the split's objects, and of its ignored ones."""
        return self._run.objects(self._split.name), self._run.ignored(self._split.name)

    def _read_anchors(self, scene: int) -> AnchorTargets:
        path = self._stored.files[scene]
        with reading(path):
            targets = anchor_bin.read(path)
            self.anchors.check(targets.index)
        return targets

    def _match_anchors(
        self, number: int, moved: Scene, move: Similarity
    ) -> tuple[AnchorTargets, float]:
        """The anchors and room angle of an augmented scene."""
        objects, ignored = (move.boxes(columns.group(t, number)["box"]) for t in self._annotated)
        found = room.analyse(moved)
        index = self.anchors.non_empty(PointCounts(moved, found))
        known_objects = objects if self._split.labelled[number] else None
        return self.anchors.targets(index, found.angle, known_objects, ignored), found.angle

    def batch(
        self,
        volumes: ArrayOrTensor,
        numbers: Array,
        rng_for: Callable[[int], np.random.Generator],
        workers: Workers,
        threads: int,
        zeros: Allocate = np.zeros,
    ) -> Arrays:
        """The batch of the scenes `numbers` [B].

        Args:
            volumes: room for their B volumes.
            rng_for: from a scene's number, what its augmentation and negatives are drawn with.
            threads: that encode one scene.
            zeros: makes the target maps.
        """
        batch = self._dense.empty(len(numbers), zeros)
        angles = self._stored.room_angles[numbers]

        def fill(place: int) -> None:
            number = int(numbers[place])
            scene = self._split.images_for(number, self.encoder)
            rng = rng_for(number)
            if self._augment:
                move = self._augment.draw(rng)
                scene = move.scene(scene, self._trim_index)
                targets, angles[place] = self._match_anchors(number, scene, move)
            else:
                targets = self._read_anchors(number)
            self._dense.fill(batch, place, targets, rng)
            self.encoder(scene, self._box, workers.gpu, threads, out=volumes[place : place + 1])

        list(workers.map(fill, range(len(numbers))))
        labelled = self._split.labelled[numbers]
        others = {"room_angle": angles, "scene": numbers, "labelled": labelled}
        return {"volume": volumes} | batch | others

    def save_outputs(
        self,
        folder: StrPath,
        batch: Batch,
        scores: Sequence[ArrayOrTensor],
        regressions: Sequence[ArrayOrTensor],
    ) -> None:
        """See `RPNLoader.save_outputs`."""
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
            path = Path(folder, f"{self._split.records[number].name}.npz")
            proposal_files.write_network_outputs(path, index, values[:, 0], values[:, 1:])
