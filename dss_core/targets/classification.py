"""The targets of the second stage: each proposal's class, regressions and orientation."""

import numpy as np

from dss_core import boxes
from dss_core.arrays import Array
from dss_core.scene import Scene
from dss_core.targets import regression, rois
from dss_core.targets.options import ProposalOptions
from dss_core.targets.tables import BOX_TARGETS


def label(scene: Scene, proposals: Array, annotated: Array, options: ProposalOptions) -> Array:
    """A row of `BOX_TARGETS` per proposal [N, 15], with regressions not yet standardised.

    `annotated` has a row of `OBJECTS` per object of a listed class.
    """
    rows = np.zeros(len(proposals), BOX_TARGETS)
    proposals, objects = boxes.canonical(proposals), boxes.canonical(annotated["box"])
    regions = rois.find(scene, np.vstack([proposals, objects]))
    both = np.stack([regions.tight, regions.full], axis=1)
    rows["box"], rows["roi"], rows["orientation"] = proposals, both[: len(rows)], -1
    rows["heading"] = np.nan
    if not len(objects):
        return rows

    iou = boxes.iou3d(proposals, objects)
    rows["iou"] = iou.max(axis=1)
    positives = np.flatnonzero(rows["iou"] >= np.float32(options.positive_iou))
    matched = iou[positives].argmax(axis=1)
    rows["label"][positives] = annotated["label"][matched]
    rows["heading"][positives] = annotated["heading"][matched]
    rows["orientation"][positives] = regression.orientation_bins(annotated["heading"][matched])
    rows["regression"][positives] = regression.encode_differences(
        proposals[positives], objects[matched]
    )
    codes = _code_2d(both[positives], both[len(rows) :], matched, options)
    in_view = regions.in_view[positives] & regions.in_view[len(rows) + matched]
    rows["regression2d"][positives[in_view]] = codes[in_view]
    rows["has_2d"][positives[in_view]] = True
    return rows


def _code_2d(regions: Array, objects: Array, matched: Array, options: ProposalOptions) -> Array:
    """[N, 2, 4] from each proposal's two regions [N, 2, 4] to those of its object."""
    own, wanted = rois.corner_and_size(regions), rois.corner_and_size(objects)
    if options.regression2d == "difference":
        return wanted[matched] - own
    own, wanted = (np.concatenate([r[..., :2], r[..., :2] + r[..., 2:]], -1) for r in (own, wanted))
    pairs = (matched, np.arange(len(matched)))
    return np.stack([boxes.box_coder(own[:, i], None, wanted[:, i])[pairs] for i in (0, 1)], axis=1)
