"""The GPU's kernel, run on the host by csrc/cuda_on_host.cpp, must give the CPU's very bits."""

import ctypes

import numpy as np
import pytest
from generated import block_room, boxes_on_surfaces, near_wall, tied_scene
from workflows import ROOT, call

from dss_core import tsdf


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


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(("method", "encoding"), [("exact", 102), ("dss2016", 102), ("exact", 2)])
@pytest.mark.parametrize("case", CASES)
def test_same_bits_as_the_cpu(library, case, method, encoding, descending):
    scene, boxes, grid = CASES[case]()
    dtype = "float16" if descending else "float32"
    expected = tsdf.encode(scene, boxes, grid, encoding, method, dtype=dtype)
    out, data, sides = (
        np.full_like(expected, np.nan),
        tsdf.prepare(scene, method).data,
        np.int32(grid),
    )
    library.encode(
        *(out.ctypes, data.ctypes, ctypes.c_int64(data.size)),
        *(boxes.ctypes, ctypes.c_int64(len(boxes)), sides.ctypes),
        *(encoding, method == "dss2016", dtype == "float16", descending),
    )
    assert expected.any() or (case, method) == ("ties", "dss2016")  # outside its index
    assert out.tobytes() == expected.tobytes()
