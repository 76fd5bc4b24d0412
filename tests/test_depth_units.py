import numpy as np
import pytest

from dss_core import Scene, gravity, hha

ENTRIES = {
    "Scene": lambda depth, room: Scene(depth, room.K, room.R),
    "hha": lambda depth, room: hha.encode(depth, room.K),
    "gravity": lambda depth, room: gravity.estimate(depth, room.K),
}


@pytest.mark.parametrize("per_metre", [100, 1000, 5000])
@pytest.mark.parametrize("entry", ENTRIES)
def test_smaller_units_are_refused(room, entry, per_metre):
    wall = np.full(room.depth.shape, 2.0 * per_metre)
    wild_wall = wall.copy()
    wild_wall[0, :4] = [0.5, 3, np.nan, np.inf]
    sparse = room.depth * per_metre
    sparse[10:] = 0
    for depth in (room.depth * per_metre, wall, wild_wall, sparse):
        with pytest.raises(ValueError, match="must be in metres"):
            ENTRIES[entry](depth, room)


def sound_depths():
    street = np.linspace(120, 6, 100)[:, None].repeat(100, axis=1)
    street[:40] = 1000  # the sky
    yield street
    wild = np.full((100, 100), 2.0)
    wild[::9, ::9] = 65_535
    yield wild
    for background in (0, 10, 65, 1e4, np.inf):
        small_object = np.full((100, 100), background, float)
        small_object[:5, :5] = 1.5
        yield small_object
    yield np.full((100, 100), 10.0)
    yield np.full((100, 100), np.inf)


@pytest.mark.parametrize("depth", list(sound_depths()))
def test_far_depth_in_metres_is_taken_and_read_back(room, tmp_path, depth):
    Scene(depth, room.K, room.R).save(tmp_path / "a.bin")
    loaded = Scene.load(tmp_path / "a.bin", room.K, room.R, 100, 100)
    np.testing.assert_allclose(loaded.depth, np.minimum(depth, 65.535), atol=1e-3)
    disparity = hha.encode(depth, room.K)[0, 0, 0]
    assert disparity == round(310 / min(depth[0, 0], 65.535))
