"""Proposals with their classes, regressions and 2D regions."""

import numpy as np

from dss_core import seeds
from dss_core.arrays import Array
from dss_core.formats import anchor_bin, binary
from dss_core.pipeline.context import Context
from dss_core.pipeline.records import SceneInfo
from dss_core.pipeline.store import private_array
from dss_core.scene import Scene
from dss_core.targets import classification, proposals, tables
from dss_core.targets.anchors import AnchorGrid
from dss_core.targets.point_counts import PointCounts
from dss_core.targets.room import Room


def propose(context: Context) -> None:
    options, grid = context.config.proposals, AnchorGrid(context.config.anchors)
    anchors, angles = context.input("anchors"), context.notes("anchors", "angles", float)
    training = {item.name for item in context.items if item.training}

    def from_geometry(name: str, scene: Scene) -> tuple[Array, Array]:
        index = anchor_bin.read(anchors / "rpn" / f"{name}.bin").index
        contents = np.unpackbits(np.load(private_array(anchors, name)), 1, scene.width).view(bool)
        counts = PointCounts(scene, Room(angles[name], contents))
        scores = proposals.geometric_scores(grid, index, counts, options.margin)
        rows = proposals.choose(grid, index, angles[name], scores, options)
        return grid.boxes(index[rows], angles[name]), scores[rows]

    def propose_one(info: SceneInfo) -> int:
        scene, objects = context.load(info), context.objects(info)
        found, scores = from_geometry(info.name, scene)
        parts = {tables.PROPOSAL: found}
        if info.name in training:
            rng = seeds.generator(context.config.seed, "jitter", info.name)
            parts[tables.OBJECT] = objects["box"] if options.add_objects else found[:0]
            parts[tables.JITTERED] = proposals.jitter(
                objects["box"], options.jittered_copies, options.jitter, rng
            )
        rows = classification.label(
            scene, np.vstack([*parts.values()]), objects, options.positive_iou
        )
        rows["source"] = np.repeat([*parts], [len(part) for part in parts.values()])
        rows["score"][: len(scores)] = scores
        with binary.replacing(private_array(context.folder, info.name)) as file:
            np.save(file, rows)
        return len(rows)

    context.note("counts", context.each_scene(propose_one))
