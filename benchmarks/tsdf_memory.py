"""The TSDF encoder's peak memory beyond its output, beside NumPy with pykdtree. Linux only.

    python benchmarks/tsdf_memory.py

Each figure is the growth of a new process's resident memory during one call, less the size of the
volumes that it returns. The scene itself is there before the call.
"""

import ctypes
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import common
from common import header, row
from generated import SCENE_BOX, SCENE_GRID, block_room, boxes_on_surfaces
from peers import kdtree_tsdf

from dss_core import tsdf


class Case(NamedTuple):
    boxes: int  # 0 stands for the scene volume
    threads: int = 2
    height: int = 530
    width: int = 730
    method: str = "exact"


CASES = [
    Case(1),
    Case(100),
    Case(1000),
    Case(100, threads=1),
    Case(100, threads=32),
    Case(1, height=1080, width=1920),
    Case(100, height=1080, width=1920),
    Case(100, height=2160, width=3840),
    Case(0),
    Case(100, method="dss2016"),
]


def status_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def extra_bytes(case, use_peer):
    """Measures one call in this process."""

    def encode(scene, boxes, grid, color):
        if use_peer:
            return kdtree_tsdf(scene, boxes, grid, color)
        encoding = "directional_color" if color else "directional"
        return tsdf.encode(scene, boxes, grid, encoding, case.method, threads=case.threads)

    encode(block_room(30, 40)[0], SCENE_BOX, (8, 8, 8), False)  # loads the code
    scene = common.real_samples()[-1].scene
    if scene.depth.shape != (case.height, case.width):
        scene = common.enlarged(scene, case.height, case.width)
    boxes = boxes_on_surfaces(scene, case.boxes) if case.boxes else SCENE_BOX
    grid = (30, 30, 30) if case.boxes else SCENE_GRID
    scene = common.fresh(scene)

    ctypes.CDLL(None).malloc_trim(0)  # or the call could use freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status_bytes("VmRSS")
    volumes = encode(scene, boxes, grid, not case.boxes)
    return status_bytes("VmHWM") - before - volumes.nbytes


def in_new_process(case, use_peer):
    command = [sys.executable, __file__, json.dumps([case, use_peer])]
    environment = os.environ | {"OMP_NUM_THREADS": str(case.threads)}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    return f"{int(done.stdout) / 1e6:,.1f} MB"


def main():
    header("Volumes", "Image", "Threads", "Ours, beyond the output", "NumPy + pykdtree")
    for case in CASES:
        volumes = f"{case.boxes:,} at 30³" if case.boxes else "the scene volume"
        row(
            f"`{case.method}`, {volumes}",
            f"{case.width}×{case.height}",
            case.threads,
            in_new_process(case, use_peer=False),
            in_new_process(case, use_peer=True) if case.method == "exact" else "",
        )


if __name__ == "__main__":
    if sys.argv[1:]:
        values, use_peer = json.loads(sys.argv[1])
        print(extra_bytes(Case(*values), use_peer))
    else:
        main()
