"""Valid files that are out of the ordinary, and input that must not pass for valid."""

import io
import os
import sys

import cv2
import lmdb
import numpy as np
import pytest
from PIL import Image
from workflows import BIN, call, on_raw, write_raw

from dss_core import DataError, Scene, hha
from dss_core.formats import caffe, database, images
from dss_core.loaders import ImageLoader

ROWS, COLUMNS = np.mgrid[:144, :200]
PICTURE = np.dstack([COLUMNS, 90 + 80 * np.sin(ROWS / 7), ROWS + COLUMNS // 2]).astype(np.uint8)


def by_pillow(mode="RGB", **options):
    Image.fromarray(PICTURE).convert(mode).save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


def by_opencv(*options):
    return cv2.imencode(".jpg", PICTURE[..., ::-1], options)[1].tobytes()


SAMPLING = cv2.IMWRITE_JPEG_SAMPLING_FACTOR
JPEGS = {
    "padded": by_pillow()[:-2] + bytes(33) + b"\xff\xd9",
    "bytes between segments": by_pillow().replace(b"\xff\xc0", b"\0\0\0\xff\xc0", 1),
    "bytes after the end": by_pillow() + b"a trailer",
    "4:1:1": by_opencv(SAMPLING, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_411),
    "4:4:0": by_opencv(SAMPLING, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_440),
    "restarts": by_opencv(cv2.IMWRITE_JPEG_RST_INTERVAL, 3),
    "CMYK": by_pillow("CMYK"),
    "progressive CMYK": by_pillow("CMYK", progressive=True),
    "progressive and padded": by_pillow(progressive=True)[:-2] + bytes(9) + b"\xff\xd9",
}


@pytest.mark.parametrize("kind", JPEGS)
def test_a_whole_jpeg_trains(tmp_path, kind):
    database.write(tmp_path / "db", [(b"0", caffe.write_datum(JPEGS[kind], 1))])
    (batch,) = ImageLoader(tmp_path / "db", training=False, crop=None, order="rgb")
    assert np.abs(batch["image"][0].permute(1, 2, 0).numpy() - PICTURE).mean() < 3
    plain = [(b"0", caffe.write_datum(by_pillow(quality=95), 1))]
    database.write(tmp_path / "plain", plain)
    odd, usual = (ImageLoader(tmp_path / n, crop=48, inception=True) for n in ("db", "plain"))
    for _ in range(5):
        (ours,), (expected,) = odd, usual
        assert (ours["image"] - expected["image"]).abs().mean() < 4


@pytest.mark.parametrize("kind", JPEGS)
@pytest.mark.parametrize("end", [b"", b"\xff\xd9"])
def test_a_jpeg_that_is_cut_off_is_refused(tmp_path, kind, end):
    (tmp_path / "a.jpg").write_bytes(JPEGS[kind][: len(JPEGS[kind]) * 2 // 3] + end)
    with pytest.raises(DataError, match=r"a\.jpg"):
        images.read_rgb(tmp_path / "a.jpg")


@pytest.mark.parametrize("per_metre", [100, 1000, 5000])
def test_depth_in_a_smaller_unit_is_refused(room, per_metre):
    with pytest.raises(ValueError, match="metres"):
        hha.encode(room.depth * per_metre, room.K)
    with pytest.raises(ValueError, match="metres"):
        Scene(room.depth * per_metre, room.K, room.R)


def test_a_far_background_is_not_taken_for_another_unit(room):
    depth = np.full(room.depth.shape, 1000.0)
    depth[:12, :12] = room.depth[50:62, 50:62]
    assert Scene(depth, room.K, room.R).surface.sum() == np.count_nonzero(depth[:12, :12])


def test_databases_need_little_address_space(tmp_path):
    theirs = lmdb.open(str(tmp_path / "theirs"), map_size=2**40)
    with theirs, theirs.begin(write=True) as writer:
        writer.put(b"key", b"record")
    code = f"""if True:
        import pathlib, resource
        from dss_core.formats import database
        resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
        ours = pathlib.Path({str(tmp_path)!r}, "ours")
        database.write(ours, ((b"%04d" % i, bytes([i]) * 2**20) for i in range(150)))
        print(database.Database(ours)[b"0149"][-1])
        print(bytes(database.Database(ours.with_name("theirs"))[b"key"]))"""
    assert call(sys.executable, "-c", code).stdout.split() == ["149", "b'record'"]


@pytest.mark.parametrize(
    "closed", ["SUNRGBD/kv", "SUNRGBD/kv/a/annotation3Dfinal", "SUNRGBDtoolbox", "meshes/bed"]
)
def test_an_unreadable_folder_is_not_taken_for_an_absent_one(tmp_path, closed):
    write_raw(tmp_path / "raw")
    (tmp_path / "raw/meshes/bed").mkdir(parents=True)
    overrides = on_raw(tmp_path / "raw", tmp_path / "out", "[scenes,synthetic]")
    overrides += [f"meshes.root={tmp_path}/raw/meshes", "on_error=skip"]
    as_a_user = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []
    (tmp_path / "raw" / closed).chmod(0)
    result = call(*as_a_user, BIN / "dss", "run", *overrides, check=False)
    (tmp_path / "raw" / closed).chmod(0o755)
    assert result.returncode and f"{closed}: it cannot be read: Permission denied" in result.stderr
