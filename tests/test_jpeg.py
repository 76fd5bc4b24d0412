"""Every JPEG that holds a whole picture is read; one that does not is refused."""

import io
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
import simplejpeg
from PIL import Image, ImageFile

from dss_core import DataError
from dss_core.formats import caffe, database, images
from dss_core.loaders import ImageLoader

END = b"\xff\xd9"
SCAN = b"\xff\xda"
RESTART = rb"\xff[\xd0-\xd7]"


def picture():
    """Smooth colours under a grey grain, as RGB [144, 96, 3]."""
    y, x = np.mgrid[:144, :96]
    grain = np.random.default_rng(0).integers(-6, 7, (144, 96, 1))
    return (np.stack([40 + 2 * x, 200 - y, 60 + (x + y) // 3], -1) + grain).astype(np.uint8)


def inks():
    """The picture as CMYK, with as much black as it allows."""
    brightest = picture().max(axis=2, keepdims=True)
    return np.dstack([255 - 255.0 * picture() / brightest, 255 - brightest]).astype(np.uint8)


def by_pillow(pixels, mode="RGB", **options):
    file = io.BytesIO()
    image = Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes())
    image.save(file, "JPEG", quality=90, **options)
    return file.getvalue()


KINDS = {
    "baseline": by_pillow(picture()),
    "optimised": by_pillow(picture(), optimize=True),
    "progressive": by_pillow(picture(), progressive=True),
    "restarts": by_pillow(picture(), restart_marker_rows=1),
    "rgb": by_pillow(picture(), keep_rgb=True),
    "cmyk": by_pillow(inks(), "CMYK"),
    "cmyk_progressive": by_pillow(inks(), "CMYK", progressive=True),
    "ycck": simplejpeg.encode_jpeg(255 - inks(), 90, "CMYK", "420"),
    **{p.stem: p.read_bytes() for p in sorted(Path(__file__).parent.glob("stored/jpeg/*.jpg"))},
}


def with_thumbnail(data):
    exif = Image.Exif().tobytes() + by_pillow(picture()[:16, :24])
    return data[:2] + b"\xff\xe1" + (len(exif) + 2).to_bytes(2) + exif + data[2:]


HALF_A_PROFILE = b"\xff\xe2\x00\x20ICC_PROFILE\0\1\2" + bytes(16)  # part 1 of 2
HARMLESS = {
    "as written": lambda data: data,
    "zeros before the end": lambda data: data[:-2] + bytes(300) + END,
    "text before the end": lambda data: data[:-2] + b"written by some camera" + END,
    "bytes after the end": lambda data: data + by_pillow(picture())[:999],
    "bytes before each scan": lambda data: data.replace(SCAN, bytes(20) + b"\xff" + SCAN),
    "bytes before each restart": lambda data: re.sub(b"(?=%s)" % RESTART, bytes(20), data),
    "thumbnail": with_thumbnail,
    "half a colour profile": lambda data: data[:2] + HALF_A_PROFILE + data[2:],
}


def middle(data):
    return (data.rindex(SCAN) + len(data)) // 2


HARMFUL = {
    "cut": lambda data: data[: middle(data)],
    "cut before the last scan": lambda data: data[: data.rindex(SCAN)],
    "cut and closed": lambda data: data[: middle(data)] + END,
    "cut and zeroed": lambda data: data[: middle(data)] + bytes(99_999),
    "cut, zeroed and closed": lambda data: data[: middle(data)] + bytes(99_999) + END,
}


def load(folder, data, **options):
    """The loader's one image, as RGB or grey [H, W, C]."""
    if not folder.exists():
        database.write(folder, [(b"0", caffe.write_datum(data, 1))])
    options = {"training": False, "crop": None, "order": "rgb", "layout": "nhwc"} | options
    (batch,) = ImageLoader(folder, batch_size=1, **options)
    return batch["image"][0].numpy()


@pytest.mark.parametrize("change", HARMLESS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_whole_jpeg_gives_its_picture(tmp_path, kind, change):
    data = HARMLESS[change](KINDS[kind])
    grey = picture() @ [[0.299], [0.587], [0.114]]
    top = {"training": True, "bounding_box": (0, 0, 70, 96)}
    small = cv2.resize(picture(), (24, 24), interpolation=cv2.INTER_AREA)
    for options, expected in (
        ({}, picture()),
        ({"channels": 1}, grey),
        (top, picture()[:70]),
        (top | {"channels": 1}, grey[:70]),
        ({"original_size": 24}, small),
    ):
        assert np.abs(load(tmp_path / "db", data, **options) - expected).mean() < 3.5

    (tmp_path / "a.jpg").write_bytes(data)
    pillows = np.array(Image.open(io.BytesIO(KINDS[kind])).convert("RGB"))
    np.testing.assert_array_equal(images.read_rgb(tmp_path / "a.jpg"), pillows)


@pytest.mark.parametrize("change", ["as written", "bytes before each scan"])
@pytest.mark.parametrize("damage", HARMFUL)
@pytest.mark.parametrize("kind", KINDS)
def test_a_jpeg_with_a_part_missing_is_refused(tmp_path, monkeypatch, kind, damage, change):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)  # as many training scripts do
    data = HARMFUL[damage](HARMLESS[change](KINDS[kind]))
    for training in (False, True):
        with pytest.raises(DataError, match=r"record '0': .*(cut off|Corrupt)"):
            load(tmp_path / "db", data, training=training)
    (tmp_path / "a.jpg").write_bytes(data)
    with pytest.raises(DataError, match=r"a\.jpg: .*(cut off|Corrupt)"):
        images.read_rgb(tmp_path / "a.jpg")


@pytest.mark.parametrize("kind", ["restarts", "mixed_restarts"])
@pytest.mark.parametrize("resume", [3, None])
def test_lost_restart_intervals_are_refused(tmp_path, kind, resume):
    data = HARMLESS["bytes before each restart"](KINDS[kind])
    restarts = [found.start() for found in re.finditer(RESTART, data)]
    rest = data[restarts[resume] :] if resume else END
    with pytest.raises(DataError, match="cut off"):
        load(tmp_path / "db", data[: restarts[2]] + rest, training=True)


@pytest.mark.parametrize("kind", ["baseline", "3x1", "cmyk"])
def test_only_the_end_marker_is_missing(tmp_path, kind):
    assert np.abs(load(tmp_path / "db", KINDS[kind][:-2]) - picture()).mean() < 3.5


@pytest.mark.parametrize("options", [{"optimize": True}, {"progressive": True}])
def test_zeros_that_code_a_flat_picture_are_not_damage(tmp_path, options):
    flat = np.full((512, 512, 3), 200, np.uint8)
    data = by_pillow(flat, **options)
    assert bytes(64) in data
    np.testing.assert_array_equal(load(tmp_path / "db", data[:-2] + bytes(99) + END), flat)
