"""Proposals with their classes, regressions and 2D regions."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec.structs import replace

from dss_core import boxes, folders, recall, seeds
from dss_core.arrays import Array
from dss_core.datasets.base import Item
from dss_core.datasets.sample import Classes
from dss_core.errors import DataError, Refusal, reading
from dss_core.formats import anchor_bin, proposal_files
from dss_core.scene import Scene
from dss_core.stages.anchor_sizes import with_fitted_sizes
from dss_core.stages.base import Stage
from dss_core.stages.facts import AnchorFacts, BoxFacts
from dss_core.stages.work import StageScene, save_array
from dss_core.targets import tables
from dss_core.targets.options import AnchorOptions, ProposalOptions

if TYPE_CHECKING:
    from dss_core.config import Config
    from dss_core.targets.anchors import AnchorGrid


class Params(NamedTuple):
    proposals: ProposalOptions
    anchors: AnchorOptions | None  # None if the proposals come finished, from files
    classes: Classes
    seed: int  # of the jitter


class KeptAnchors(NamedTuple):
    grid: "AnchorGrid"
    places: Array  # uint8 [n, 4]: type, x, y, z
    room_angle: float


class Boxes(Stage):
    """Each scene's rows of `BOX_TARGETS`, not yet standardised, for the lists and the crops."""

    def params(self, config: "Config") -> Params:
        return Params(
            proposals=replace(config.proposals, folder=None),
            anchors=None if config.proposals.source == "files" else config.anchors,
            classes=config.dataset.class_list,
            seed=config.seed if config.proposals.jittered_copies else 0,
        )

    def check(self, config: "Config", items: list[Item]) -> None:
        if config.proposals.source == "geometry":
            return
        if not any(folders.exists(_proposal_file(config.proposals, item.name)) for item in items):
            example = _proposal_file(config.proposals, items[0].name)
            raise Refusal(f"proposals.folder has no file for any scene, such as {example}")

    def view(self, item: Item, config: "Config") -> Item:
        options = config.proposals
        files = {}
        if options.source != "geometry":
            files["proposals"] = _proposal_file(options, item.name)
        return Item(item.name, "train" if item.training else "test", files=files)

    def size(self, config: "Config", pixels: float) -> float:
        return 155 * config.proposals.limit

    def run(self, scene: StageScene, params: Params, folder: Path) -> BoxFacts:
        from dss_core.targets import classification, ignoring, proposals

        options = params.proposals
        loaded = scene.load(color=False, index=False)
        objects = scene.objects(params.classes)
        anchors = _kept_anchors(scene, params.anchors) if params.anchors else None
        found, scores = _proposals_or_none(scene, loaded, anchors, options)
        parts = {tables.PROPOSAL: found}
        if scene.item.training:
            if options.add_objects:
                parts[tables.OBJECT] = objects["box"]
            rng = seeds.generator(params.seed, "jitter", scene.name)
            parts[tables.JITTERED] = proposals.jitter(
                objects["box"], options.jittered_copies, options.jitter, rng
            )
        rows = classification.label(loaded, np.vstack(list(parts.values())), objects, options)
        rows["source"] = np.repeat(list(parts), [len(part) for part in parts.values()])
        rows["score"][: len(scores)] = scores
        ignored = scene.ignored(params.classes)["box"]
        is_ignored = ignoring.on_ignored(rows["box"], rows["iou"], ignored)
        if scene.item.training:
            rows = rows[~is_ignored]  # the original's lists have no class for these
        else:  # labels must not decide which boxes a network is tested on
            rows[is_ignored] = classification.without_targets(rows[is_ignored])
        save_array(folder, scene.name, rows)
        reached = recall.best_by_count(found, objects["box"], options.limit)
        by_chance = []
        if anchors:
            drawn = _drawn_at_random(anchors, options.limit, scene.name)
            by_chance = recall.best_by_count(drawn, objects["box"], options.limit)
        return BoxFacts(len(rows), reached, by_chance)


def _proposal_file(options: ProposalOptions, scene: str) -> str:
    npz = f"{options.folder}/{scene}.npz"
    mat = f"{options.folder}/{scene}.mat"
    is_mat = options.source == "files" and not folders.exists(npz) and folders.exists(mat)
    return mat if is_mat else npz


def _kept_anchors(scene: StageScene, options: AnchorOptions) -> KeptAnchors:
    from dss_core.targets.anchors import AnchorGrid

    grid = AnchorGrid(with_fitted_sizes(options, scene.work))
    index = anchor_bin.read(scene.folder("anchors") / f"rpn/{scene.name}.bin").index
    return KeptAnchors(grid, index, scene.result("anchors", AnchorFacts).room_angle)


def _drawn_at_random(anchors: KeptAnchors, count: int, scene: str) -> Array:
    """Up to `count` of the anchors as boxes [N, 15], for the report to hold proposals against."""
    rng = seeds.generator(0, "random anchors", scene)
    rows = rng.choice(len(anchors.places), min(count, len(anchors.places)), replace=False)
    return anchors.grid.boxes(anchors.places[rows], anchors.room_angle)


def _proposals_or_none(
    scene: StageScene, loaded: Scene, anchors: KeptAnchors | None, options: ProposalOptions
) -> tuple[Array, Array]:
    """Boxes [N, 15] and scores [N]. A scene with a bad file of proposals stays in the run."""
    from dss_core.targets import grouping

    try:
        if anchors is None:
            return _imported(Path(scene.item.files["proposals"]), options.limit)
        if options.source == "network":
            return _decoded(Path(scene.item.files["proposals"]), anchors, options)
        return grouping.propose(loaded, anchors.room_angle, options.limit)
    except DataError as error:
        error.cause = f"proposals: {error.cause}"
        scene.report(error)
        return np.zeros((0, 15), np.float32), np.zeros(0)


def _imported(path: Path, limit: int) -> tuple[Array, Array]:
    found, scores = proposal_files.read_proposals(path)
    with reading(path):
        best = boxes.nms(found, scores, 1.0, limit)
    return found[best], scores[best]


def _decoded(path: Path, anchors: KeptAnchors, options: ProposalOptions) -> tuple[Array, Array]:
    from dss_core.targets import proposals

    grid, index, room_angle = anchors
    scores, codes = proposal_files.read_network_outputs(path, grid.shape, index)
    return proposals.decode(grid, index, room_angle, scores, codes, options)
