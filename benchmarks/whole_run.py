"""Whole runs on links to the real 730×530 scenes, from the command to its last file.

    python benchmarks/whole_run.py [small] [growth] [votenet] [busy]

"One more scene" is the difference between a larger and a smaller run. If DSS_OTHER names another
checkout with its own .venv, that is timed too, by turns. If DSS_VOTENET names a checkout of
VoteNet, its script is timed, with the interpreter DSS_PEER_PYTHON.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import common
import numpy as np
import scipy.io
from common import fresh, header, ms, row, seconds, versus
from generated import SCENE_BOX, SCENE_GRID
from peers import kdtree_tsdf
from workflows import BIN, ROOT, call

from dss_core.datasets import sunrgbd

CORES = 2
FEW, MANY = 8, 208
VOTENET = os.environ.get("DSS_VOTENET")
CHECKOUTS = {ROOT: BIN}  # with the folder of each one's commands
if other := os.environ.get("DSS_OTHER"):
    CHECKOUTS[Path(other)] = Path(other, ".venv/bin")
COLUMNS = ["Ours", "The other checkout"][: len(CHECKOUTS)]


class Timed(NamedTuple):
    seconds: float
    busy: float  # the share of the cores' time that was used
    stages: Counter  # the seconds of each one's jobs


def linked_data_set(root, size, labelled=False):
    real = sorted(
        common.SHARED.glob(f"data/sunrgbd/SUNRGBD/kv2/{'kinect2data' if labelled else '*'}/*")
    )
    (root / "SUNRGBD").mkdir(parents=True)
    for number in range(size):
        (root / f"SUNRGBD/{number:05d}").symlink_to(real[number % len(real)].resolve())
    return real


def on_links(folder, size, labelled=False):
    """The overrides for a data set of that size."""
    root = folder / f"raw_{size}_{labelled}"
    if not root.exists():
        linked_data_set(root, size, labelled)
    return ["dataset=sunrgbd", f"dataset.root={root}", "dataset.splits=none"]


def timed(checkout, output, overrides, front="snakemake"):
    overrides = [*overrides, f"output={output}", "device=cpu"]
    arguments = ["run", *overrides]
    if front == "snakemake":
        arguments = ["--config", f"overrides={' '.join(overrides)}"]
    before = os.times()
    start = time.perf_counter()
    call(CHECKOUTS[checkout] / front, *arguments, "--cores", CORES, cwd=checkout)
    elapsed = time.perf_counter() - start
    after = os.times()
    used = after.children_user - before.children_user
    used += after.children_system - before.children_system
    stages = Counter()
    for path in output.glob("store/*/*/receipt.json"):
        stages[path.parts[-3]] += json.loads(path.read_text())["seconds"]
    return Timed(elapsed, used / elapsed / CORES, stages)


def from_nothing(folder, overrides, front="snakemake", repeats=1):
    """For each checkout, its quickest run into an empty output folder."""
    results = {checkout: [] for checkout in CHECKOUTS}
    for _ in range(repeats):
        for checkout in CHECKOUTS:
            results[checkout].append(timed(checkout, folder / "out", overrides, front))
            shutil.rmtree(folder / "out")
    return [min(own) for own in results.values()]


def show(name, times):
    ours, *others = times
    row(name, ms(ours), *(versus(each, ours) for each in others))


def per_scene(few, many):
    pairs = zip(few, many, strict=True)
    return [(large.seconds - small.seconds) / (MANY - FEW) for small, large in pairs]


def small(folder):
    header("Run", *COLUMNS)
    four = on_links(folder, 4)
    for front, name in (("snakemake", "`snakemake`"), ("dss", "`dss run`")):
        results = from_nothing(folder, four, front, repeats=2)
        show(f"4 scenes and the procedural meshes, by {name}", [r.seconds for r in results])
    again = []
    for checkout in CHECKOUTS:
        again.append(min(timed(checkout, folder / "out", four, "dss").seconds for _ in range(3)))
        shutil.rmtree(folder / "out")
    show("The same, with nothing to do", again)
    show("The demo", [result.seconds for result in from_nothing(folder, [], "dss")])


def growth(folder):
    few = from_nothing(folder, on_links(folder, FEW), repeats=2)
    many = from_nothing(folder, on_links(folder, MANY))
    header("Run", *COLUMNS)
    show(f"{MANY} scenes", [result.seconds for result in many])
    show("One more scene, every default output", per_scene(few, many))
    scenes = [sunrgbd.read_scene(each).scene for each in linked_data_set(folder / "none", 0)]
    peer = [seconds(lambda s=s: kdtree_tsdf(fresh(s), SCENE_BOX, SCENE_GRID, True)) for s in scenes]
    row("NumPy + pykdtree, the scene volume alone", versus(np.mean(peer), per_scene(few, many)[0]))
    row(f"Cores busy, {MANY} scenes", *(f"{result.busy:.0%}" for result in many))
    header("Stage", "Time of its jobs per scene")
    for stage, total in (many[0].stages - few[0].stages).most_common():
        if not stage.startswith("synthetic"):
            row(f"`{stage}`", ms(total / (MANY - FEW)))


def their_step(folder):
    """The seconds per scene of VoteNet's Python script, given what its MATLAB script makes."""
    data = folder / "sunrgbd_trainval"
    shutil.copytree(common.SHARED / "data/peer_outputs/votenet/label_v1", data / "label_v1")
    (data / "depth").mkdir()
    real = linked_data_set(folder / "labelled", 0, labelled=True)
    for number, each in enumerate(real, 1):
        scene = sunrgbd.read_scene(each).scene
        cloud = np.float32(np.c_[scene.points, scene.rgb[scene.surface] / 255])
        scipy.io.savemat(data / f"depth/{number:06d}.mat", {"instance": cloud})
    (folder / "numbers.txt").write_text("1\n2\n3\n" * 10)
    script = f"""
import sys, time
sys.path.append({VOTENET + "/sunrgbd"!r})
from sunrgbd_data import extract_sunrgbd_data
start = time.perf_counter()
extract_sunrgbd_data("numbers.txt", "training", "theirs", 50000, save_votes=True, use_v1=True)
print((time.perf_counter() - start) / 30)
"""
    printed = call(os.environ["DSS_PEER_PYTHON"], "-c", script, cwd=folder).stdout
    assert "ERROR" not in printed
    return float(printed.split()[-1])


