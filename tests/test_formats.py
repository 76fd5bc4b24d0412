import struct

import numpy as np
import pytest
import references
from hypothesis import given
from hypothesis import strategies as st

from dss_core import DataError, Scene
from dss_core.formats import anchor_bin, columns, lists, volumes
from dss_core.formats.lists import BoxListOptions, SceneRecord

RECORD = SceneRecord(
    "SUNRGBD/é", np.eye(3, dtype="f4"), np.arange(9, dtype="f4").reshape(3, 3), 4, 6
)
RECORD_BYTES = struct.pack("<I10s18f2I", 10, "SUNRGBD/é".encode(), *np.eye(3).flat, *range(9), 4, 6)
ALL_OPTIONS = [
    BoxListOptions(),
    *(BoxListOptions(True, a, b) for a in (False, True) for b in (False, True)),
]


def test_scene_bin_has_the_specified_layout(room, tmp_path):
    room.save(tmp_path / "a.bin")
    with (tmp_path / "a.bin").open("rb") as file:
        *dims, x, y, z, cell = struct.unpack("<3I4f", file.read(28))
        pixels = np.array(list(struct.iter_unpack("<3BH", file.read(5 * room.depth.size))))
        spans, cells, members = (
            np.fromfile(file, "<u4", np.fromfile(file, "<u4", 1)[0]) for _ in range(3)
        )
        assert file.read() == b""
    number = 7 * room.height + 140
    assert pixels[number].tolist() == [*room.rgb[140, 7], round(room.depth[140, 7] * 1000)]
    assert sorted(members) == np.flatnonzero((pixels[:, 3] > 0) & (pixels[:, 3] <= 8000)).tolist()

    points = references.world_points(room).swapaxes(0, 1).reshape(-1, 3)
    np.testing.assert_allclose([x, y, z, cell], [*points[members].min(axis=0), 0.02], atol=1e-5)
    assert (np.diff(cells.astype(int)) > 0).all()
    assert [spans[0], spans[-1]] == [1, len(members) + 1]
    for number, (first, end) in zip(cells, spans.reshape(-1, 2), strict=True):
        group = members[first - 1 : end - 1]
        assert len(group) and (np.diff(group.astype(int)) > 0).all()
        offsets = (points[group] - (x, y, z)) / cell - np.unravel_index(number, dims)
        assert offsets.min() > -1e-3 and offsets.max() < 1 + 1e-3


@given(height=st.integers(1, 9), width=st.integers(1, 9), seed=st.integers(0, 99))
def test_scenes_round_trip_to_the_millimetre(room, tmp_path_factory, height, width, seed):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("scene")
    depth = rng.uniform(0, 12, (height, width)) * (rng.random((height, width)) < 0.7)
    scene = Scene(depth, room.K, room.R, rng.integers(0, 256, (height, width, 3), np.uint8))
    scene.save(folder / "a.bin")
    loaded = Scene.load(folder / "a.bin", room.K, room.R, height, width)
    np.testing.assert_allclose(loaded.depth, depth, atol=5.01e-4)
    np.testing.assert_array_equal(loaded.rgb, scene.rgb)
    Scene(loaded.depth, room.K, room.R, loaded.rgb).save(folder / "b.bin")
    assert (folder / "a.bin").read_bytes() == (folder / "b.bin").read_bytes()


def test_odd_depths_are_missing_or_far_and_never_wrap(room, tmp_path):
    Scene([[np.nan, -np.inf, np.inf, 70.0, 1.0]], room.K, room.R).save(tmp_path / "a.bin")
    loaded = Scene.load(tmp_path / "a.bin", room.K, room.R, 1, 5)
    np.testing.assert_allclose(loaded.depth, [[0, 0, 65.535, 65.535, 1]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"depth": np.ones((4, 4), np.uint16)}, "floating-point metres"),
        ({"depth": -np.ones((4, 4))}, "negative"),
        ({"depth": np.ones((1, 9000))}, "outside 1 to 8192"),
        ({"K": np.zeros((3, 3))}, "K must be"),
        ({"K": [[9, 0, 0], [0, 9, 0], [2, 2, 1]]}, "K must be"),
        ({"R": 1.01 * np.eye(3)}, "not a rotation"),
        ({"R": np.diag([1, 1, -1])}, "not a rotation"),
        ({"rgb": np.zeros((4, 5, 3), np.uint8)}, "rgb must be"),
    ],
)
def test_bad_scenes(room, change, message):
    with pytest.raises(ValueError, match=message):
        Scene(**{"depth": np.ones((4, 4)), "K": room.K, "R": room.R} | change)


def test_a_cut_or_wrongly_sized_scene_file_is_named(room, tmp_path):
    path = tmp_path / "a.bin"
    room.save(path)
    data = path.read_bytes()
    for content, height in (
        (data[:-1], 150),
        (data[:99], 150),
        (b"", 150),
        (data, 149),
        (data + b"\0", 150),
    ):
        path.write_bytes(content)
        with pytest.raises(DataError, match=r"a\.bin"):
            Scene.load(path, room.K, room.R, height, room.width)


