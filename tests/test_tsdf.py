import multiprocessing
import shutil
import sys
from dataclasses import replace

import gpu_checks
import numpy as np
import pytest
import references
import torch
from generated import SCENE_BOX, SCENE_GRID, block_room, boxes_on_surfaces, near_wall, tied_scene
from references import differing_voxels

from dss_core import Scene, boxes, tsdf
from dss_core.formats import scene_bin
from dss_core.scene import to_millimetres
from dss_core.tsdf import _native

ROUNDING = 1e-4  # the share of voxels that ties and float32 may change


def encode(device, scene, box_array, *args, **kwargs):
    volumes = tsdf.encode(scene, torch.from_numpy(box_array).to(device), *args, **kwargs)
    assert volumes.device.type == device
    return volumes.cpu().numpy()


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("encoding", tsdf.ENCODINGS)
def test_exact_equals_the_reference(room, device, encoding, dtype):
    some = boxes_on_surfaces(room, 12)
    volumes = encode(device, room, some, encoding=encoding, dtype=dtype)
    assert volumes.dtype == dtype
    assert differing_voxels(volumes, references.tsdf(room, some, (30, 30, 30), encoding)) < ROUNDING


@pytest.mark.parametrize("grid", [(1, 1, 1), (3, 50, 2), (17, 5, 33), (2, 9, 1024), (5, 300, 130)])
def test_any_grid(room, device, grid):
    some = boxes_on_surfaces(room, 6)
    volumes = encode(device, room, some, grid, "directional_color", scale=7.0, dtype="float32")
    expected = references.tsdf(room, some, grid, "directional_color", 7.0)
    assert differing_voxels(volumes, expected) < ROUNDING


@pytest.mark.parametrize("sizes", [(0.05, 0.05), (0.3, 0.6), (4, 4)])
@pytest.mark.parametrize("make", [lambda: near_wall(0.3), lambda: block_room(540, 960, down=60)[0]])
def test_dense_scenes_and_extreme_boxes(device, make, sizes):
    scene = make()
    some = boxes_on_surfaces(scene, 3, sizes)
    volumes = encode(device, scene, some, (20, 20, 20), "closeness", dtype="float32")
    assert (
        differing_voxels(volumes, references.tsdf(scene, some, (20, 20, 20), "closeness"))
        < ROUNDING
    )


def test_left_handed_skewed_and_unseen_boxes(room, device):
    some = boxes_on_surfaces(room, 4)
    some[0, 0:3] *= -1
    some[1, 3:6] += 0.05 * some[1, 0:3]
    some[2, boxes.CENTRE], some[3, boxes.CENTRE] = (0, 0, 0), (0, -5, 0)
    volumes = encode(device, room, some, dtype="float32")
    assert (
        differing_voxels(volumes, references.tsdf(room, some, (30,) * 3, "directional")) < ROUNDING
    )
    assert not volumes[3].any()


def test_tilted_boxes_that_reach_out_of_view(room, device):
    some = boxes_on_surfaces(room, 6, (1, 4))
    some[:, :9] = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 3, 3)))[0].reshape(6, 9)
    volumes = encode(device, room, some, dtype="float32")
    expected = references.tsdf(room, some, (30,) * 3, "directional")
    assert 0.1 < (expected == 0).mean() < 0.9
    assert differing_voxels(volumes, expected) < ROUNDING


def test_a_whole_image_within_reach_of_one_voxel(device):
    scene, grid = near_wall(0.05), (6, 6, 6)
    box = boxes.upright((0, 0.06, -0.01), (0.03, 0.02, 0.02))
    volumes = encode(device, scene, box, grid, "closeness", dtype="float32")
    assert volumes.any()
    assert differing_voxels(volumes, references.tsdf(scene, box, grid, "closeness")) < ROUNDING


def test_ties_go_to_the_lowest_pixel_number(device):
    scene, box, grid = tied_scene()
    volume = encode(device, scene, box, grid, "directional_color", dtype="float32")[
        0, :, 1:-1, 0, 1:-1
    ]
    i, k = np.mgrid[1:79, 1:47]
    np.testing.assert_array_equal(np.rint(volume[5] * 255), 2 * i)
    np.testing.assert_array_equal(np.rint(volume[4] * 255), 94 - 2 * k)