def votenet(folder):
    export = ["stages=[scenes]", "export=votenet"]
    few, many = (
        from_nothing(folder, [*on_links(folder, size, labelled=True), *export], repeats=2)
        for size in (FEW, MANY)
    )
    header("Run", *COLUMNS)
    show("One more scene to the VoteNet export", per_scene(few, many))
    if VOTENET:
        row("VoteNet's Python step", versus(their_step(folder), per_scene(few, many)[0]))


def busy(folder):
    def measure(name, overrides):
        result = timed(ROOT, folder / "out", overrides)
        shards = len(list(folder.glob("out/store/scenes/*")))
        row(name, shards, f"{result.seconds:.0f} s", f"{result.busy:.0%}")
        shutil.rmtree(folder / "out")

    header("Run", "Shards", "Time", "Cores busy")
    measure("200 scenes, every default output", on_links(folder, 200))
    uneven = ["stages=[hha,proposal_volumes]"]
    measure("20 scenes, with volumes of proposals", [*on_links(folder, 20), *uneven])
    (folder / "out/.dss/shards").mkdir(parents=True)
    (folder / "out/.dss/shards/SunRgbd").write_text("64")  # as for a whole data set
    measure("200 scenes, every default output", on_links(folder, 200))


def main(chosen):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        from_nothing(folder, on_links(folder, 4))  # fills Numba's cache
        for part in (small, growth, votenet, busy):
            if not chosen or part.__name__ in chosen:
                part(folder)


if __name__ == "__main__":
    main(sys.argv[1:])