def test_anchor_bin_layout(tmp_path):
    targets = anchor_bin.AnchorTargets(
        np.uint8([[1, 2, 3, 4], [5, 6, 7, 8]]),
        np.float32([0.5, 0.25]),
        np.arange(12.0).reshape(2, 6),
    )
    anchor_bin.write(tmp_path / "a.bin", targets)
    expected = struct.pack("<I8B14f", 2, 1, 5, 2, 6, 3, 7, 4, 8, 0.5, 0.25, *range(12))
    assert (tmp_path / "a.bin").read_bytes() == expected
    for field, value in vars(anchor_bin.read(tmp_path / "a.bin")).items():
        np.testing.assert_array_equal(value, getattr(targets, field))
    (tmp_path / "a.bin").write_bytes(b"\xff" * 4 + expected[4:])
    with pytest.raises(DataError, match="ends within"):
        anchor_bin.read(tmp_path / "a.bin")


@pytest.mark.parametrize("options", ALL_OPTIONS)
def test_box_list_layout(tmp_path, options):
    rows, path = np.zeros(2, options.row), tmp_path / "a.list"
    rows["label"], rows["box"] = [0, 7], np.arange(30).reshape(2, 15)
    negative, positive = (
        struct.pack("<I15f", 0, *range(15)),
        struct.pack("<I15f", 7, *range(15, 30)),
    )
    if options.regression:
        rows["has_target"][1], rows["regression"][1] = 1, range(6)
        negative, positive = negative + b"\0", positive + struct.pack("<B6f", 1, *range(6))
    if options.regression2d:
        rows["regression2d"][1] = [range(4), [100] * 4]
        positive += struct.pack("<8f", *range(4), *[100] * 4)
    if options.orientation:
        rows["orientation"][1] = -1
        positive += struct.pack("<i", -1)
    lists.write_box_list(path, [(RECORD, rows), (RECORD, rows[:0])])
    expected = RECORD_BYTES + struct.pack("<I", 2) + negative + positive + RECORD_BYTES + bytes(4)
    assert path.read_bytes() == expected

    path.write_bytes(expected + bytes(4))  # a zero name length also ends a list
    (record, read), (_, none) = lists.read_box_list(path, options)
    assert (record.name, read.tobytes(), len(none)) == (RECORD.name, rows.tobytes(), 0)
    for other in set(ALL_OPTIONS) - {options}:
        with pytest.raises(DataError):
            list(lists.read_box_list(path, other))


def test_roi_list_layout(tmp_path):
    rows = np.zeros(1, lists.ROI_ROW)
    rows["label"], rows["tight"], rows["full"] = 3, range(4), range(4, 8)
    lists.write_roi_list(tmp_path / "a.list", [(RECORD, rows)])
    expected = RECORD_BYTES + struct.pack("<II4fB4fB", 1, 3, 0, 1, 2, 3, 0, 4, 5, 6, 7, 0)
    assert (tmp_path / "a.list").read_bytes() == expected
    assert next(lists.read_roi_list(tmp_path / "a.list"))[1] == rows


@pytest.mark.parametrize(
    ("name", "count"), [("NYU_test", 654), ("NYU_train", 795), ("SUNrgbd", 10335)]
)
def test_the_originals_lists_round_trip(shared, tmp_path, name, count):
    path = shared / f"data/lists/RPN_{name}.list"
    records = lists.read_scene_list(path)
    lists.write_scene_list(tmp_path / "copy.list", records)
    assert len(records) == count
    assert (tmp_path / "copy.list").read_bytes() == path.read_bytes()


def test_a_failed_write_keeps_the_old_file(tmp_path):
    lists.write_scene_list(tmp_path / "a.list", [RECORD])
    with pytest.raises(ValueError, match="needs a name"):
        lists.write_scene_list(
            tmp_path / "a.list", [RECORD, SceneRecord("", RECORD.R, RECORD.K, 1, 1)]
        )
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [RECORD_BYTES]


def test_a_lost_or_damaged_chunk_is_refused(tmp_path):
    data, path = np.arange(4 * 8, dtype="f2").reshape(4, 1, 2, 2, 2), tmp_path / "a.zarr"
    data[0] = 0
    volumes.write(path, data.shape, "float16", [data[:3], data[3:]], {})
    np.testing.assert_array_equal(volumes.StoredVolumes(path)[:], data)
    (path / "c.1.0.0.0.0").unlink()
    (path / "c.2.0.0.0.0").write_bytes((path / "c.2.0.0.0.0").read_bytes()[:-6] + bytes(6))
    for row, cause in ((1, "missing"), (2, "damaged")):
        with pytest.raises(DataError, match=cause):
            volumes.StoredVolumes(path)[row]


def test_columns_are_plain_npy_files(tmp_path):
    rows = np.array([(i, [i, -i]) for i in range(5)], [("a", "i2"), ("b", "f4", 2)])
    columns.write(tmp_path, rows.dtype, [2, 0, 3], [rows[:2], rows[:0], rows[2:]])
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), rows["b"])
    assert columns.read(tmp_path)["starts"].tolist() == [0, 2, 2, 5]