def test_a_scene_without_depth_is_all_behind_its_surface(room, device):
    empty = Scene(np.zeros_like(room.depth), room.K, room.R)
    box = boxes.upright((0, 3, -0.8), (0.3, 0.3, 0.3))
    np.testing.assert_allclose(encode(device, empty, box, dtype="float32"), -4, rtol=1e-6)
    assert not encode(device, empty, box, method="dss2016").any()


@pytest.mark.parametrize("method", tsdf.METHODS)
@pytest.mark.parametrize("simd", ["avx2", "portable"])
def test_instruction_sets_and_threads_give_the_same_bits(room, monkeypatch, simd, method):
    def everything(threads):
        cases = [
            (s, boxes_on_surfaces(s, 3), (13, 9, 21)) for s in (room, near_wall(0.3, 300, 400))
        ]
        return [
            tsdf.encode(*case, encoding, method, scale, threads=threads).tobytes()
            for case in (*cases, tied_scene())
            for encoding in tsdf.ENCODINGS
            for scale in (100, 1e-3)  # the second reaches float16's subnormal numbers
        ]

    widest = everything(3)
    monkeypatch.setenv("DSS_SIMD", simd)
    try:
        assert _native.instruction_set() == simd
    except ValueError as error:
        pytest.skip(str(error))
    assert everything(1) == widest


def slow_dss2016(scene, box, grid):
    """Encoding 101 by the specification's words, a voxel at a time."""
    index, points = scene.index, references.world_points(scene)
    by_number = points.swapaxes(0, 1).reshape(-1, 3)
    cells, dims = np.floor((by_number[index.members] - index.origin) / 0.02), np.array(index.dims)
    volume, step = np.zeros((3, *grid)), 2 * box[12:] / grid
    for voxel in np.ndindex(*grid):
        p = ((np.array(voxel) + 0.5) * step - box[12:]) @ box[:9].reshape(3, 3) + box[9:12]
        x, z, up = p @ scene.R
        column = int(np.floor(x * scene.K[0, 0] / z + scene.K[0, 2] + 0.5)) - 1
        row = int(np.floor(-up * scene.K[1, 1] / z + scene.K[1, 2] + 0.5)) - 1
        cell = np.floor((p - index.origin) / 0.02)
        if not (
            0 <= column < scene.width
            and 0 <= row < scene.height
            and (cell >= 0).all()
            and (cell <= dims).all()
        ):
            continue
        offset, reach = np.full(3, 0.1), np.abs(cells - cell).max(axis=1)
        for radius in range(3):
            offsets = np.abs(by_number[index.members[reach <= radius]] - p)
            if len(offsets := offsets[offsets.min(axis=1, initial=9) < 2 * step[0]]):
                offset = offsets[np.linalg.norm(offsets, axis=1).argmin()]
                break
        volume[:, *voxel] = offset * (-100 if z > points[row, column, 1] else 100)
    return volume


def test_dss2016_on_a_generated_scene(device):
    scene = block_room(60, 80)[0]
    some, grid = boxes_on_surfaces(scene, 4, (0.1, 0.25)), (9, 8, 7)
    expected = np.array([slow_dss2016(scene, box.astype(float), grid) for box in some])
    assert (np.abs(expected) % 10 > 0.01).mean() > 0.05
    volumes = encode(device, scene, some, grid, 101, "dss2016", dtype="float32")
    assert differing_voxels(volumes, expected) < 2e-3


@pytest.mark.parametrize("encoding", tsdf.ENCODINGS)
def test_real_scenes(real_samples, original, tmp_path, device, encoding):
    for sample in real_samples.values():
        scene, path = sample.scene, tmp_path / "scene.bin"
        drawn = boxes_on_surfaces(scene, 3, seed=tsdf.ENCODINGS[encoding])
        some = np.vstack([boxes.pad(sample.boxes), drawn])
        exact = encode(device, scene, some, encoding=encoding, dtype="float32")
        assert differing_voxels(exact, references.tsdf(scene, some, (30,) * 3, encoding)) < ROUNDING

        scene.save(path)
        camera = (scene.K, scene.R, scene.height, scene.width)
        expected, _ = original(path, *camera).encode(some, (30,) * 3, tsdf.ENCODINGS[encoding])
        ours = encode(device, Scene.load(path, *camera), some, (30,) * 3, encoding, "dss2016")
        assert differing_voxels(ours, expected) < ROUNDING


