import itertools
import struct
import zlib

import cv2
import numpy as np
import pytest
import torch
from omegaconf import OmegaConf
from workflows import ROOT

from dss_core import DataError
from dss_core.formats import caffe, database
from dss_core.images import decode, geometry, kernels
from dss_core.images.options import ImageOptions
from dss_core.loaders import ImageLoader

LABEL = [np.int32([1])]


def picture(height=90, width=120, seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (9, 12, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def encoded(image, suffix=".png"):
    return cv2.imencode(suffix, image)[1].tobytes()


@pytest.fixture
def write(tmp_path):
    names = itertools.count()

    def write_records(*records, path=None):
        path = path or tmp_path / f"db{next(names)}"
        packed = (r if isinstance(r, bytes) else caffe.write_tensor_protos(*r) for r in records)
        database.write(path, ((b"key%03d" % i, record) for i, record in enumerate(packed)))
        return path

    return write_records


def first(path, split="test", **options):
    return next(iter(ImageLoader(path, split, **{"layout": "nhwc", "crop": None} | options)))


def area(image, height, width):
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def test_caffes_own_database(shared):
    path = shared / "data/lmdb/caffe_datum"
    before = sorted(path.iterdir())
    batch, stored = first(path, layout="nchw"), database.Database(path)
    assert batch["image"].shape == (8, 3, 256, 256)
    assert all(
        image.byte().numpy().tobytes() in stored[key]
        for image, key in zip(batch["image"], stored.keys, strict=True)
    )
    assert sorted(path.iterdir()) == before


def test_records_byte_for_byte():
    pixel = np.uint8([[[1, 2, 3], [4, 5, 6]]])
    assert caffe.write_datum(pixel, 7) == bytes(
        [8, 3, 16, 1, 24, 2, 34, 6, 1, 4, 2, 5, 3, 6, 40, 7]
    )
    image, label = (
        bytes([8, 1, 8, 2, 8, 3, 16, 3, 42, 6, 1, 2, 3, 4, 5, 6]),
        bytes([8, 1, 16, 2, 34, 1, 7]),
    )
    assert (
        caffe.write_tensor_protos(pixel, [np.int32([7])])
        == bytes([10, 16]) + image + bytes([10, 7]) + label
    )


@pytest.mark.parametrize("channels", [1, 3])
def test_every_kind_of_record_gives_its_pixels(write, channels):
    image, grey = picture(), picture()[..., :1].copy()
    floats = caffe.MESSAGES["Datum"](
        channels=1, height=90, width=120, float_data=grey.ravel(), label=1
    )
    records = [
        (image, LABEL),
        (encoded(image), LABEL),
        caffe.write_datum(image, 1),
        caffe.write_datum(encoded(image), 1),
    ]
    records += [(encoded(image, ".jpg"), LABEL), (grey, LABEL), floats.SerializeToString()]
    batch = first(write(*records), channels=channels)
    jpeg = cv2.imdecode(
        np.frombuffer(records[4][0], np.uint8), cv2.IMREAD_COLOR if channels == 3 else 0
    )
    whole = image if channels == 3 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    for found, expected in zip(batch["image"], [*[whole] * 4, jpeg, grey, grey], strict=True):
        assert np.abs(found.numpy() - np.atleast_3d(expected)).max() <= 1
    assert batch["label"].tolist() == [1] * 7


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"scale": 60}, (60, 80)),
        ({"scale": 37}, (37, 49)),
        ({"scale": 60, "warp": True}, (60, 60)),
        ({"scale": 130}, (130, 173)),
        ({"min_size": 60}, (90, 120)),
        ({"min_size": 135}, (135, 180)),
        ({"random_scale": (50, 200)}, (90, 120)),
        ({"random_scale": (99, 200)}, (99, 132)),
        ({"size_jitter": (45, 200)}, (45, 60)),
        ({"original_size": (40, 70)}, (40, 70)),
        (
            {"scale": 60, "inception": True, "mirror": True, "jitter": True, "vignette": 1.0},
            (60, 80),
        ),
    ],
)
def test_testing_scales_as_opencv_does_and_takes_fixed_views(write, options, size):
    views = first(write((picture(), LABEL)), crop=(30, 36), test_views=5, **options)["image"][
        0
    ].numpy()
    scaled, down, across = area(picture(), *size), size[0] - 30, size[1] - 36
    corners = [(down // 2, across // 2), (0, 0), (0, across), (down, 0), (down, across)]
    for view, (top, left) in zip(views, corners, strict=True):
        assert np.abs(view - scaled[top : top + 30, left : left + 36]).max() <= 1


def test_a_large_jpeg_decoded_small_looks_the_same(write):
    image = picture(643, 901)
    for side in (300, 150, 70):
        found = first(write((encoded(image, ".jpg"), LABEL)), original_size=side)["image"][
            0
        ].numpy()
        assert np.abs(found - area(image, side, side)).mean() < 3


@pytest.mark.parametrize(
    "flags", [[], [cv2.IMWRITE_JPEG_PROGRESSIVE, 1], [cv2.IMWRITE_JPEG_RST_INTERVAL, 3]]
)
def test_decoding_only_the_rows_needed_changes_none_of_them(flags):
    data = cv2.imencode(".jpg", picture(301, 200), flags)[1].tobytes()
    whole = decode.pixels_of(data, 3, rows=301)[0]
    assert np.abs(whole.astype(int) - cv2.imdecode(np.frombuffer(data, np.uint8), 1)).mean() < 3
    for rows in (1, 77, 128, 300):
        np.testing.assert_array_equal(decode.pixels_of(data, 3, rows=rows)[0][:rows], whole[:rows])
        with pytest.raises(ValueError, match="Premature end"):
            decode.pixels_of(data[:-300], 3, rows=rows)
    assert flags or len(decode.pixels_of(data, 3, rows=77)[0]) == 77


def test_training_takes_every_crop_and_mirror(write):
    image = np.arange(4 * 5, dtype=np.uint8).reshape(4, 5, 1)
    crops = first(
        write(*[(image, LABEL)] * 200), "train", crop=3, mirror=True, channels=1, batch_size=200
    )["image"]
    expected = {
        image[y : y + 3, x : x + 3][:, ::step].tobytes()
        for y in range(2)
        for x in range(3)
        for step in (1, -1)
    }
    assert {crop.byte().numpy().tobytes() for crop in crops} == expected


def test_random_sizes_cover_their_ranges():
    def windows(**options):
        draws = np.random.default_rng(0).random((2000, geometry.DRAWS))
        return np.array(
            [geometry.choose(ImageOptions(crop=50, **options), 100, 140, d)[0][0] for d in draws]
        ).T

    top, left, height, width, _ = windows(inception=True)
    share, aspect = height * width / 14_000, width / height
    assert 0.07 < share.min() < 0.09 and share.max() > 0.85
    assert 0.72 < aspect.min() < 0.77 and 1.3 < aspect.max() < 1.38
    assert min(top.min(), left.min()) == 0 and ((top + height).max(), (left + width).max()) == (
        100,
        140,
    )
    for options, sides in (
        ({"random_scale": (60, 125)}, (100, 125)),
        ({"size_jitter": (60, 125)}, (60, 125)),
    ):
        shorter = 50 * 100 / windows(**options)[2]
        assert (shorter.min(), shorter.max()) == pytest.approx(sides)


def test_bounding_boxes(write):
    path = write((picture(), LABEL), (picture(), [*LABEL, np.int32([50, 60, 20, 30])]))
    default, own = first(path, bounding_box=(1, 2, 20, 30))["image"]
    np.testing.assert_array_equal(default, picture()[1:21, 2:32])
    np.testing.assert_array_equal(own, picture()[50:70, 60:90])
    with pytest.raises(DataError, match=r"key000.*outside its 120×90 image"):
        first(path, bounding_box=(80, 0, 20, 30))


@pytest.mark.parametrize("seed", range(8))
def test_the_fused_colour_change_equals_its_steps(seed):
    draws, image = (
        np.random.default_rng(seed).random(kernels.COLOR_DRAWS),
        picture(20, 30).astype(float),
    )
    planes = np.ascontiguousarray(image.transpose(2, 0, 1), np.float32)
    for step in np.argsort(draws[:3]):
        alpha, grey = (
            1 + (0.4, 0.3, 0.5)[step] * (2 * draws[3 + step] - 1),
            image @ [[0.114], [0.587], [0.299]],
        )
        image = alpha * image + (1 - alpha) * (grey, 0, grey.mean())[step]
    change, out = (
        kernels.color_change(planes, np.array([0.4, 0.3, 0.5, 0, 0]), draws),
        np.empty_like(planes),
    )
    kernels.finish(
        planes, change, 0.0, np.zeros((3, 1, 30), np.float32), np.ones(3, np.float32), out
    )
    np.testing.assert_allclose(out.transpose(1, 2, 0), image, atol=1e-3)


def test_lighting_bump_and_vignette(write):
    path = write(*[(np.full((5, 5, 3), 100, np.uint8), LABEL)] * 1000)

    def changes(**options):
        return first(path, "train", batch_size=1000, **options)["image"].numpy() - 100

    lit = changes(lighting=True)[:, 0, 0]
    np.testing.assert_allclose(
        np.sqrt(np.linalg.eigvalsh(np.cov(lit.T))),
        25.5 * np.array([0.0045, 0.0188, 0.2175]),
        rtol=0.1,
    )
    bumps = changes(color_bump=10)
    assert np.ptp(bumps, axis=(1, 2)).max() == 0 and 9.9 < np.abs(bumps).max() <= 10
    shaded = changes(vignette=0.5)[..., 0]
    assert not shaded[:, 2, 2].any() and -50 <= shaded[:, 0, 0].min() < -49
    np.testing.assert_allclose(shaded[:, 0, 2], shaded[:, 0, 0] / 2, atol=1e-4)


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_normalising_here_and_on_the_device_agree(write, device, dtype, layout):
    path, shared = (
        write(*[(picture(seed=s), LABEL) for s in range(3)]),
        {"crop": 33, "inception": True, "mirror": True},
    )
    plain = first(path, "train", **shared)["image"]
    expected = ((plain.flip(-1) - torch.tensor([1.0, 2, 3])) * torch.tensor([0.5, 0.25, 2])).to(
        dtype
    )
    shared |= {
        "mean": (1, 2, 3),
        "order": "rgb",
        "dtype": dtype,
        "layout": layout,
        "device": device,
    }
    for options in ({"std": (2, 4, 0.5)}, {"gain": (0.5, 0.25, 2), "normalise_on_device": True}):
        found = first(path, "train", **shared, **options)["image"]
        assert found.is_contiguous() and found.device.type == device
        assert torch.equal(
            found.cpu(), expected if layout == "nhwc" else expected.permute(0, 3, 1, 2)
        )


@pytest.mark.parametrize("name", ["mean.binaryproto", "mean.npy"])
def test_a_mean_image_is_cut_and_mirrored_with_the_image(write, tmp_path, name):
    (np.save if name.endswith("npy") else caffe.write_mean)(
        tmp_path / name, picture().transpose(2, 0, 1) - 5.0
    )
    found = first(
        write(*[(picture(), LABEL)] * 9),
        "train",
        crop=50,
        mirror=True,
        mean_file=tmp_path / name,
        order="rgb",
    )
    np.testing.assert_allclose(found["image"], 5, atol=1e-3)


@pytest.mark.parametrize(
    ("label_type", "arrays", "expected"),
    [
        ("single", [np.float32([2])], {"label": 2}),
        ("sparse", [np.int32([0, 3])], {"label": [1, 0, 0, 1]}),
        ("sparse", [np.float32([])], {"label": [0, 0, 0, 0]}),
        ("dense", [np.float32([0.5, -1, 9, 2])], {"label": [0.5, -1, 9, 2]}),
        ("weighted_sparse", [np.int32([2, 1]), np.float32([0.5, 3])], {"label": [0, 3, 0.5, 0]}),
        ("weighted_single", [np.int32([3]), np.float32([0.25])], {"label": 3, "weight": 0.25}),
    ],
)
def test_label_types_with_extra_outputs(write, label_type, arrays, expected):
    path = write(
        (picture(), [*arrays, np.float32([1.5, 2]), np.int64([2**40]), np.int32([0, 0, 7, 8])])
    )
    batch = first(path, label_type=label_type, num_labels=4, extra_outputs={"a": 2, "b": 1})
    assert batch.pop("image").shape == (1, 7, 8, 3)
    assert {name: value[0].tolist() for name, value in batch.items()} == expected | {
        "a": [1.5, 2],
        "b": [2**40],
        "index": 0,
    }


def test_limit_label_dtype_and_hydras_node(write):
    path = write(*[(picture(), LABEL)] * 5)
    node = OmegaConf.load(ROOT / "conf/images/default.yaml")
    node.limit, node.label_dtype, node.crop = 3, "int16", [8, 9]
    (batch,) = ImageLoader(path, "test", options=node)
    assert (batch["image"].shape, batch["label"].dtype) == ((3, 3, 8, 9), torch.int16)


def test_split_databases(write, tmp_path):
    for number, count in enumerate((5, 2, 1)):
        write(*[(picture(4, 4), [np.int32([number])])] * count, path=tmp_path / f"parts/{number}")
    for split, expected in (
        ("test", ([0] * 5 + [2], [1] * 2)),
        ("train", ([0] * 5 + [2], [1] * 6)),
    ):
        ranks = [
            list(
                ImageLoader(
                    tmp_path / "parts",
                    split,
                    split_db=True,
                    batch_size=4,
                    crop=4,
                    rank=r,
                    world_size=2,
                )
            )
            for r in (0, 1)
        ]
        assert [len(batches) for batches in ranks] == [2, 2]
        assert (
            tuple(sorted(torch.cat([b["label"] for b in batches]).tolist()) for batches in ranks)
            == expected
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": 256, "min_size": 256}, "scale and min_size exclude"),
        ({"scale": 256, "random_scale": (256, 300)}, "exclude"),
        ({"scale": 100}, "at least the crop"),
        ({"random_scale": (300, 256)}, "least, most"),
        ({"warp": True}, "warp needs"),
        ({"crop": None, "inception": True}, "needs a crop"),
        ({"normalise_on_device": True, "jitter": True}, "cannot carry jitter"),
        ({"normalise_on_device": True, "lighting": True}, "cannot carry lighting"),
        ({"channels": 1, "jitter": True}, "needs colour"),
        ({"mean": (1, 2)}, "one per channel"),
        ({"mean": 0, "mean_file": "a.npy"}, "exclude"),
        ({"std": 2, "gain": 2}, "exclude"),
        ({"std": 0}, "std"),
        ({"label_type": "sparse"}, "needs num_labels"),
        ({"record": "datum", "extra_outputs": {"a": 1}}, "one label"),
        ({"cropp": 3}, "unknown field `cropp`"),
    ],
)
def test_contradictions_are_refused_before_reading(options, message):
    with pytest.raises(ValueError, match=message):
        ImageLoader("nowhere", **options)


def huge(suffix):
    data = bytearray(encoded(picture(), suffix))
    if suffix == ".png":
        data[16:24] = struct.pack(">2I", 8000, 8000)
        data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    else:
        start = data.index(b"\xff\xc0") + 5
        data[start : start + 4] = struct.pack(">2H", 60_000, 60_000)
    return bytes(data)


@pytest.mark.parametrize("processes", [False, True])
@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (caffe.write_tensor_protos(picture(), LABEL)[:-3], "not a whole TensorProtos"),
        (b"\x08\x03\x10\x09\x18\x09\x22\x01\x00", "not a grey or colour image"),
        ((encoded(picture(), ".jpg")[:-700], LABEL), "Premature end"),
        ((encoded(picture())[:-700], LABEL), "cut off"),
        ((b"text", LABEL), "unknown kind"),
        ((huge(".png"), LABEL), "over max_pixels"),
        ((huge(".jpg"), LABEL), "over max_pixels"),
        ((picture(), [np.int32([4])]), "label 4 is out of range"),
        ((picture(), [np.int32([-1])]), "label -1 is out of range"),
        ((picture(), [*LABEL, np.float32([1])]), "not a bounding box"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_record_raises_in_the_caller_with_its_key(write, record, cause, processes):
    loader = ImageLoader(
        write(*[(picture(), LABEL)] * 3, record), num_labels=4, batch_size=1, processes=processes
    )
    with pytest.raises(DataError, match=f"record 'key003': .*{cause}"):
        list(loader)


def test_other_and_damaged_databases(write, tmp_path):
    path = write(*[(picture(), LABEL)] * 9)
    (path / "data.mdb").write_bytes((path / "data.mdb").read_bytes()[:40_000])
    (tmp_path / "CURRENT").write_text("MANIFEST-000002\n")
    for source, cause in (
        (path, "cut off"),
        (tmp_path, "LevelDB"),
        (tmp_path / "absent", "No such file"),
    ):
        with pytest.raises(DataError, match=cause):
            ImageLoader(source)
