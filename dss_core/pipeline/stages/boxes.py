"""Proposals with their classes, regressions and 2D regions."""

from pathlib import Path

import numpy as np

from dss_core import boxes, seeds
from dss_core.arrays import Array
from dss_core.errors import DataError, reading
from dss_core.formats import anchor_bin, binary, proposal_files
from dss_core.pipeline.context import Context, changed
from dss_core.pipeline.hashing import content_of
from dss_core.pipeline.records import AnchorFacts, BoxFacts, Failure, Item, SceneInfo
from dss_core.pipeline.store import private_array
from dss_core.scene import Scene
from dss_core.targets import classification, proposals, tables
from dss_core.targets.anchors import AnchorGrid
from dss_core.targets.options import ProposalOptions
from dss_core.targets.point_counts import PointCounts
from dss_core.targets.room import Room


def _imported(item: Item, options: ProposalOptions) -> tuple[Array, Array]:
    path = item.proposals["file"]
    found, scores = proposal_files.read_proposals(path)
    with reading(path):
        rows = boxes.nms(found, scores, 1.0, options.limit)
    return found[rows], scores[rows]


def propose(context: Context) -> None:
    options, grid = context.config.proposals, AnchorGrid(context.anchor_options())
    anchors, items = (
        context.notes("anchors", "facts", AnchorFacts),
        {i.name: i for i in context.items},
    )

    failures: dict[str, Failure] = {}

    def from_anchors(item: Item, scene: Scene) -> tuple[Array, Array]:
        entry, angle = context.input("anchors"), anchors[item.name].room_angle
        index, codes = anchor_bin.read(entry / "rpn" / f"{item.name}.bin").index, None
        if options.source == "network":
            scores, codes = proposal_files.read_network_outputs(
                item.proposals["file"], grid.shape, index
            )
        else:
            contents = np.unpackbits(np.load(private_array(entry, item.name)), 1, scene.width)
            counts = PointCounts(scene, Room(angle, contents.view(bool)))
            scores = proposals.geometric_scores(grid, index, counts, options.margin)
        return proposals.decode(grid, index, angle, scores, codes, options)

    def propose_one(info: SceneInfo) -> BoxFacts:
        item, scene, objects = items[info.name], context.load(info), context.objects(info)
        try:
            found, scores = (
                _imported(item, options) if options.source == "files" else from_anchors(item, scene)
            )
        except DataError as error:
            if not item.proposals or error.path != Path(item.proposals["file"]):
                raise
            failures[item.name] = Failure(item.name, error.path.name, f"proposals: {error.cause}")
            found, scores = np.zeros((0, 15), np.float32), np.zeros(0)
        if item.proposals and content_of(item.proposals["file"]) != item.proposals["checksum"]:
            raise changed(item.proposals["file"])
        parts = {tables.PROPOSAL: found}
        if item.training:
            rng = seeds.generator(context.config.seed, "jitter", info.name)
            parts[tables.OBJECT] = objects["box"] if options.add_objects else found[:0]
            parts[tables.JITTERED] = proposals.jitter(
                objects["box"], options.jittered_copies, options.jitter, rng
            )
        rows = classification.label(scene, np.vstack([*parts.values()]), objects, options)
        rows["source"] = np.repeat([*parts], [len(part) for part in parts.values()])
        rows["score"][: len(scores)] = scores
        with binary.replacing(private_array(context.folder, info.name)) as file:
            np.save(file, rows)
        return BoxFacts(
            len(rows), boxes.iou3d(found, objects["box"]).max(axis=0, initial=0).tolist()
        )

    context.note("facts", context.each_scene(propose_one))
    context.note("failures", dict(sorted(failures.items())))
