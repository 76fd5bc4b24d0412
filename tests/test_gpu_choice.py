"""All that surrounds the CUDA kernels, on a stand-in GPU."""

import os
import shutil
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest
import stand_in_gpu
import torch
from generated import boxes_on_surfaces
from test_loaders import LOADERS, digest
from workflows import ROOT, call

from dss_core import tsdf
from dss_core.engine import device as choice
from dss_core.errors import Refusal
from dss_core.loaders import Augment, ImageLoader, ObjectLoader, box_samples, prefetch
from dss_core.tsdf import _native, probe

NO_KERNEL = "CUDA: no kernel image is available for execution on the device"


@pytest.fixture
def gpu(monkeypatch):
    earlier = set(threading.enumerate())
    yield stand_in_gpu.install(monkeypatch)
    # An abandoned epoch's last batch must not be uploaded to the next test's GPU.
    for thread in set(threading.enumerate()) - earlier:
        thread.join(timeout=2)
    prefetch._side_stream.cache_clear()


def break_kernels(monkeypatch):
    def prepare(out, *arguments, native=_native.prepare):
        if not isinstance(out, np.ndarray):
            raise RuntimeError(NO_KERNEL)
        native(out, *arguments)

    monkeypatch.setattr(_native, "prepare", prepare)


def test_the_stand_in_refuses_what_a_gpu_does(gpu):
    tensor = torch.ones(3).to("cuda")
    with pytest.raises(TypeError, match="numpy"):
        np.asarray(tensor[1:])
    with pytest.raises(RuntimeError, match="different devices"):
        tensor + torch.ones(3)
    assert gpu.uploads == [False]


@pytest.mark.parametrize("name", LOADERS)
@pytest.mark.parametrize("workers", [0, 2])
def test_a_gpu_gets_the_cpus_batches(demo_run, gpu, name, workers):
    expected = digest(LOADERS[name](demo_run, workers=0))
    filters = list(warnings.filters)
    loader = LOADERS[name](demo_run, device="cuda", workers=workers, processes=False)
    gpu.current = 1  # as trainers choose a rank's GPU after the loader is built
    batches = list(loader)
    assert digest(batches) == expected
    assert {str(value.device) for batch in batches for value in batch.values()} == {"cuda:1"}
    assert (gpu.launches > 1) == ("volume" in batches[0])
    assert all(gpu.uploads)
    next(iter(loader))
    assert len(gpu.streams) == bool(workers)
    assert warnings.filters == filters


@pytest.mark.parametrize("options", [{}, {"augment": Augment()}, {"method": "dss2016"}])
@pytest.mark.parametrize("workers", [0, 2])
def test_a_batchs_volumes_take_one_upload_and_one_launch(
    demo_run, gpu, monkeypatch, options, workers
):
    monkeypatch.setattr(probe, "problem", lambda device: None)  # its trial would be counted
    options = {"batch_size": 24, "batches": 1, "reuse": 1, "grid": (8, 8, 8), **options}
    (batch,) = ObjectLoader(demo_run, device="cuda", workers=workers, **options)
    assert len(batch["scene"].unique()) > 3
    assert (gpu.preparations, gpu.launches) == (1, 1)
    assert len(gpu.uploads) == len(batch)  # one for each tensor
    assert digest([batch]) == digest(ObjectLoader(demo_run, **options))


def test_scenes_that_would_take_too_much_memory_go_in_turns(demo_run, gpu, monkeypatch):
    monkeypatch.setattr(probe, "problem", lambda device: None)
    monkeypatch.setattr(box_samples, "GPU_BYTES", 1)
    options = {"batch_size": 24, "batches": 1, "reuse": 1, "grid": (8, 8, 8)}
    (batch,) = ObjectLoader(demo_run, device="cuda", **options)
    assert gpu.launches == len(batch["scene"].unique())
    assert digest([batch]) == digest(ObjectLoader(demo_run, **options))


def test_batches_of_worker_processes_are_uploaded(demo_run, gpu):
    batches = list(LOADERS["rpn"](demo_run, device=0, processes=True, workers=1))
    assert batches[0]["volume"].is_cuda and all(gpu.uploads) and not gpu.launches
    assert digest(batches) == digest(LOADERS["rpn"](demo_run))


def test_images_are_normalised_on_the_gpu(demo_run, gpu):
    options = {"crop": 9, "normalise_on_device": True, "mean": [1, 2, 3]}
    assert digest(ImageLoader(demo_run, device="cuda", **options)) == digest(
        ImageLoader(demo_run, **options)
    )


