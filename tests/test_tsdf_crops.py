"""Reading only what some boxes need of a scene must change no voxel."""

import numpy as np
import pytest
from generated import block_room, boxes_on_surfaces, near_wall, tied_scene
from scipy.spatial.transform import Rotation

from dss_core import DataError, Scene, boxes, tsdf
from dss_core.geometry import camera
from dss_core.loaders.augment import MovedImages, Similarity
from dss_core.scene import StoredScene

GRID = (7, 6, 5)


def from_whole_image(scene, some, grid, encoding):
    index = np.zeros(len(some), int)
    return tsdf.encode_batch(tsdf.prepare(scene), some, index, grid, encoding, dtype="float32")


def one_by_one(images, some, grid, encoding):
    encoder = tsdf.Encoder(grid, encoding, dtype="float32")
    return np.concatenate([encoder(images, box[None]) for box in some])


def awkward_boxes(scene):
    """Of all sizes and turned every way; some skewed, out of view, or about the camera."""
    rng = np.random.default_rng(1)
    sizes = ((0.001, 0.02), (0.02, 0.3), (0.3, 3))
    some = np.vstack([boxes_on_surfaces(scene, 60, size) for size in sizes])
    some[:, :9] = Rotation.random(len(some), rng).as_matrix().reshape(-1, 9)
    some[::5, :9] *= rng.uniform(0.3, 3, (36, 9))
    some[:, 9:12] += rng.normal(0, 0.06, (len(some), 3))
    centres = [(0, 0, 0), (0, 0.15, 0), (0, -2, 0), (9, 1, 0), (0, 3, 9), (0, 9, 0), (0, 1e4, 0)]
    return np.vstack(
        [some, boxes.upright(centres, (0.1,) * 3), boxes.upright((0,) * 3, (1e4,) * 3)]
    )


def off_rotation():
    room = block_room()[0]
    return Scene(room.depth, camera.intrinsics(3000, 3000, 100, 75), room.R * 1.00049, room.rgb)


def wide_angle():
    room = block_room()[0]
    return Scene(room.depth / 4, camera.intrinsics(30, 45, 20, 140), room.R, room.rgb)


SCENES = {
    "room": lambda: block_room(131, 203)[0],
    "wall": lambda: near_wall(0.15, 90, 70),
    "R is not quite a rotation": off_rotation,
    "wide angle": wide_angle,
}


@pytest.mark.parametrize("encoding", ["directional_color", "closeness", "projective_color"])
@pytest.mark.parametrize("name", SCENES)
def test_a_crop_gives_the_whole_images_bytes(name, encoding):
    scene = SCENES[name]()
    some = awkward_boxes(scene)
    expected = from_whole_image(scene, some, GRID, encoding)
    assert one_by_one(scene, some, GRID, encoding).tobytes() == expected.tobytes()


@pytest.mark.parametrize("direction", [*np.eye(3), *-np.eye(3)])
def test_a_lone_point_at_the_edge_of_reach_is_found(direction):
    depth = np.zeros((400, 600))
    depth[150, 420] = 1
    scene = Scene(depth, camera.intrinsics(500, 500, 300, 200), camera.tilt(0.2))
    box = boxes.upright(scene.points[0] + 0.0995 * direction, (1e-4,) * 3)
    found = tsdf.encode(scene, box, (1, 1, 1), "closeness", dtype="float32")
    assert found.item() == pytest.approx(0.5, abs=0.01)


def test_ties_go_to_the_same_pixel_in_any_window():
    scene, box, _ = tied_scene()
    box[:, 12:] = (10 / 128, 1 / 64, 6 / 128)
    green, red = np.rint(255 * one_by_one(scene, box, (10, 1, 6), "directional_color")[0, 4:, :, 0])
    i, k = np.mgrid[35:45, 21:27]  # these voxels' places in the whole box
    np.testing.assert_array_equal([red, green], [2 * i, 94 - 2 * k])


def test_a_small_box_reads_little(room):
    encoder = tsdf.Encoder()
    small = boxes.upright((0, 4, -1), (0.1,) * 3)
    assert 10 * encoder.crop(room, small).words < tsdf.prepare(room, encoding=100).data.size


@pytest.fixture
def stored(room, tmp_path):
    room.save(tmp_path / "a.bin")
    return StoredScene(tmp_path / "a.bin", room.K, room.R, room.height, room.width, color=True)


@pytest.mark.parametrize("move", [None, Similarity(True, 0.3, 1.1), Similarity(False, -1, 8)])
def test_windows_of_a_file_give_the_scenes_bytes(room, stored, move):
    scene = room.as_stored()
    if move:
        scene = move.scene(scene)
        stored = MovedImages(stored, move)
    some = boxes_on_surfaces(room, 20, (0.1, 1))
    some = move.boxes(some) if move else some
    expected = from_whole_image(scene, some, GRID, "directional_color")
    assert expected.any()
    assert one_by_one(stored, some, GRID, "directional_color").tobytes() == expected.tobytes()


def test_a_damaged_file_is_named_wherever_the_window_is(room, stored, tmp_path):
    path = tmp_path / "a.bin"
    box = boxes_on_surfaces(room, 1, (0.1, 0.2))
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(DataError, match=r"a\.bin: the file ends within the index"):
        StoredScene(path, room.K, room.R, room.height, room.width, color=False)
    path.write_bytes(path.read_bytes()[:99])  # after it was first opened
    with pytest.raises(DataError, match=r"a\.bin: only \d+ of"):
        tsdf.Encoder()(stored, box)
    path.unlink()
    with pytest.raises(DataError, match=r"a\.bin"):
        tsdf.Encoder()(stored, box)


def test_volumes_are_written_where_asked(room):
    encoder = tsdf.Encoder(GRID)
    some = boxes_on_surfaces(room, 2)
    out = np.zeros((2, *encoder.shape), np.float16)
    assert encoder(room, some, out=out) is out
    np.testing.assert_array_equal(out, tsdf.encode(room, some, GRID))
    with pytest.raises(ValueError, match="out must"):
        encoder(room, some, out=out[:1])
    with pytest.raises(ValueError, match="out must"):
        encoder(room, some, out=np.float32(out))
