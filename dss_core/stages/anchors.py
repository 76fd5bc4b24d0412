"""The RPN's targets."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dss_core import boxes
from dss_core.datasets.sample import Classes
from dss_core.formats import anchor_bin
from dss_core.stages.anchor_sizes import with_fitted_sizes
from dss_core.stages.base import Stage
from dss_core.stages.facts import AnchorFacts
from dss_core.stages.work import StageScene
from dss_core.targets.options import AnchorOptions

if TYPE_CHECKING:
    from dss_core.config import Config


class Params(NamedTuple):
    anchors: AnchorOptions
    classes: Classes


class Anchors(Stage):
    """Each scene's non-empty anchors with their targets, at rpn/<name>.bin."""

    def params(self, config: "Config") -> Params:
        return Params(config.anchors, config.dataset.class_list)

    def size(self, config: "Config", pixels: float) -> float:
        """About a twelfth of the anchors are kept, at 32 bytes each."""
        return 2.5 * len(config.anchors.half_sizes) * math.prod(config.anchors.shape)

    def run(self, scene: StageScene, params: Params, folder: Path) -> AnchorFacts:
        from dss_core.targets import rois, room
        from dss_core.targets.anchors import MIN_REGRESSED_OVERLAP, AnchorGrid
        from dss_core.targets.point_counts import PointCounts

        grid = AnchorGrid(with_fitted_sizes(params.anchors, scene.work))
        loaded = scene.load(color=False, index=False)
        found = room.analyse(loaded)
        index = grid.non_empty(PointCounts(loaded, found))
        objects = scene.objects(params.classes)["box"]
        known_objects = objects if scene.info.labelled else None
        ignored = scene.ignored(params.classes)["box"]
        targets = grid.targets(index, found.angle, known_objects, ignored)
        anchor_bin.write(folder / f"rpn/{scene.name}.bin", targets)

        near = grid.boxes(index[targets.overlap >= MIN_REGRESSED_OVERLAP], found.angle)
        return AnchorFacts(
            room_angle=found.angle,
            count=len(index),
            best_ious=boxes.iou3d(near, objects).max(axis=0, initial=0).tolist(),
            points=rois.count_points(loaded, objects).tolist(),
        )
