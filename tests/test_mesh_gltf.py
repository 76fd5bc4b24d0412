"""GLB files. Expected places are worked out from the glTF 2.0 specification's rules."""

import base64

import numpy as np
import pytest
from mesh_samples import glb, load, normals

from dss_core import DataError

TRIANGLE = np.float32([(0, 0, 0), (1, 0, 0), (0, 2, 0)])
QUARTER_TURN = [0, 0, 0.5**0.5, 0.5**0.5]  # about z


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


def test_instances_are_placed_within_their_node(path):
    name = "EXT_mesh_gpu_instancing"
    places = np.float32([(0, 0, 1), (4, 0, 0)])
    turns = np.float32([(0, 0, 0, 1), QUARTER_TURN])
    instancing = {"attributes": {"TRANSLATION": 1, "ROTATION": 2}}
    node = {"mesh": 0, "scale": [2, 1, 1], "extensions": {name: instancing}}
    mesh = load(path, glb([TRIANGLE, places, turns], nodes=[node], extensionsRequired=[name]))
    assert_triangles(mesh, [[(0, 0, 1), (2, 0, 1), (0, 2, 1)], [(8, 0, 0), (8, 1, 0), (4, 0, 0)]])


def test_sparse_accessors_replace_elements(path):
    sparse = {
        "count": 1,
        "indices": {"bufferView": 1, "componentType": 5123},
        "values": {"bufferView": 2},
    }
    arrays = [TRIANGLE, np.uint16([2]), np.float32([(7, 8, 9)])]
    mesh = load(path, glb(arrays, first_accessor={"sparse": sparse}))
    assert_triangles(mesh, [[(0, 0, 0), (1, 0, 0), (7, 8, 9)]])


@pytest.mark.parametrize(("normalized", "high", "low"), [(True, 1, -1), (False, 127, -128)])
def test_quantized_positions_with_padding(path, normalized, high, low):
    data = glb(
        [np.int8([(0, 0, 0, 9), (127, 0, 0, 9), (0, -128, 0, 9)])],
        first_accessor={"type": "VEC3", "normalized": normalized},
        bufferViews=[{"buffer": 0, "byteLength": 12, "byteStride": 4}],
        extensionsRequired=["KHR_mesh_quantization"],
    )
    assert_triangles(load(path, data), [[(0, 0, 0), (high, 0, 0), (0, low, 0)]])


def test_morph_targets_count_at_their_weights(path):
    arrays = [TRIANGLE, np.float32([(0, 0, 4)] * 3)]
    nodes = [{"mesh": 0, "weights": [0.25]}]
    mesh = load(path, glb(arrays, {"targets": [{"POSITION": 1}]}, nodes=nodes))
    assert_triangles(mesh, [[(0, 0, 1), (1, 0, 1), (0, 2, 1)]])


def test_joints_alone_place_a_skinned_mesh(path):
    joints = np.uint8([(0, 1, 0, 0)] * 3)
    weights = np.float32([(1, 0, 0, 0), (0.5, 0.5, 0, 0), (0, 1, 0, 0)])
    inverse_binds = np.float32([np.eye(4).ravel()] * 2)
    inverse_binds[1, 14] = -2
    data = glb(
        [TRIANGLE, joints, weights, inverse_binds],
        {"attributes": {"POSITION": 0, "JOINTS_0": 1, "WEIGHTS_0": 2}},
        scenes=[{"nodes": [0, 1]}],
        nodes=[
            {"mesh": 0, "skin": 0, "scale": [9, 9, 9]},
            {"children": [2]},
            {"translation": [0, 0, 8]},
        ],
        skins=[{"joints": [1, 2], "inverseBindMatrices": 3}],
    )
    assert_triangles(load(path, data), [[(0, 0, 0), (1, 0, 3), (0, 2, 6)]])


def test_a_buffer_in_a_data_uri(path):
    uri = "data:application/octet-stream;base64," + base64.b64encode(2 * TRIANGLE).decode()
    mesh = load(path, glb([TRIANGLE], buffers=[{"byteLength": 36, "uri": uri}]))
    assert_triangles(mesh, [2 * TRIANGLE])


@pytest.mark.parametrize(
    "name", ["KHR_materials_unlit", "KHR_texture_basisu", "EXT_texture_webp", "KHR_lights_punctual"]
)
def test_required_extensions_that_move_no_surface(path, name):
    assert_triangles(load(path, glb([TRIANGLE], extensionsRequired=[name])), [TRIANGLE])


@pytest.mark.parametrize(
    "name", ["KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_node_visibility"]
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
        ({"first_accessor": {"count": 6}}, "too short"),
        ({"primitive": {"mode": 3}}, "no faces"),
    ],
)
def test_what_cannot_be_read_is_named(path, changes, cause):
    with pytest.raises(DataError, match=cause):
        load(path, glb([TRIANGLE], **changes))
