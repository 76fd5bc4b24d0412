"""The options of ImageLoader. conf/images has the same defaults; docs/images.md explains them."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from dss_core.formats.limits import MAX_IMAGE_SIDE
from dss_core.options import Count, Fraction, Options, PositiveCount

Side = Annotated[int, Meta(ge=1, le=MAX_IMAGE_SIDE)]
# A fixed-length tuple beside a bounded int crashes msgspec 0.23.
_Size = Side | Annotated[tuple[Side, ...], Meta(min_length=2, max_length=2)]
_Level = Annotated[float, Meta(ge=-1e6, le=1e6)]
_Factor = Annotated[float, Meta(gt=0, le=1e6)]
LabelType = Literal["single", "sparse", "dense", "weighted_sparse", "weighted_single"]

_EXCLUSIVE = (
    ("scale", "min_size", "original_size", "size_jitter"),
    ("scale", "original_size", "size_jitter", "random_scale"),
    ("warp", "original_size"),
    ("mean", "mean_file"),
    ("std", "gain"),
)


def _height_and_width(size: _Size | None) -> tuple[int, int] | None:
    if isinstance(size, int):
        return size, size
    return (size[0], size[1]) if size else None


class ImageOptions(Options, frozen=True):
    batch_size: PositiveCount = 64
    record: Literal["auto", "tensor_protos", "datum"] = "auto"
    limit: Annotated[int, Meta(ge=1)] | None = None
    split_db: bool = False
    max_pixels: Annotated[int, Meta(ge=1, le=2**30)] = 50_000_000
    workers: Count | None = None
    prefetch: PositiveCount = 2

    label_type: LabelType = "single"
    num_labels: PositiveCount | None = None
    label_dtype: Literal["int16", "int32", "int64", "float16", "float32"] | None = None
    extra_outputs: dict[str, PositiveCount] = {}  # noqa: RUF012

    channels: Literal[1, 3] = 3
    bounding_box: tuple[Count, Count, Side, Side] | None = None
    scale: Side | None = None
    min_size: Side | None = None
    original_size: _Size | None = None
    warp: bool = False
    random_scale: tuple[Side, Side] | None = None
    size_jitter: tuple[Side, Side] | None = None
    inception: bool = False
    crop: _Size | None = 224
    mirror: bool = False
    test_views: Annotated[int, Meta(ge=1, le=9)] = 1

    jitter: bool = False
    saturation: Fraction = 0.4
    brightness: Fraction = 0.4
    contrast: Fraction = 0.4
    lighting: bool = False
    lighting_std: Annotated[float, Meta(ge=0, le=10)] = 0.1
    vignette: Fraction = 0.0
    color_bump: Annotated[float, Meta(ge=0, le=255)] = 0.0

    mean: _Level | tuple[_Level, ...] | None = None
    mean_file: str | None = None
    std: _Factor | tuple[_Factor, ...] | None = None
    gain: _Factor | tuple[_Factor, ...] | None = None
    order: Literal["bgr", "rgb"] = "bgr"
    dtype: Literal["float32", "float16", "bfloat16"] = "float32"
    layout: Literal["nchw", "nhwc"] = "nchw"
    normalise_on_device: bool = False

    def _given(self, *names: str) -> list[str]:
        """Those of the named options that are set. A mean of 0 counts as set."""
        return [n for n in names if getattr(self, n) or (n == "mean" and self.mean is not None)]

    @property
    def crop_size(self) -> tuple[int, int] | None:
        return _height_and_width(self.crop)

    @property
    def fixed_size(self) -> tuple[int, int] | None:
        return _height_and_width(self.original_size)

    def __post_init__(self) -> None:
        for group in _EXCLUSIVE:
            given = self._given(*group)
            if len(given) > 1:
                raise ValueError(f"{' and '.join(given)} exclude each other")
        self._check_sizes()
        self._check_colours()
        self._check_labels()

    def _check_sizes(self) -> None:
        sides = self._given("scale", "min_size", "random_scale", "size_jitter")
        if self.warp and not sides:
            raise ValueError("warp needs scale, min_size, random_scale or size_jitter")
        for name in self._given("random_scale", "size_jitter"):
            least, most = getattr(self, name)
            if least > most:
                raise ValueError(f"{name} must be [least, most]")
        if crop := self.crop_size:
            for name in sides:
                if np.min(getattr(self, name)) < max(crop):
                    raise ValueError(f"{name} must be at least the crop")
            fixed = self.fixed_size or crop
            if fixed[0] < crop[0] or fixed[1] < crop[1]:
                raise ValueError("original_size must hold the crop")
        elif varying := self._given("inception", "min_size", "random_scale", "size_jitter"):
            raise ValueError(f"{varying[0]} needs a crop, or images would differ in size")
        elif self.test_views > 1:
            raise ValueError("test_views needs a crop")

    def _check_colours(self) -> None:
        colouring = self._given("jitter", "lighting", "vignette", "color_bump", "mean_file")
        if self.normalise_on_device and colouring:
            names = " or ".join(colouring)
            raise ValueError(f"normalise_on_device sends uint8, which cannot carry {names}")
        for name in self._given("jitter", "lighting"):
            if self.channels == 1:
                raise ValueError(f"{name} needs colour, not channels=1")
        for name in self._given("mean", "std", "gain"):
            if np.size(getattr(self, name)) not in (1, self.channels):
                raise ValueError(f"{name} must be one number, or one per channel")

    def _check_labels(self) -> None:
        if "single" not in self.label_type and not self.num_labels:
            raise ValueError(f"label_type={self.label_type} needs num_labels")
        if self.record == "datum" and (self.label_type != "single" or self.extra_outputs):
            raise ValueError("a Datum holds one label, and no weights or extra outputs")
        for name in self.extra_outputs:
            if name in ("image", "label", "weight", "index"):
                raise ValueError(f"an extra output cannot be called {name}")


class CropOptions(Options, frozen=True):
    record: Literal["tensor_protos", "datum"]
    encoding: Literal["jpeg", "png", "raw"]
    quality: Annotated[int, Meta(ge=1, le=100)]
    size: tuple[Side, Side] | None
    box: Literal["tight", "full"]
    context: Annotated[float, Meta(ge=0, le=2)]
    objects: bool
    proposals: Count
    positive_share: Fraction


# What follows the label in a run's TensorProtos records.
CROP_OUTPUTS = {
    "regression": 6,
    "regression2d": 4,
    "target_weights": 2,
    "orientation": 1,
    "origin": 2,
}
