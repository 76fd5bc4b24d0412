"""One record of an image database, as a network takes it."""

import math
from collections.abc import Sequence

import numpy as np

from dss_core.arrays import Array
from dss_core.errors import DataError
from dss_core.formats import caffe
from dss_core.formats.caffe import Image
from dss_core.images import decode, geometry, kernels
from dss_core.images.options import ImageOptions

DRAWS = geometry.DRAWS + kernels.COLOR_DRAWS

Box = Sequence[int]  # top, left, height, width


def read_targets(o: ImageOptions, arrays: list[Array]) -> tuple[dict[str, Array], Box | None]:
    """The label, weight and extra outputs in a record's arrays, and its bounding box."""
    start = 2 if o.label_type.startswith("weighted") else 1
    end = start + len(o.extra_outputs)
    if not end <= len(arrays) <= end + 1:
        raise ValueError(
            f"it has {len(arrays)} arrays after its image; label_type={o.label_type} and "
            f"{len(o.extra_outputs)} extra_outputs need {end}, and one more for a bounding box"
        )
    targets = _read_label(o, arrays[0], arrays[1] if start == 2 else None)
    for (name, size), values in zip(o.extra_outputs.items(), arrays[start:], strict=False):
        if values.size != size:
            raise ValueError(f"its {name} has {values.size} values, not {size}")
        targets[name] = values
    if len(arrays) == end:
        return targets, o.bounding_box
    if arrays[end].size != 4 or arrays[end].dtype != np.int32:
        raise ValueError(
            "its last array is not a bounding box of four int32; is it an extra output?"
        )
    return targets, arrays[end].tolist()


def _read_label(o: ImageOptions, label: Array, weights: Array | None) -> dict[str, Array]:
    if weights is not None and weights.size != label.size:
        raise ValueError(f"it has {label.size} labels and {weights.size} weights")
    wanted = {"dense": o.num_labels, "single": 1, "weighted_single": 1}.get(o.label_type)
    if wanted and label.size != wanted:
        raise ValueError(f"its label has {label.size} values, not {wanted}")
    if o.label_type != "dense" and (o.num_labels or label.dtype.kind == "i"):
        for value in label.tolist():
            if not (0 <= value < (o.num_labels or np.inf) and value == int(value)):
                allowed = f" (0 to {o.num_labels - 1})" if o.num_labels else ""
                raise ValueError(f"its label {value} is out of range{allowed}")
    if "sparse" in o.label_type:
        dense = np.zeros(o.num_labels or 0, np.float32)
        dense[label.astype(int)] = 1 if weights is None else weights
        label = dense
    dtype = o.label_dtype or ("int64" if label.dtype.kind == "i" else "float32")
    typed = label.astype(dtype)
    if typed.dtype.kind == "i" and (typed != label).any():
        raise ValueError(f"its label does not fit label_dtype={dtype}")
    if "single" not in o.label_type:
        return {"label": typed}
    if weights is None:
        return {"label": typed[0]}
    return {"label": typed[0], "weight": weights.astype(np.float32)[0]}


class Transform:
    """Decodes, crops, scales, augments and normalises images.

    Attributes:
        mean, gain: float32 [C], by output channel, for normalising on the device.
    """

    def __init__(self, options: ImageOptions) -> None:
        self._options = o = options
        self.mean = np.full(o.channels, o.mean or 0, np.float32)
        self.gain = np.full(o.channels, o.gain or 1 / np.array(o.std or 1), np.float32)
        self._order = slice(None, None, -1 if o.order == "rgb" else 1)
        self._mean_image = None
        if o.mean_file:
            stored = caffe.read_mean(o.mean_file)
            if len(stored) != o.channels:
                raise DataError(o.mean_file, f"it has {len(stored)} channels, not {o.channels}")
            self._mean_image = np.ascontiguousarray(stored[self._order].transpose(1, 2, 0))
        jitter = np.array([o.saturation, o.brightness, o.contrast]) * o.jitter
        self._amounts = np.r_[jitter, o.lighting_std * o.lighting, o.color_bump]
        self._unchanged = np.eye(o.channels, o.channels + 1)

    def windows(
        self, image: Image, box: Box | None, draws: Array | None
    ) -> tuple[Box, list[geometry.Window], tuple[int, int]]:
        """The bounding box, the windows within it, and their size as outputs."""
        height, width = decode.size_of(image)
        if height * width > self._options.max_pixels:
            raise ValueError(
                f"its {width}×{height} pixels are over max_pixels={self._options.max_pixels:,}"
            )
        box = box or (0, 0, height, width)
        top, left, rows, columns = box
        if not (0 <= top < top + rows <= height and 0 <= left < left + columns <= width):
            raise ValueError(f"the bounding box {list(box)} is outside its {width}×{height} image")
        numbers = None if draws is None else draws.tolist()
        windows, size = geometry.choose(self._options, rows, columns, numbers)
        return box, windows, size

    def __call__(self, image: Image, box: Box | None, draws: Array | None, out: Array) -> None:
        """Fill `out` [views, C, h, w]: float32, or uint8 that is yet to be normalised.

        `draws` are DRAWS uniform numbers in training, and None in testing.
        """
        o = self._options
        box, windows, size = self.windows(image, box, draws)
        if size != out.shape[2:]:
            raise ValueError(
                f"it gives {list(size)} pixels, and the first record {list(out.shape[2:])}; "
                "set a crop or original_size"
            )
        shrink = min(windows[0].height / size[0], windows[0].width / size[1])
        rows = None if draws is None else math.ceil(box[0] + windows[0].top + windows[0].height)
        pixels, factor = decode.pixels_of(image, o.channels, shrink, rows)
        planes = np.empty(out.shape[1:], np.float32)
        for window, target in zip(windows, out, strict=True):
            top, left = (box[0] + window.top) / factor, (box[1] + window.left) / factor
            height, width = window.height / factor, window.width / factor
            kernels.resample(pixels, top, left, height, width, window.mirror, planes)
            if o.normalise_on_device:
                target[...] = planes[self._order]
                continue
            change = self._unchanged
            vignette = 0.0
            if draws is not None:
                vignette = o.vignette * draws[-1]
                if self._amounts.any():
                    change = kernels.color_change(planes, self._amounts, draws[geometry.DRAWS :])
            mean = self._mean_under(window, box, size)
            kernels.finish(planes, change[self._order].copy(), vignette, mean, self.gain, target)

    def _mean_under(self, window: geometry.Window, box: Box, size: tuple[int, int]) -> Array:
        """The mean [C, h or 1, w] to subtract from a window. A mean image spans the whole `box`."""
        if self._mean_image is None:
            return self.mean[:, None, None].repeat(size[1], axis=2)
        tall, wide = np.divide(self._mean_image.shape[:2], box[2:])
        top, left = window.top * tall, window.left * wide
        height, width = window.height * tall, window.width * wide
        mean = np.empty((self._options.channels, *size), np.float32)
        kernels.resample(self._mean_image, top, left, height, width, window.mirror, mean)
        return mean