def test_real_scene_volume(real_samples, original, tmp_path, device):
    scene = next(iter(real_samples.values())).scene
    scene.save(tmp_path / "scene.bin")
    kernels = original(tmp_path / "scene.bin", scene.K, scene.R, scene.height, scene.width)
    for method, expected in [
        ("exact", references.tsdf(scene, SCENE_BOX, SCENE_GRID, "directional_color")),
        ("dss2016", kernels.encode(SCENE_BOX, SCENE_GRID, 102)[0]),
    ]:
        ours = encode(device, scene, SCENE_BOX, SCENE_GRID, 102, method)
        assert differing_voxels(ours, expected) < ROUNDING


def save_as_matlab_did(scene, path):
    dims = np.array(scene.index.dims)
    x, y, z = np.unravel_index(scene.index.cells, dims)
    nx, ny, nz = (dims - 1).tolist()
    index = replace(
        scene.index,
        dims=(nx, ny, nz),
        cells=((x * ny + y) * nz + z).astype(np.uint32),
        spans=scene.index.spans - 1,
        members=scene.index.members + 1,
    )
    scene_bin.write(path, to_millimetres(scene.depth), scene.rgb, index)
    return Scene.load(path, scene.K, scene.R, scene.height, scene.width)


def test_exact_ignores_the_stored_index(room, tmp_path):
    some = boxes_on_surfaces(room, 4)
    loaded = save_as_matlab_did(room, tmp_path / "matlab.bin")
    np.testing.assert_array_equal(tsdf.encode(loaded, some), tsdf.encode(room, some))


def test_dss2016_follows_a_matlab_index(original, room, tmp_path, device):
    depth = room.depth.copy()
    depth[-1, -1] = 0  # or its 1-based member would take the original's kernel out of bounds
    scene = save_as_matlab_did(Scene(depth, room.K, room.R, room.rgb), tmp_path / "matlab.bin")
    some = boxes_on_surfaces(room, 10)
    kernels = original(tmp_path / "matlab.bin", room.K, room.R, room.height, room.width)
    ours = encode(device, scene, some, encoding=102, method="dss2016")
    assert differing_voxels(ours, kernels.encode(some, (30,) * 3, 102)[0]) < ROUNDING
    assert differing_voxels(ours, tsdf.encode(room, some, encoding=102, method="dss2016")) > 0.01


def test_a_hostile_index_is_never_followed_out_of_bounds(device):
    scene, rng = block_room(40, 50)[0], np.random.default_rng(0)
    index, some = scene.index, boxes_on_surfaces(scene, 5)
    for field in ("members", "cells"):
        wild = rng.integers(0, 2**32, len(getattr(index, field)), np.uint32) >> rng.integers(
            0, 32, 1, np.uint32
        )
        scene.index = replace(index, **{field: wild})
        assert np.isfinite(encode(device, scene, some, method="dss2016")).all()
    scene.index = replace(index, spans=np.tile(np.uint32([1, 2**32 - 1]), len(index.cells)))
    with pytest.raises(ValueError, match="spans overlap"):
        encode(device, scene, some, method="dss2016")


@pytest.mark.parametrize("method", tsdf.METHODS)
def test_a_batch_equals_its_scenes_one_by_one(device, method):
    scenes = [block_room(60 + 40 * i, 200 - 30 * i, seed=i)[0] for i in range(3)]
    some, index = boxes_on_surfaces(scenes[0], 7), [2, 0, 1, 1, 0, 2, 2]
    expected = [
        tsdf.encode(scenes[i], box[None], encoding=102, method=method)[0]
        for i, box in zip(index, some, strict=True)
    ]
    in_numpy = tsdf.encode_batch(tsdf.prepare(scenes, method), some, index, encoding=102)
    in_torch = tsdf.encode_batch(tsdf.prepare(scenes, method, device), some, index, encoding=102)
    np.testing.assert_array_equal(in_numpy, expected)
    np.testing.assert_array_equal(in_torch.cpu(), expected)


