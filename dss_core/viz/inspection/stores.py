"""Inspecting stores of many items: Zarr arrays of volumes, and LMDB databases of images."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dss_core import viz
from dss_core.formats import caffe
from dss_core.formats.database import Database
from dss_core.formats.limits import check_image_size
from dss_core.formats.volumes import StoredVolumes
from dss_core.images import decode
from dss_core.viz.figures import title
from dss_core.viz.inspection.description import Description


def describe_volumes(path: Path) -> Description:
    volumes = StoredVolumes(path)
    lines = [f"{len(volumes):,} volumes of {list(volumes.shape[1:])}, {volumes.dtype}"]
    lines += [f"{key}: {value}" for key, value in volumes.attributes.items()]

    def draw() -> Figure:
        figure, axes = _gallery(len(volumes))
        for row, ax in enumerate(axes):
            viz.volume_slice(volumes[row], ax=ax)
        return figure

    return Description(lines, draw)


def describe_database(path: Path) -> Description:
    database = Database(path)
    records = [database[key] for key in database.keys[:8]]
    if all(map(caffe.is_tensor_protos, records)):
        kind = "TensorProtos"
        samples = [caffe.read_tensor_protos(record) for record in records]
    else:
        kind = "Datum"
        samples = [caffe.read_datum(record) for record in records]

    lines = [f"an LMDB database of {len(database.keys):,} {kind} records"]
    for key, (image, (label, *others)) in zip(database.keys[:3], samples, strict=False):
        height, width = decode.size_of(image)
        stored = "encoded" if isinstance(image, bytes) else "raw"
        lines.append(
            f"{repr(key).removeprefix('b')}: {stored} {width}×{height}, "
            f"label {label[:8].tolist()}, then arrays of {[array.size for array in others]}"
        )

    def draw() -> Figure:
        figure, axes = _gallery(len(samples))
        for (image, (label, *_)), ax in zip(samples, axes, strict=True):
            check_image_size(*decode.size_of(image))
            bgr, _factor = decode.pixels_of(image, 3)
            viz.regions_on_image(bgr[..., ::-1].astype(np.uint8), ax=ax)
            title(ax, f"label {label[:4].tolist()}")
        return figure

    return Description(lines, draw)


def _gallery(count: int) -> tuple[Figure, list[Axes]]:
    """A figure with axes for the first eight of `count` items, four to a row."""
    columns = min(max(count, 1), 4)
    rows = 2 if count > 4 else 1
    figure, axes = viz.panels(columns, rows, size=(3, 3))
    for ax in axes[count:]:
        ax.set_axis_off()
    return figure, axes[:count]