@pytest.mark.parametrize("fault", ["built without CUDA", "no kernel image"])
def test_a_gpu_that_cannot_encode_still_gets_its_volumes(demo_run, room, gpu, monkeypatch, fault):
    if fault == "built without CUDA":
        monkeypatch.setattr(_native, "with_cuda", False)
    break_kernels(monkeypatch)
    with pytest.warns(UserWarning, match=fault):
        batches = list(LOADERS["objects"](demo_run, device="cuda"))
    assert batches[0]["volume"].is_cuda
    assert digest(batches) == digest(LOADERS["objects"](demo_run))
    some = boxes_on_surfaces(room, 2)
    with pytest.warns(UserWarning, match=fault):
        volumes = tsdf.encode(room, torch.from_numpy(some).to("cuda"))
    assert volumes.is_cuda
    np.testing.assert_array_equal(volumes.cpu(), tsdf.encode(room, some))


def test_a_gpu_that_gives_other_bytes_is_not_used(gpu, monkeypatch):
    assert probe.problems() == [None, None]

    def encode(out, *arguments, native=_native.encode):
        *others, scale, threads, stream = arguments
        native(out, *others, scale if isinstance(out, np.ndarray) else scale + 1, threads, stream)

    monkeypatch.setattr(_native, "encode", encode)
    assert "differs from the CPU's" in probe.problem("cuda:0")


def test_devices_are_named_as_in_torch(room, gpu):
    assert str(tsdf.prepare(room, device=0).data.device) == "cuda:0"
    some = boxes_on_surfaces(room, 2)
    for device in ("cpu:0", torch.device("cpu", 0), 0):
        volumes = tsdf.encode_batch(tsdf.prepare(room, device=device), some, [0, 0])
        np.testing.assert_array_equal(volumes.cpu(), tsdf.encode(room, some))


def test_counting_gpus_does_not_start_the_driver(gpu, monkeypatch):
    monkeypatch.setattr(torch.cuda, "_lazy_init", pytest.fail)
    assert tsdf.gpu_count() == 2 and not hasattr(_native, "cuda_device_count")


def test_auto_takes_a_gpu_only_if_it_works_and_gains(monkeypatch):
    gaining = {
        "scene_volumes": choice.gains(208 * 208 * 100, 200),
        "proposal_volumes": choice.gains(2000 * 30**3, 100),
    }
    assert not choice.gains(2000 * 30**3, 5)
    monkeypatch.setattr(probe, "problems_apart", lambda: [None, NO_KERNEL])
    assert choice.choose("auto", gaining) == choice.Choice(frozenset({"proposal_volumes"}), 1)
    assert choice.choose("cuda", gaining).stages == set(gaining)
    monkeypatch.setattr(probe, "problems_apart", lambda: [NO_KERNEL])
    assert str(choice.choose("auto", gaining)) == f"cpu ({NO_KERNEL})"
    monkeypatch.setenv("PATH", "")  # no cluster either
    with pytest.raises(Refusal, match="no kernel image"):
        choice.choose("cuda", gaining)
    monkeypatch.setattr(probe, "problems_apart", pytest.fail)
    assert not choice.choose("auto", {"scene_volumes": False}).stages


def test_the_trial_leaves_torch_out_of_the_planner():
    code = (
        "import sys; from dss_core.tsdf import probe;"
        "print(probe.problems_apart(), 'torch' in sys.modules)"
    )
    assert call(sys.executable, "-c", code).stdout == f"{probe.problems()} False\n"


@pytest.mark.skipif(not shutil.which("cmake"), reason="there is no cmake")
def test_an_old_nvcc_leaves_the_cpu_build(tmp_path):
    import nanobind

    nvcc = tmp_path / "nvcc"
    nvcc.write_text("#!/bin/sh\necho 'Cuda compilation tools, release 11.5, V11.5.119'\n")
    nvcc.chmod(0o755)
    command = [
        *("cmake", "-S", ROOT, "-B", tmp_path / "build", f"-DCMAKE_CUDA_COMPILER={nvcc}"),
        *(f"-Dnanobind_DIR={nanobind.cmake_dir()}", f"-DPython_EXECUTABLE={sys.executable}"),
    ]
    environment = {k: v for k, v in os.environ.items() if k != "DSS_REQUIRE_CUDA"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "nvcc 11.5" in done.stderr
    assert "cuda.cu" not in (tmp_path / "build/Makefile").read_text()