def test_the_operator_and_compile(room):
    import dss_core.tsdf.ops  # noqa: F401 (registers the operator)

    prepared, some = (
        tsdf.prepare([room, room], device="cpu"),
        torch.from_numpy(boxes_on_surfaces(room, 4)),
    )
    index = torch.tensor([0, 1, 1, 0])
    torch.library.opcheck(
        torch.ops.dss.tsdf, (prepared.data, some, index, [4, 5, 6], 102, "exact", 1.0, "float32")
    )
    doubled = torch.compile(
        lambda b, i: 2 * tsdf.encode_batch(prepared, b, i), fullgraph=True, backend="aot_eager"
    )
    for count in (4, 3, 2):
        assert torch.equal(
            doubled(some[:count], index[:count]), 2 * tsdf.encode(room, some[:count])
        )


def test_input_layouts(room, device):
    some = boxes_on_surfaces(room, 6)
    expected = tsdf.encode(room, some[::2].copy())
    for given in (
        some[::2],
        np.asfortranarray(some[::2]),
        some[::2].astype(float),
        some[::2].tolist(),
    ):
        np.testing.assert_array_equal(tsdf.encode(room, given), expected)
    tensor = torch.tensor(some, device=device, dtype=torch.float64, requires_grad=True)[::2]
    np.testing.assert_array_equal(tsdf.encode(room, tensor, dtype=torch.float16).cpu(), expected)
    assert encode(device, room, some[:0], (2, 3, 4), 102).shape == (0, 6, 2, 3, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": (30, 30)}, "grid"),
        ({"grid": (30, 0, 30)}, "grid"),
        ({"grid": (30, 30, 10**6)}, "grid"),
        ({"encoding": 1}, "unknown encoding"),
        ({"method": "fast"}, "unknown method"),
        ({"dtype": "int8"}, "dtype"),
        ({"scale": float("nan")}, "scale"),
        ({"boxes": np.ones((2, 7))}, r"\[N, 15\]"),
        ({"boxes": np.zeros((1, 15))}, "box 0 .* positive size"),
        ({"boxes": np.full((1, 15), np.nan)}, "box 0 must be finite"),
    ],
)
def test_bad_arguments(room, options, message):
    with pytest.raises(ValueError, match=message):
        tsdf.encode(room, **{"boxes": SCENE_BOX} | options)


def test_bad_batches(room):
    with pytest.raises(ValueError, match="from 0 to 0"):
        tsdf.encode_batch(tsdf.prepare(room), SCENE_BOX, [1])
    with pytest.raises(ValueError, match="prepared for"):
        tsdf.encode_batch(tsdf.prepare(room, encoding="projective"), SCENE_BOX, [0])


def test_a_forked_child_can_encode(room):
    some = boxes_on_surfaces(room, 8)
    expected = tsdf.encode(room, some, threads=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        result = pool.apply_async(tsdf.encode, (room, some), {"threads": 2}).get(120)
    np.testing.assert_array_equal(result, expected)


def test_numpy_alone_is_enough():
    from workflows import call

    code = """if True:
        import sys, numpy as np
        before = set(sys.modules)
        from dss_core import Scene, boxes, tsdf
        scene = Scene(np.ones((9, 9)), [[9, 0, 5], [0, 9, 5], [0, 0, 1]], np.eye(3))
        for method in tsdf.METHODS:
            tsdf.encode(scene, boxes.pad(boxes.upright((0, 1, 0), (1, 1, 1))), method=method)
        new = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(*new - sys.stdlib_module_names)"""
    assert set(call(sys.executable, "-c", code).stdout.split()) <= {"dss_core", "numpy"}


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")
def test_cuda_is_compiled_wherever_nvcc_is():
    assert _native.with_cuda


@pytest.mark.skipif(not tsdf.gpu_count(), reason="there is no GPU")
@pytest.mark.parametrize("check", gpu_checks.ALL)
def test_on_a_gpu(check):
    check()
