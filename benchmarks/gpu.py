"""Build the extension, check it and time it on a GPU.

    python benchmarks/gpu.py [--run out/latest] [build] [check] [sanitize] [time]
        [batch] [loaders] [stage] [profile]

Needs NumPy, torch, nvcc, scikit-build-core and nanobind; compute-sanitizer and ncu for their
steps. Without steps it does all but `profile`. `--run` takes scenes from a finished run instead
of generated ones. The original's kernels are timed too if DSS_TEST_DATA has them.

`loaders` and `stage` need the package's other dependencies too, except Snakemake, Hydra and Open3D.
They use the run in tests/stored unless `--run` gives one of full size.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import common
import numpy as np
from common import header, ms, row, versus

BUILD = common.ROOT / "build/gpu"
STORED_RUN = common.ROOT / "tests/stored/format_1/latest"


def build(_):
    install = ["-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation", "--upgrade"]
    environment = os.environ | {"DSS_REQUIRE_CUDA": "1", "CUDAARCHS": "native"}
    subprocess.run(
        [sys.executable, *install, "--target", BUILD, common.ROOT], env=environment, check=True
    )


def load_scenes(run):
    from generated import block_room

    from dss_core import Scene
    from dss_core.formats.lists import read_scene_list

    if run is None:
        return [block_room(530, 730, seed=seed)[0] for seed in range(3)]
    records = [r for path in sorted(run.glob("lists/rpn_*.list")) for r in read_scene_list(path)]
    return [
        Scene.load(run / f"scenes/{r.name}.bin", r.K, r.R, r.height, r.width) for r in records[:5]
    ]


def check(run):
    import gpu_checks

    for function in gpu_checks.ALL:
        function(*[load_scenes(run)] if function is gpu_checks.check_all_encodings else ())
        print("passed:", function.__name__, flush=True)


def under(tool, code, **variables):
    """Run Python `code`, with this file's imports, under a command of the CUDA toolkit."""
    paths = os.pathsep.join(map(str, [BUILD, common.ROOT / "tests", Path(__file__).parent]))
    environment = os.environ | {"PYTHONPATH": paths} | variables
    subprocess.run([*tool, sys.executable, "-P", "-c", code], env=environment, check=True)


def sanitize(_):
    for tool in ("memcheck", "racecheck"):
        command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
        code = "import gpu_checks; gpu_checks.check_every_path_once()"
        under(command, code, PYTORCH_NO_CUDA_MEMORY_CACHING="1")


def profile(run):
    command = ["ncu", "--set", "full", "--clock-control", "none", "-k", "encode_columns"]
    code = f"""if True:
        import gpu, torch, generated, pathlib
        from dss_core import tsdf
        scene = gpu.load_scenes({run and f"pathlib.Path({str(run)!r})"})[0]
        tsdf.encode(scene, torch.from_numpy(generated.boxes_on_surfaces(scene, 2000)).cuda())"""
    under([*command, "--import-source", "yes", "-f", "-o", BUILD / "encode"], code)


def gpu_seconds(function, repeats=9):
    """The median wall time of a call, until the GPU has finished it."""
    import torch

    times = []
    for _ in range(repeats + 1):
        torch.cuda.synchronize()
        start = time.perf_counter()
        function()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


def time_all(run):
    import torch
    from generated import SCENE_BOX, SCENE_GRID, boxes_on_surfaces

    from dss_core import tsdf

    scenes, cube = load_scenes(run), (30, 30, 30)
    has_original = (common.SHARED / "baseline/original_tsdf.py").exists()

    def compare(name, cases, grid, encoding=100, method="exact"):
        ours = peer = 0
        for scene, boxes in cases:
            arguments = (scene, torch.from_numpy(boxes).cuda(), grid, encoding, method)
            ours += gpu_seconds(lambda arguments=arguments: tsdf.encode(*arguments)) / len(cases)
            if has_original:
                kernel = common.original(scene, "cuda")
                kernel.encode(boxes[:1], grid, encoding)
                peer += kernel.encode(boxes, grid, encoding)[1] / len(cases)
        row(name, ms(ours), versus(peer, ours) if has_original else "")

    print(f"\n{torch.cuda.get_device_name()}, torch {torch.__version__}")
    header("Work, with upload and preparation", "Ours", "The original's kernel")
    many = [(scene, boxes_on_surfaces(scene, 2000)) for scene in scenes]
    compare("`exact`, 2,000 boxes", many, cube)
    compare("`dss2016`, 2,000 boxes", many, cube, method="dss2016")
    compare("`projective`, 2,000 boxes", many, cube, 0)
    compare("`exact`, the scene volume", [(s, SCENE_BOX) for s in scenes], SCENE_GRID, 102)
    for name, scene, boxes, grid in common.untuned_cases(scenes[0]):
        compare(name, [(scene, boxes)], grid)

    batch = [scenes[i % len(scenes)] for i in range(384)]
    boxes = np.vstack([many[i % len(scenes)][1][i] for i in range(384)])
    prepared = tsdf.prepare(batch, device="cuda")
    on_gpu, index = torch.from_numpy(boxes).cuda(), torch.arange(384).cuda()
    ours, peer = gpu_seconds(lambda: tsdf.encode_batch(prepared, on_gpu, index)), 0
    for i, scene in enumerate(scenes if has_original else ()):
        peer += common.original(scene, "cuda").encode(boxes[i :: len(scenes)], cube)[1]
    row("One box from each of 384 resident scenes", ms(ours), versus(peer, ours) if peer else "")
    row(
        "Preparing those scenes", ms(gpu_seconds(lambda: tsdf.prepare(batch, device="cuda"), 3)), ""
    )


