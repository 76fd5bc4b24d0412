import numpy as np
import pytest
import references
import trimesh
from generated import box_depth

from dss_core import DataError, boxes, meshes, tsdf
from dss_core.datasets import demo_room as demo
from dss_core.geometry import camera
from dss_core.meshes import catalogue, files

CUBE = trimesh.creation.box((2, 4, 6))
QUADS = "8 6 0\n" + "".join(f"{x} {y} {z}\n" for x in (0, 1) for y in (0, 2) for z in (0, 3))
QUADS += "4 0 1 3 2\n4 4 6 7 5\n4 0 4 5 1\n4 2 3 7 6\n4 0 2 6 4\n4 1 5 7 3\n"
K, R = camera.intrinsics(200, 210, 161, 119), camera.tilt(0.2)


def area(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces).area


@pytest.mark.parametrize(
    "text",
    [
        "OFF\n" + QUADS,
        "OFF" + QUADS,
        ("\ufeffOFF\n" + QUADS).replace("\n", "\r\n").replace(" ", "\t"),
        "# made by hand\nOFF\n# counts\n" + QUADS.replace("\n", " # note\n\n"),
        "OFF\n9 6 0\n" + QUADS[6:].replace("4 0 1 3 2", "0 0 1.5\n5 0 8 1 3 2"),
    ],
)
def test_off_files_as_they_come(tmp_path, text):
    (tmp_path / "a.OFF").write_bytes(text.encode())
    assert area(meshes.load(tmp_path / "a.OFF")) == pytest.approx(22)


@pytest.mark.parametrize("suffix", files.SUFFIXES)
def test_every_format(tmp_path, suffix):
    CUBE.export(tmp_path / f"a{suffix}")
    assert area(meshes.load(tmp_path / f"a{suffix}")) == pytest.approx(88)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("OFF\n" + QUADS[:-20], "cut off"),
        ("OFF\n1 0 0\n0 0 0\n", "no faces"),
        ("", "no OFF header"),
    ],
)
def test_bad_meshes_are_named(tmp_path, text, cause):
    (tmp_path / "a.off").write_text(text)
    with pytest.raises(DataError, match=rf"a\.off.*{cause}"):
        meshes.load(tmp_path / "a.off")


def test_real_meshes(shared):
    odd, root = shared / "data/meshes_odd", shared / "data/meshes"
    assert [m.split for m in catalogue.in_folder(root)].count("test") == 2
    assert meshes.load(root / "bathtub/train/bathtub_0001.off").faces.shape == (3546, 3)
    assert area(meshes.load(odd / "bed_crlf.off")) == area(
        meshes.load(root / "bed/train/bed_0001.off")
    )
    assert area(meshes.load(odd / "bag_binary.off")) == pytest.approx(
        area(meshes.load(odd / "bag.ply"))
    )
    with pytest.raises(DataError, match="no faces"):
        meshes.load(odd / "points_only.ply")


def test_a_flat_mesh_has_no_height():
    with pytest.raises(ValueError, match="no height"):
        meshes.Renderer(meshes.Mesh(np.eye(3) * [1, 1, 0], np.array([[0, 1, 2]])))


def test_a_mesh_scene_equals_ray_box_intersection():
    placed = boxes.upright(
        [(0.3, 3, -0.5), (-0.2, 2, -0.6), (0, -4, 0)],
        [(0.9, 0.3, 0.5), (0.2, 0.3, 0.4), (1, 1, 1)],
        [0.4, 2, 0],
    )
    cube = meshes.Mesh(np.array(CUBE.vertices), np.array(CUBE.faces))
    scene = meshes.render_scene([cube] * 3, placed, [0.4, 2, 0], K, R, 240, 320)
    expected = np.full((240, 320), 10.0)
    for box in placed[:2]:
        enter, leave = box_depth(camera.rays(K, R, np.arange(320), np.arange(240)), box)
        expected = np.where(enter < leave, np.minimum(enter, expected), expected)
    assert (np.abs(scene.depth - expected) > 1e-4).sum() <= 2


