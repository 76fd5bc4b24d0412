import numpy as np
import pytest
import references
import torch
from generated import FLOOR, block_room
from scipy.ndimage import distance_transform_edt

from dss_core import gravity, hha
from dss_core.formats import images
from dss_core.geometry import camera, holes, normals


def filled(scene):
    nearest = distance_transform_edt(scene.depth == 0, return_distances=False, return_indices=True)
    return scene.depth[*nearest].astype(float)


def test_the_reference_image(shared):
    depth = images.read_depth(shared / "data/hha/depth_filled.png") / 1e4
    K = camera.intrinsics(518.857901, 519.469611, 325.582449, 253.736166)
    expected = images.read_rgb(shared / "data/hha/hha_unmasked.png")
    assert np.abs(hha.encode(depth, K).astype(int) - expected).max() <= 1

    valid = images.read_depth(shared / "data/hha/depth_raw.png") > 0
    error = np.abs(
        hha.encode(depth, K, valid).astype(int)
        - images.read_rgb(shared / "data/hha/hha_masked.png")
    )
    # That port gives singular windows an arbitrary normal.
    assert error[normals.estimate(depth, valid, K, 3).any(axis=0)].max() <= 1


@pytest.mark.parametrize("known_gravity", [False, True])
def test_equals_the_numpy_version(room, known_gravity):
    depth, K, valid = (
        filled(room),
        room.K.astype(float),
        np.random.default_rng(0).random(room.depth.shape) < 0.9,
    )
    valid[60:90, 100:140] = False
    down = gravity.of(room.R) if known_gravity else None
    error = np.abs(
        hha.encode(depth, K, valid, down).astype(int) - references.hha(depth, K, valid, down)
    )
    # The NumPy version gives singular windows an arbitrary normal.
    fitted = normals.estimate(depth, valid, K, 3).any(axis=0)
    assert fitted.mean() > 0.95
    assert error[fitted].max() <= 1


def test_holes_are_filled_but_not_fitted(room):
    expected = hha.encode(filled(room), room.K, room.depth > 0)
    np.testing.assert_array_equal(hha.encode(room.depth, room.K), expected)
    assert torch.equal(hha.encode(torch.tensor(room.depth), room.K), torch.from_numpy(expected))


def test_known_gravity_is_right_for_a_steep_camera():
    scene = block_room(down=66, noise=0)[0]
    image = hha.encode(scene.depth * scene.surface, scene.K, gravity=gravity.of(scene.R))
    on_floor = np.abs(scene.xyz[2] - FLOOR) < 0.002
    assert np.median(image[on_floor, 1]) <= 3
    assert np.median(image[on_floor, 2]) <= 38 + 1


def test_collinear_pixels_have_no_normal(room):
    valid = np.eye(*room.depth.shape, dtype=bool)
    assert (hha.encode(filled(room), room.K, valid)[..., 2] == 38 + 180).all()


def test_no_depth_is_refused(room):
    with pytest.raises(ValueError, match="no valid pixel"):
        hha.encode(np.zeros((9, 9)), room.K)


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (37, 53), (120, 80)])
@pytest.mark.parametrize("share", [0, 0.01, 0.2, 0.9])
def test_holes_take_the_pixel_that_scipy_finds_nearest(shape, share):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        measured = rng.random(shape) < share
        measured.flat[rng.integers(measured.size)] = True
        depth = np.arange(measured.size, dtype=float).reshape(shape)
        nearest = distance_transform_edt(~measured, return_distances=False, return_indices=True)
        expected = depth[tuple(nearest)]
        holes.fill(depth, measured)
        np.testing.assert_array_equal(depth, expected)
