"""Inputs and timing for the benchmarks. Needs NumPy alone, but for reading raw scenes."""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("DSS_TEST_DATA", ROOT.parent / "shared"))
sys.path += [str(ROOT / "tests"), str(SHARED / "baseline")]


def seconds(function, repeats=3):
    """The least time of `repeats` calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def header(*columns):
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def ms(time):
    return f"{1000 * time:,.{0 if time >= 0.1 else 1 if time >= 0.001 else 2}f} ms"


def versus(peer, ours):
    return f"{ms(peer)} ({peer / ours:.1f}×)"


def real_samples():
    from dss_core.datasets import sunrgbd
    from dss_core.datasets.sunrgbd import listing as sunrgbd_listing

    top = SHARED / "data/sunrgbd/SUNRGBD"
    names = sunrgbd_listing.find_scenes(top)
    return [sunrgbd.read_scene(sunrgbd_listing.scene_folder(top, name)) for name in names]


def original(scene, device="cpu"):
    """The original's kernels, loaded with our `.bin` of the scene."""
    from original_tsdf import OriginalScene

    with tempfile.TemporaryDirectory() as folder:
        scene.save(f"{folder}/scene.bin")
        camera = (scene.K, scene.R, scene.height, scene.width)
        return OriginalScene(f"{folder}/scene.bin", *camera, device=device)


def fresh(scene):
    """The scene without what it has cached, so that preparing it is counted in full."""
    return type(scene)(scene.depth, scene.K, scene.R, scene.rgb)


def enlarged(scene, height=1080, width=1920):
    """The scene as a sensor with more pixels would see it, with a millimetre of noise."""
    zoom = max(height / scene.height, width / scene.width)
    pixels = np.ix_(*((np.arange(n) / zoom).astype(int) for n in (height, width)))
    depth = scene.depth[pixels]
    noisy = np.where(depth > 0, depth + np.random.default_rng(0).normal(0, 0.001, depth.shape), 0)
    return type(scene)(noisy.round(3), scene.K * [[zoom], [zoom], [1]], scene.R, scene.rgb[pixels])


def untuned_cases(scene):
    """(name, scene, boxes, grid) far from 2,000 furniture-sized boxes at 30³."""
    from generated import boxes_on_surfaces, near_wall

    cube, large, wall = (30, 30, 30), enlarged(scene), near_wall()
    return [
        ("1 box", scene, boxes_on_surfaces(scene, 1), cube),
        ("20,000 boxes", scene, boxes_on_surfaces(scene, 20_000), cube),
        ("200 boxes of 5 cm", scene, boxes_on_surfaces(scene, 200, (0.05, 0.05)), cube),
        ("200 boxes of 4 m", scene, boxes_on_surfaces(scene, 200, (4, 4)), cube),
        ("1,000 boxes at 16³", scene, boxes_on_surfaces(scene, 1000), (16, 16, 16)),
        ("4 boxes at 128³", scene, boxes_on_surfaces(scene, 4), (128, 128, 128)),
        ("200 boxes, 1920×1080", large, boxes_on_surfaces(large, 200), cube),
        ("200 boxes, wall at 40 cm", wall, boxes_on_surfaces(wall, 200), cube),
        ("200 boxes of 30 cm, wall at 40 cm", wall, boxes_on_surfaces(wall, 200, (0.3, 0.3)), cube),
    ]