@pytest.mark.parametrize("heading", [0.3, 0.3 + np.pi / 2, 0.3 + np.pi, 0.3 - np.pi / 2])
@pytest.mark.parametrize(("up", "front"), [("+z", "-y"), ("+y", "+z"), ("-x", "+y")])
def test_the_front_follows_the_heading_and_nothing_is_mirrored(heading, up, front):
    axes = {
        f"{s}{a}": v * int(f"{s}1") for a, v in zip("xyz", np.eye(3), strict=True) for s in "+-"
    }
    vertices = np.array([np.zeros(3), axes[front], np.cross(axes[up], axes[front]), axes[up]])
    renderer = meshes.Renderer(meshes.Mesh(vertices, np.array([[0, 1, 2], [0, 1, 3]])), up, front)
    box = boxes.upright((0, 0, 0), (0.5, 0.5, 0.5), 0.3)[0]
    box[3:6] *= -1
    origin, *tips = renderer.mesh.vertices @ renderer.pose(box, heading).T
    np.testing.assert_allclose(np.array(tips) - origin, camera.turn(heading).T, atol=1e-6)


@pytest.mark.parametrize("category", meshes.FURNITURE)
def test_views_follow_the_specification(category):
    rng = np.random.default_rng(0)
    renderer = meshes.Renderer(meshes.make_furniture(category, rng))
    for _ in range(4):
        view = meshes.draw_view(renderer, (0.3, 0.6), rng)
        x, distance, z = view.box[boxes.CENTRE]
        assert view.scene.depth.shape == (480, 640)
        assert 1.5 <= distance <= 5 and abs(x) <= 0.25 * distance
        assert z - view.box[14] == pytest.approx(-1, abs=1e-6)
        assert 0 <= np.degrees(np.arcsin(-view.scene.R[2, 1])) <= 5
        assert sorted(view.box[boxes.HALF] / view.box[14]) == pytest.approx(
            sorted(renderer.half / renderer.half[2])
        )
        hit = view.scene.depth != 10
        assert hit.sum() > 500
        grown = view.box + np.r_[np.zeros(12), [0.002] * 3]
        assert references.inside(references.world_points(view.scene)[hit], grown).all()


def test_a_mesh_that_never_shows_ends_the_redrawing():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="none of 50 views"):
        meshes.draw_view(meshes.Renderer(meshes.make_furniture("chair", rng)), (0.002, 0), rng)


@pytest.mark.parametrize("number", range(5))
def test_demo_rooms_hold_what_their_labels_say(number):
    sample, whole = demo.make_room(number, 0, 133, 183)
    assert len(sample.names) >= 2
    assert 0 < (sample.scene.depth == 0).mean() < 0.1 and whole.min() > 0
    assert not np.triu(boxes.iou3d(sample.boxes, sample.boxes), 1).any()
    bottoms = sample.boxes[:, 11] - sample.boxes[:, 14]
    np.testing.assert_allclose(bottoms, np.percentile(sample.scene.points[:, 2], 3), atol=0.02)
    for box in sample.boxes:
        assert references.inside(sample.scene.points, box).sum() > 15


@pytest.mark.parametrize("category", ["bed", "lamp", "chair"])
@pytest.mark.parametrize("grid", [(30, 30, 30), (9, 20, 7)])
def test_casting_only_under_voxels_gives_the_same_volume(category, grid):
    renderer = meshes.Renderer(meshes.make_furniture(category, np.random.default_rng(0)))
    for seed in range(25):
        whole, sparse = (
            meshes.draw_view(renderer, (0.8, 0.3), np.random.default_rng(seed), only_for=only_for)
            for only_for in (None, (grid, 2))
        )
        padded = boxes.pad(whole.box[None], grid, 2)
        volumes = [tsdf.encode(view.scene, padded, grid, "projective") for view in (whole, sparse)]
        np.testing.assert_array_equal(*volumes)


def test_a_camera_inside_a_mesh_sees_it_everywhere():
    cube, box = (
        meshes.Mesh(np.array(CUBE.vertices), np.array(CUBE.faces)),
        boxes.upright((0.2, 1, 0), (1, 2, 0.7), 0.3),
    )
    expected = box_depth(camera.rays(K, R, np.arange(320), np.arange(240)), box[0])[1]
    np.testing.assert_allclose(
        meshes.render_scene([cube], box, [0.3], K, R, 240, 320).depth, expected, atol=1e-4
    )
