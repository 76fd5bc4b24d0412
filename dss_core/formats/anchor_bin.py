"""The anchor `.bin`: a scene's non-empty anchors with their overlaps and regressions."""

from dataclasses import dataclass

import numpy as np

from dss_core.arrays import Array
from dss_core.errors import StrPath, reading
from dss_core.formats import binary


@dataclass(frozen=True)
class AnchorTargets:
    index: Array  # uint8 [n, 4]: anchor type, x, y, z
    overlap: Array  # float32 [n]; NaN in an unlabelled scene
    regression: Array  # float32 [n, 6]


def write(path: StrPath, targets: AnchorTargets) -> None:
    with binary.replacing(path) as file:
        file.write(np.array(len(targets.index), "<u4").tobytes())
        file.write(np.ascontiguousarray(targets.index.T, np.uint8).data)
        file.write(np.ascontiguousarray(targets.overlap, "<f4").data)
        file.write(np.ascontiguousarray(targets.regression, "<f4").data)


def read(path: StrPath) -> AnchorTargets:
    """The arrays are read-only views of the file, so what is not used is not read."""
    with reading(path):
        cursor = binary.Cursor(path)
        n = cursor.count("the anchors")
        targets = AnchorTargets(
            cursor.take(np.uint8, 4, n, what="the anchors' places").T,
            cursor.take("<f4", n, what="the overlaps"),
            cursor.take("<f4", n, 6, what="the regressions"),
        )
        if cursor.remaining:
            raise ValueError(f"{cursor.remaining} bytes follow {n} anchors: not an anchor file")
    return targets