def training_batch(run, size=384):
    """One box from each of 384 scene files, as `ObjectLoader` encodes a batch."""
    import tempfile

    import torch
    from generated import boxes_on_surfaces
    from gpu_checks import device_events

    from dss_core import tsdf
    from dss_core.scene import StoredScene
    from dss_core.tsdf import _native, devices

    scenes = [scene.as_stored() for scene in load_scenes(run)]
    scene_index = np.arange(size) % len(scenes)
    choices = np.array([boxes_on_surfaces(scene, size, (0.4, 1.0)) for scene in scenes])
    boxes = choices[scene_index, np.arange(size)]
    encoder = tsdf.Encoder()
    with tempfile.TemporaryDirectory() as folder:
        files = []
        for number, scene in enumerate(scenes):
            path = Path(folder, f"{number}.bin")
            scene.save(path)
            files.append(StoredScene(path, scene.K, scene.R, *scene.depth.shape, color=False))

        def read():
            return [encoder.crop(files[i], boxes[[n]]) for n, i in enumerate(scene_index)]

        reading = common.seconds(read)
        crops = read()

    def encode():
        return encoder.encode_crops(
            crops, boxes, np.arange(size), "cuda", devices.default_threads()
        )

    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    volumes = encode()
    memory = torch.cuda.max_memory_allocated() - before
    expected = tsdf.encode_batch(tsdf.prepare(scenes), boxes, scene_index)
    assert volumes.cpu().numpy().tobytes() == expected.tobytes()

    events = device_events(encode)
    header(f"A training batch of {size} scenes, with the CPU's bytes", "")
    row("Reading the windows from their files, one thread", ms(reading))
    row("Packing, uploading, preparing and encoding", ms(gpu_seconds(encode)))
    for name, kind in (("upload", "Memcpy"), ("preparing", "run_step"), ("encoding", "encode_col")):
        times = [event.time_range.elapsed_us() / 1e6 for event in events if kind in event.name]
        row(f"Of that on the GPU: {name}, {len(times)}×", ms(sum(times)))
    row("Uploaded", f"{_native.packed_bytes(crops) / 1e6:,.0f} MB")
    row("GPU memory, with the volumes", f"{memory / 1e6:,.0f} MB")


def loaders(run):
    """Each loader's batches on the GPU against the CPU's, and both rates."""
    import itertools

    import torch

    from dss_core.loaders import Augment, ImageLoader, ObjectLoader, ROILoader, RPNLoader
    from dss_core.runs import Run

    run = Run(run or STORED_RUN)
    cases = {
        "`ObjectLoader`": (ObjectLoader, {"batches": 24}),
        "`ObjectLoader`, augmented": (ObjectLoader, {"batches": 24, "augment": Augment()}),
        "`RPNLoader`": (RPNLoader, {}),
        "`ROILoader`": (ROILoader, {}),
    }
    if "crops" in run.manifest.stages:
        cases["`ImageLoader`"] = (ImageLoader, {})
    header("An epoch of up to 24 batches", "On the GPU", "On the CPU")
    for name, (kind, options) in cases.items():
        pair = [kind(run, device=device, **options) for device in ("cuda", "cpu")]
        for on_gpu, on_cpu in itertools.islice(zip(*pair, strict=True), 24):
            assert all(tensor.is_cuda for tensor in on_gpu.values())
            torch.testing.assert_close(
                on_gpu, on_cpu, rtol=0, atol=0, check_device=False, equal_nan=True
            )
        ours, cpu = (gpu_seconds(lambda e=each: list(itertools.islice(e, 24)), 3) for each in pair)
        row(name, ms(ours), versus(cpu, ours))
    print(f"torch holds {torch.cuda.memory_reserved() / 1e9:.1f} GB after all epochs")


def stage(run):
    """What the proposal_volumes stage does to each scene, with compression, on both devices."""
    import tempfile

    import torch

    from dss_core import boxes, tsdf
    from dss_core.runs import Run
    from dss_core.tsdf import storing

    run, seconds, written = Run(run or STORED_RUN), {}, {}
    scene, table = run.scene(run.entries("train")[0].name), run.boxes("train")
    padded = boxes.pad(table["box"][: table["starts"][1]])
    for device in ("cuda", None):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "volumes.zarr")
            start = time.perf_counter()
            storing.encode_and_write(path, tsdf.Encoder(), scene, padded, device)
            torch.cuda.synchronize()
            seconds[device] = time.perf_counter() - start
            written[device] = {file.name: file.read_bytes() for file in path.iterdir()}
    assert written["cuda"] == written[None]
    header("Stored volumes, one thread", "On the GPU", "On the CPU")
    row(f"{len(padded)} proposals", ms(seconds["cuda"]), versus(seconds[None], seconds["cuda"]))


STEPS = {
    "build": build,
    "check": check,
    "sanitize": sanitize,
    "time": time_all,
    "batch": training_batch,
    "loaders": loaders,
    "stage": stage,
    "profile": profile,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--run", type=Path)
    parser.add_argument("steps", nargs="*", default=[*STEPS][:-1])
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - set(STEPS):
        parser.error(f"unknown steps: {', '.join(unknown)}")
    BUILD.mkdir(parents=True, exist_ok=True)
    sys.path.insert(0, str(BUILD))
    for step in arguments.steps:
        STEPS[step](arguments.run)
