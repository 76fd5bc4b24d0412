"""Whether a GPU can encode volumes, found by trying. A listed GPU may be too old, or its driver."""

import json
import subprocess
import sys
import warnings
from functools import cache
from typing import Any

import numpy as np

from dss_core.arrays import ArrayOrTensor, to_numpy
from dss_core.boxes.algebra import upright
from dss_core.geometry import camera
from dss_core.scene import Scene
from dss_core.tsdf import _native, devices  # type: ignore[attr-defined]
from dss_core.tsdf.prepared import prepare

_NOT_BUILT = "dss-core was built without CUDA; reinstall it with nvcc 11.8 or later on the PATH"
_TIME_LIMIT = 120  # seconds; a broken driver can hang


def _small_volume(device: str | None) -> ArrayOrTensor:
    """The volume of one box on a slanted wall."""
    depth = 1 + 0.01 * np.mgrid[:24, :32].sum(axis=0)
    scene = Scene(depth, camera.intrinsics(30, 30, 16, 12), np.eye(3))
    data = prepare(scene, device=device).data
    box = devices.upload(upright((0, 1.25, 0), (0.3, 0.3, 0.3)), device)
    scene_index = devices.upload(np.zeros(1, np.int64), device)
    return devices.encode(data, box, scene_index, (8, 8, 8), 100, "exact", 100.0, "float16", 1)


@cache
def problem(device: str) -> str | None:
    """Why volumes cannot be encoded on a device such as "cuda:0"; None if they can.

    This starts CUDA, which a process must not do before it forks.
    """
    if not device.startswith("cuda"):
        return "the encoder runs on the CPU and on CUDA only"
    if not _native.with_cuda:
        return _NOT_BUILT
    try:
        # Multiplying runs one of torch's kernels, which may lack this GPU too.
        volume = to_numpy(_small_volume(device) * 1)
    except (AssertionError, RuntimeError) as error:  # torch asserts that it was built with CUDA
        return str(error).strip().partition("\n")[0]
    if volume.tobytes() != _small_volume(None).tobytes():
        return "a trial volume differs from the CPU's"
    return None


def usable_or_warn(device: Any) -> bool:
    """Whether volumes can be encoded on `device`. If not, the user is told why."""
    if reason := problem(str(device)):
        warnings.warn(f"volumes for {device} are encoded on the CPU: {reason}", stacklevel=3)
    return reason is None


def problems() -> list[str | None]:
    """Each GPU's `problem`. Without any GPU, the one entry says why there is none."""
    return [problem(f"cuda:{number}") for number in range(max(devices.gpu_count(), 1))]


def problems_apart() -> list[str | None]:
    """`problems`, from a process of its own, so that this one loads neither torch nor CUDA."""
    if not _native.with_cuda:
        return [_NOT_BUILT]
    command = [sys.executable, "-P", "-c", f"import {__name__} as probe; probe.print_problems()"]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_TIME_LIMIT, check=True)
    except subprocess.TimeoutExpired:
        return [f"a trial volume took over {_TIME_LIMIT} s"]
    except subprocess.CalledProcessError as error:
        last_line = error.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return [f"a trial volume ended with status {error.returncode}: {last_line}"]
    return json.loads(done.stdout.splitlines()[-1])


def print_problems() -> None:
    print(json.dumps(problems()))
