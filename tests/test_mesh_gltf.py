"""GLB files. Expected places are worked out from the glTF 2.0 specification's rules."""

import numpy as np
import pytest
from mesh_samples import glb, load, normals

from dss_core import DataError

TRIANGLE = np.float32([(0, 0, 0), (1, 0, 0), (0, 2, 0)])
QUARTER_TURN = [0, 0, 0.5**0.5, 0.5**0.5]  # about z
INSTANCING = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 0}}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.glb"


def assert_triangles(mesh, expected):
    np.testing.assert_allclose(mesh.vertices[mesh.faces], expected, atol=1e-6)


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize(
    ("mode", "points", "areas"),
    [
        (5, [(0, 0), (2, 0), (0, 1), (2, 1), (0, 3)], [1, 1, 2]),
        (6, [(0, 0), (2, 0), (2, 1), (0, 3), (-4, 0)], [1, 3, 6]),
    ],
)
def test_strips_and_fans(path, mode, points, areas, indexed):
    vertices = np.float32([(x, y, 0) for x, y in points])
    if indexed:
        data = glb([vertices[::-1], np.uint8([4, 3, 2, 1, 0])], {"mode": mode, "indices": 1})
    else:
        data = glb([vertices], {"mode": mode})
    assert normals(load(path, data))[:, 2].tolist() == areas


def test_nodes_of_the_default_scene_place_their_meshes(path):
    shear_and_lift = [1, 0, 0, 0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 0, 5, 1]
    nodes = [
        {"mesh": 0},
        {"mesh": 0, "children": [2], "matrix": shear_and_lift},
        {"mesh": 0, "translation": [10, 0, 0], "rotation": QUARTER_TURN, "scale": [3, 1, 1]},
    ]
    data = glb([TRIANGLE], nodes=nodes, scene=1, scenes=[{"nodes": [0]}, {"nodes": [1]}])
    parent = [(0, 0, 5), (1, 0, 5), (2, 2, 5)]
    child = [(10, 0, 5), (13, 3, 5), (8, 0, 5)]
    assert_triangles(load(path, data), [parent, child])


def test_a_mirrored_mesh_still_faces_outwards(path):
    mesh = load(path, glb([TRIANGLE], nodes=[{"mesh": 0, "scale": [-1, 1, 1]}]))
    assert normals(mesh).tolist() == [[0, 0, 1]]


@pytest.mark.parametrize("mode", [0, 1, 3])
def test_points_and_lines_beside_triangles_are_ignored(path, mode):
    surface = {"attributes": {"POSITION": 0}}
    other = surface | {"mode": mode}
    parts = [{"primitives": [other]}, {"primitives": [other, surface]}]
    nodes = [{"mesh": 0, "children": [1]}, {"mesh": 1}]
    assert_triangles(load(path, glb([TRIANGLE], meshes=parts, nodes=nodes)), [TRIANGLE])


def test_a_node_may_hold_a_camera_and_a_mesh(path):
    camera = {"type": "perspective", "perspective": {"yfov": 1, "znear": 0.1, "aspectRatio": 1}}
    data = glb([TRIANGLE], cameras=[camera], nodes=[{"mesh": 0, "camera": 0}])
    assert_triangles(load(path, data), [TRIANGLE])


def test_interleaved_positions(path):
    rows = np.float32([(9, *vertex) for vertex in TRIANGLE])
    view = {"buffer": 0, "byteLength": 48, "byteStride": 16}
    data = glb([rows], first_accessor={"type": "VEC3", "byteOffset": 4}, bufferViews=[view])
    assert_triangles(load(path, data), [TRIANGLE])


def test_morph_targets_at_rest_move_nothing(path):
    arrays = [TRIANGLE, np.float32([(0, 0, 4)] * 3)]
    data = glb(arrays, {"targets": [{"POSITION": 1}]}, nodes=[{"mesh": 0, "weights": [0]}])
    assert_triangles(load(path, data), [TRIANGLE])


@pytest.mark.parametrize("mode", [4, 5, 6])
def test_a_face_with_a_missing_vertex_is_not_dropped(path, mode):
    data = glb([TRIANGLE, np.uint16([0, 1, 2, 0, 1, 3])], {"indices": 1, "mode": mode})
    with pytest.raises(DataError, match="not there"):
        load(path, data)


@pytest.mark.parametrize(
    "name", ["KHR_materials_unlit", "KHR_texture_basisu", "EXT_texture_webp", "KHR_lights_punctual"]
)
def test_required_extensions_that_move_no_surface(path, name):
    assert_triangles(load(path, glb([TRIANGLE], extensionsRequired=[name])), [TRIANGLE])


@pytest.mark.parametrize(
    "name",
    [
        "KHR_draco_mesh_compression",
        "EXT_meshopt_compression",
        "KHR_node_visibility",
        "KHR_mesh_quantization",
        "EXT_mesh_gpu_instancing",
    ],
)
def test_other_required_extensions_are_refused_by_name(path, name):
    with pytest.raises(DataError, match=f"requires the glTF extension {name}"):
        load(path, glb([TRIANGLE], extensionsRequired=[name]))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"buffers": [{"byteLength": 36, "uri": "a.bin"}]}, "external buffers"),
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "node 0 is in the scene's tree twice"),
        ({"nodes": [{"mesh": 1}]}, "no mesh 1"),
        ({"first_accessor": {"count": 6}}, "damaged.*[Aa]ccessor"),
        ({"first_accessor": {"sparse": {"count": 1}}}, "sparse accessors"),
        ({"first_accessor": {"componentType": 5120}}, "quantized"),
        ({"buffers": [{"byteLength": 36, "uri": "data:;base64,"}]}, "data URIs"),
        ({"nodes": [{"mesh": 0, "skin": 0}]}, "skins"),
        ({"nodes": [{"mesh": 0, "weights": [0.25]}]}, "morph targets"),
        ({"nodes": [{"mesh": 0, "extensions": INSTANCING}]}, "EXT_mesh_gpu_instancing"),
        ({"primitive": {"mode": 3}}, "no faces"),
    ],
)
def test_what_cannot_be_read_is_named(path, changes, cause):
    with pytest.raises(DataError, match=cause):
        load(path, glb([TRIANGLE], **changes))
