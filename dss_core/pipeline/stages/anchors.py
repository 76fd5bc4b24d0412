"""The RPN's targets."""

import numpy as np
from msgspec.structs import replace

from dss_core import boxes
from dss_core.formats import anchor_bin, binary
from dss_core.pipeline.context import Context
from dss_core.pipeline.records import AnchorFacts, SceneInfo
from dss_core.pipeline.refusal import Refusal
from dss_core.pipeline.store import private_array
from dss_core.targets import anchor_fit, rois, room
from dss_core.targets.anchors import MIN_REGRESSED_OVERLAP, AnchorGrid
from dss_core.targets.point_counts import PointCounts


def fit_sizes(context: Context) -> None:
    options, objects = context.config.anchors, context.training_objects()
    if not len(objects):
        raise Refusal("anchors=fit needs objects of listed classes in a training split")
    sizes = anchor_fit.fit(objects["box"][:, boxes.HALF], options.clusters, context.config.seed)
    context.note("fit", {"": replace(options, half_sizes=sizes)})


def match(context: Context) -> None:
    grid = AnchorGrid(context.anchor_options())

    def match_one(info: SceneInfo) -> AnchorFacts:
        scene = context.load(info)
        found = room.analyse(scene)
        index = grid.non_empty(PointCounts(scene, found))
        annotated = context.objects(info)["box"]
        targets = grid.targets(index, found.angle, annotated if info.labelled else None)
        anchor_bin.write(context.folder / "rpn" / f"{info.name}.bin", targets)
        with binary.replacing(private_array(context.folder, info.name)) as file:
            np.save(file, np.packbits(found.contents, axis=1))
        near = index[targets.overlap >= MIN_REGRESSED_OVERLAP]
        best = boxes.iou3d(grid.boxes(near, found.angle), annotated).max(axis=0, initial=0)
        return AnchorFacts(
            found.angle, len(index), best.tolist(), rois.count_points(scene, annotated).tolist()
        )

    context.note("facts", context.each_scene(match_one))
