"""SUN RGB-D's v2 labels, which are one MATLAB file for all scenes."""

from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from dss_core.errors import DataError, StrPath, reading
from dss_core.formats import numeric

FILE = "SUNRGBDMeta3DBB_v2.mat"


class Labels(Struct, frozen=True):
    """One scene's camera and objects, in the official frame."""

    R: list[list[float]]
    K: list[list[float]]
    boxes: list[list[float]]
    names: list[str]
    headings: list[float]  # NaN if unknown
    regions: list[list[float]]  # x, y, width, height in 1-based pixels; empty if unknown


def find(root: StrPath) -> Path | None:
    """The file, in `root` or beside it, or in the toolbox there."""
    folders = (Path(root), Path(root).absolute().parent)
    places = (f / part / FILE for f in folders for part in ("", "SUNRGBDtoolbox/Metadata"))
    return next((place for place in places if place.is_file()), None)


def read(path: StrPath) -> dict[str, Labels]:
    """The labels by scene name."""
    content, labels = numeric.read_mat(path), {}
    if "SUNRGBDMeta" not in content:
        raise DataError(path, "it has no SUNRGBDMeta")
    with reading(path):
        for number, scene in enumerate(numeric.structs(content["SUNRGBDMeta"]), 1):
            try:
                labels[scene["sequenceName"].strip().strip("/")] = _read_scene(scene)
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                raise ValueError(f"entry {number} is malformed: {error!r}") from error
    return labels


def _read_scene(scene: dict[str, Any]) -> Labels:
    R, K = (np.asarray(scene[field], float).tolist() for field in ("Rtilt", "K"))
    labels = Labels(R, K, [], [], [], [])
    for entry in numeric.structs(scene["groundtruth3DBB"]):
        basis, half = np.reshape(entry["basis"], (3, 3)), np.abs(entry["coeffs"])
        order = np.argsort(np.abs(basis[:, 2]) > 0.5, kind="stable")  # the upright axis last
        box = np.r_[basis[order[:2]].ravel(), 0, 0, 1, entry["centroid"], half[order]]
        front = np.ravel(entry["orientation"])
        if half.min() >= 1e-6:
            labels.boxes.append(box.astype(float).tolist())
            labels.names.append(str(entry["classname"]).strip())
            labels.headings.append(
                float(np.arctan2(front[1], front[0]) if front[:2].any() else np.nan)
            )
            labels.regions.append(np.ravel(entry.get("gtBb2D", ())).astype(float).tolist())
    return labels
