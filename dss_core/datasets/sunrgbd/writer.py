"""Writes scenes and splits in SUN RGB-D's raw layout, as the demo data is."""

import io
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dss_core import boxes
from dss_core.arrays import Array
from dss_core.datasets.sample import Sample
from dss_core.datasets.sunrgbd.listing import SPLIT_FOLDER, STORED_PREFIX
from dss_core.datasets.sunrgbd.scene import AXES
from dss_core.formats import images
from dss_core.scene import to_millimetres


def write_scene(folder: Path, sample: Sample, filled_depth: Array | None = None) -> None:
    scene = sample.scene
    for kind, depth in (("depth", scene.depth), ("depth_bfx", filled_depth)):
        if depth is not None:
            millimetres = to_millimetres(depth)
            images.write(folder / kind / "0.png", millimetres << 3 | millimetres >> 13)
    if scene.rgb is not None:
        images.write(folder / "image/0.jpg", scene.rgb)
    np.savetxt(folder / "intrinsics.txt", scene.K, "%.6f")
    (folder / "extrinsics").mkdir(exist_ok=True)
    np.savetxt(folder / "extrinsics/0.txt", np.c_[AXES.T @ scene.R @ AXES, np.zeros(3)], "%.6f")
    if sample.labelled:
        entries = zip(sample.names, boxes.corners(sample.boxes), sample.headings, strict=True)
        objects = [
            {"name": name, "polygon": [_polygon(c, heading)]} for name, c, heading in entries
        ]
        (folder / "annotation3Dfinal").mkdir(exist_ok=True)
        (folder / "annotation3Dfinal/index.json").write_text(json.dumps({"objects": objects}))


def _polygon(corners: Array, heading: float) -> dict[str, object]:
    """The footprint, starting with the edge that is the object's front."""
    corners = corners.astype(float).round(6)
    footprint = corners[:4, :2]
    outwards = footprint + np.roll(footprint, -1, axis=0) - 2 * footprint.mean(axis=0)
    ahead = outwards @ [np.cos(heading), np.sin(heading)] / np.linalg.norm(outwards, axis=1)
    x, y = np.roll(footprint, -ahead.argmax(), axis=0).T.tolist()
    heights = corners[:, 2]
    return {"rectangle": True, "X": x, "Z": y, "Ymin": -heights.max(), "Ymax": -heights.min()}


def write_splits(root: Path, train: Sequence[str], test: Sequence[str]) -> None:
    import scipy.io

    def paths(names: Sequence[str]) -> Array:
        return np.array([STORED_PREFIX + name for name in names], object)

    file = io.BytesIO()
    scipy.io.savemat(file, {"alltrain": paths(train), "alltest": paths(test)})
    file.seek(0)
    file.write(b"MATLAB 5.0 MAT-file".ljust(116))  # over SciPy's time of writing
    (root / SPLIT_FOLDER).mkdir(parents=True, exist_ok=True)
    (root / SPLIT_FOLDER / "allsplit.mat").write_bytes(file.getvalue())
