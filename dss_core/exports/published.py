"""SUN RGB-D's v2 labels as VoteNet and MMDetection3D extract them, and publish results on.

Their MATLAB script walks a scene's 3D and 2D lists side by side, and its first error ends the
scene. Their v1 script compares no names, so none of this applies to v1.
"""

from collections.abc import Sequence

import numpy as np

from dss_core.arrays import Array
from dss_core.datasets.sunrgbd.v2 import Labels, Object2D, Object3D
from dss_core.exports.classes import BENCHMARK_CLASSES


def is_published(labels: Labels, list_2d: Sequence[Object2D]) -> Array:
    """bool [N]: which of the scene's usable objects are in the published labels."""
    extracted = 0
    for solid, flat in zip(labels.objects, list_2d, strict=False):
        if not (solid.whole and _are_paired(solid, flat)):
            break
        extracted += 1
    before_the_cut = np.array(labels.places) < extracted
    return before_the_cut & ~np.array([_is_miscased(name) for name in labels.names], bool)


def annotated_regions(labels: Labels, list_2d: Sequence[Object2D]) -> Array:
    """float64 [N, 4]: each usable object's 2D box as x, y, width, height; NaN if it has none."""
    regions = np.full((len(labels.objects), 4), np.nan)
    for place, (solid, flat) in enumerate(zip(labels.objects, list_2d, strict=False)):
        if _are_paired(solid, flat):
            regions[place] = flat.region
    return regions[labels.places]


def _are_paired(solid: Object3D, flat: Object2D) -> bool:
    return solid.name is not None and solid.name == flat.name and flat.region is not None


def _is_miscased(name: str) -> bool:
    """To us "Chair" is a chair, but those tools take only their own spelling."""
    return name not in BENCHMARK_CLASSES and name.casefold() in BENCHMARK_CLASSES
