"""Checks that need a GPU, as plain functions: pytest and benchmarks/gpu.py both run them.

The GPU must give the CPU's very bits, which the other tests hold against references.
"""

import itertools

import numpy as np
import torch
from generated import block_room, boxes_on_surfaces, near_wall, tied_scene

from dss_core import Scene, tsdf


def assert_same_as_cpu(scene, boxes, grid, encoding, method, dtype="float16"):
    settings = (grid, encoding, method, 100.0, dtype)
    on_gpu = tsdf.encode(scene, torch.from_numpy(boxes).cuda(), *settings)
    assert on_gpu.is_cuda
    assert on_gpu.cpu().numpy().tobytes() == tsdf.encode(scene, boxes, *settings).tobytes(), (
        settings
    )


def check_every_path_once():
    """Small enough for compute-sanitizer."""
    room, wall = block_room(70, 90)[0], near_wall(0.3, 330, 400)
    for scene, method, encoding in itertools.product((room, wall), tsdf.METHODS, (102, 2)):
        assert_same_as_cpu(
            scene, boxes_on_surfaces(scene, 2, (0.3, 1)), (9, 6, 35), encoding, method
        )
    assert_same_as_cpu(*tied_scene(), "directional_color", "exact")


def check_all_encodings(scenes=()):
    grids = ((30, 30, 30), (1, 1, 1), (7, 33, 70))
    for scene in (block_room()[0], near_wall(), *scenes):
        boxes = np.vstack([boxes_on_surfaces(scene, 4, sizes) for sizes in ((0.05, 0.4), (0.4, 4))])
        for settings in itertools.product(
            grids, tsdf.ENCODINGS, tsdf.METHODS, ("float16", "float32")
        ):
            assert_same_as_cpu(scene, boxes, *settings)


def check_extreme_scenes():
    room = block_room()[0]
    empty = Scene(np.zeros_like(room.depth), room.K, room.R)
    for method in tsdf.METHODS:
        assert_same_as_cpu(empty, boxes_on_surfaces(room, 3), (8, 8, 8), 102, method)
        for scene in (block_room(1080, 1920)[0], near_wall(0.15, 2160, 3840)):
            assert_same_as_cpu(
                scene, boxes_on_surfaces(scene, 2, (0.1, 1)), (16, 16, 16), 102, method
            )


def _batch():
    scenes = [block_room(100 + 30 * i, 140 + 20 * i, seed=i)[0] for i in range(3)]
    index = np.arange(24) % 3
    boxes = boxes_on_surfaces(scenes[0], 24)
    expected = torch.from_numpy(tsdf.encode_batch(tsdf.prepare(scenes), boxes, index))
    return scenes, torch.from_numpy(boxes).cuda(), torch.from_numpy(index).cuda(), expected


def check_a_batch_is_one_launch_without_waiting():
    scenes, boxes, index, expected = _batch()
    torch.cuda.set_sync_debug_mode("error")
    try:
        prepared = tsdf.prepare(scenes, device="cuda")
        volumes = tsdf.encode_batch(prepared, boxes, index)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.equal(volumes.cpu(), expected)
    assert len(device_events(lambda: tsdf.encode_batch(prepared, boxes, index))) == 1

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # capture fails on any synchronisation
        captured = tsdf.encode_batch(prepared, boxes, index)
    graph.replay()
    assert torch.equal(captured.cpu(), expected)


def device_events(function):
    """The copies and kernels that a call runs on the GPU."""
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        function()
        torch.cuda.synchronize()
    return [event for event in profile.events() if event.device_type.name == "CUDA"]


def check_a_training_batch_is_one_upload_and_a_launch_per_step():
    rooms = [block_room(100 + 30 * i, 140 + 20 * i, seed=i)[0] for i in range(3)]
    boxes = boxes_on_surfaces(rooms[0], 384, (0.1, 1))
    encoder = tsdf.Encoder((8, 8, 8), "directional_color")
    crops = [encoder.crop(rooms[n % 3], boxes[[n]]) for n in range(384)]
    expected = tsdf.encode_batch(tsdf.prepare(rooms), boxes, np.arange(384) % 3, (8, 8, 8), 102)

    def encode():
        return encoder.encode_crops(crops, boxes, np.arange(384), "cuda")

    assert encode().cpu().numpy().tobytes() == expected.tobytes()
    names = [event.name for event in device_events(encode)]
    counts = [sum(kind in name for name in names) for kind in ("Memcpy", "run_step", "encode_col")]
    assert counts == [1, 6, 1] and len(names) == 8, names


def check_a_side_stream_is_followed():
    scenes, boxes, index, expected = _batch()
    late = torch.full_like(boxes, torch.nan)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)  # a launch in any other stream would see NaN boxes
        late.copy_(boxes)
        volumes = tsdf.encode_batch(tsdf.prepare(scenes, device="cuda"), late, index).cpu()
    assert torch.equal(volumes, expected)


def check_invalid_rows_become_nan():
    scenes, boxes, index, expected = _batch()
    boxes[0, 9], boxes[1, 12], index[2], index[3] = torch.nan, 0, 3, -1
    volumes = tsdf.encode_batch(tsdf.prepare(scenes, device="cuda"), boxes, index).cpu()
    assert volumes[:4].isnan().all()
    assert torch.equal(volumes[4:], expected[4:])


def check_operator_and_compile():
    scenes, boxes, index, expected = _batch()
    prepared = tsdf.prepare(scenes, device="cuda")
    arguments = (prepared.data, boxes, index, [8, 9, 10], 102, "exact", 100.0, "float32")
    torch.library.opcheck(torch.ops.dss.tsdf, arguments)
    doubled = torch.compile(lambda b, i: 2 * tsdf.encode_batch(prepared, b, i), fullgraph=True)
    assert torch.equal(doubled(boxes, index).cpu(), 2 * expected)


def check_more_than_2_31_elements():
    """Needs 5 GB on the GPU."""
    scene = block_room()[0]
    boxes = boxes_on_surfaces(scene, 27_000)
    volumes = tsdf.encode(scene, torch.from_numpy(boxes).cuda())
    assert volumes.numel() > 2**31
    for rows in (np.s_[:50], np.s_[26_490:26_540], np.s_[-50:]):
        assert volumes[rows].cpu().numpy().tobytes() == tsdf.encode(scene, boxes[rows]).tobytes()


ALL = [function for name, function in list(globals().items()) if name.startswith("check_")]
