"""The GPU's kernels, run on the host by csrc/cuda_on_host.cpp, must give the CPU's very bits."""

import ctypes

import numpy as np
import pytest
from generated import block_room, boxes_on_surfaces, near_wall, tied_scene
from workflows import ROOT, call

from dss_core import Scene, tsdf
from dss_core.scene import StoredScene
from dss_core.tsdf import _native, crops, devices


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("warp") / "warp.so"
    flags = ["-std=c++17", "-O2", "-ffp-contract=off", "-fno-strict-aliasing", "-shared", "-fPIC"]
    call("c++", *flags, ROOT / "dss_core/tsdf/csrc/cuda_on_host.cpp", "-o", path)
    return ctypes.CDLL(path)


def on_surfaces(scene, sizes, grid):
    return scene, boxes_on_surfaces(scene, 2, sizes), grid


CASES = {
    "room": lambda: on_surfaces(block_room()[0], (0.4, 1.5), (13, 10, 37)),
    "dense": lambda: on_surfaces(near_wall(0.3, 300, 400), (0.2, 0.4), (5, 6, 7)),
    "more nodes than fit": lambda: on_surfaces(near_wall(0.12, 1080, 1920), (0.1, 0.2), (3, 4, 5)),
    "ties": lambda: (*tied_scene()[:2], (80, 1, 48)),
}


def prepare_as_a_gpu(library, cropped, descending=False):
    """The scenes, a row each, and the number of launches."""
    words = max(crop.words for crop in cropped)
    packed = devices.empty([_native.packed_bytes(cropped)], "uint8", None)
    _native.pack(packed, cropped, [words * row for row in range(len(cropped))], 1)
    data = devices.empty((len(cropped), words), "int32", None)
    data.fill(-1)  # NaN wherever a step fails to write
    return data, library.prepare(data.ctypes, packed.ctypes, len(cropped), descending)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(("method", "encoding"), [("exact", 102), ("dss2016", 102), ("exact", 2)])
@pytest.mark.parametrize("case", CASES)
def test_same_bits_as_the_cpu(library, case, method, encoding, descending):
    scene, boxes, grid = CASES[case]()
    dtype = "float16" if descending else "float32"
    expected = tsdf.encode(scene, boxes, grid, encoding, method, dtype=dtype)
    out = np.full_like(expected, np.nan)
    data, _ = prepare_as_a_gpu(library, [crops.crop(scene, boxes, method, encoding)], descending)
    sides = np.int32(grid)
    library.encode(
        *(out.ctypes, data.ctypes, ctypes.c_int64(data.size)),
        *(boxes.ctypes, ctypes.c_int64(len(boxes)), sides.ctypes),
        *(encoding, method == "dss2016", dtype == "float16", descending),
    )
    assert expected.any() or (case, method) == ("ties", "dss2016")  # outside its index
    assert out.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("method", "encoding", "launches"), [("exact", 102, 6), ("dss2016", 100, 6), ("exact", 0, 2)]
)
def test_384_scenes_take_a_launch_per_step(library, tmp_path, method, encoding, launches):
    rooms = [block_room(20 + 9 * i, 130 - 40 * i, seed=i)[0] for i in range(3)]
    rooms = [Scene(room.depth / 8, room.K, room.R, room.rgb).as_stored() for room in rooms]
    sources = list(rooms)
    if method == "exact":
        path = tmp_path / "scene.bin"
        rooms[0].save(path)
        sources[0] = StoredScene(path, rooms[0].K, rooms[0].R, *rooms[0].depth.shape, color=True)
    boxes = boxes_on_surfaces(rooms[0], 384, (0.02, 0.2))
    index = np.arange(384) % 3
    cropped = [crops.crop(sources[i], boxes[[n]], method, encoding) for n, i in enumerate(index)]

    data, counted = prepare_as_a_gpu(library, cropped)
    assert counted == launches
    prepared = tsdf.PreparedScenes(data, method, searchable=True, colored=True)
    found = tsdf.encode_batch(prepared, boxes, np.arange(384), (4, 4, 4), encoding)
    expected = tsdf.encode_batch(tsdf.prepare(rooms, method), boxes, index, (4, 4, 4), encoding)
    assert expected.any() and found.tobytes() == expected.tobytes()
