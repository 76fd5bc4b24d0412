"""Your own recordings, the commands on a finished run, and the library's calls for a trainer,
each on a small and a large input.

    python benchmarks/features.py [recordings] [commands] [library]

A long recording goes to and fro over a short one's frames.
"""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import SHARED, enlarged, fresh, header, ms, row, seconds
from whole_run import on_links
from workflows import dss

from dss_core import gravity, metrics
from dss_core.datasets.demo_scan import DemoScan
from dss_core.formats import images
from dss_core.geometry import camera
from dss_core.inference import Frame, Recipe
from dss_core.runs import Run
from dss_core.scene import to_millimetres

SMALL_RUN, LARGE_RUN = 4, 200  # scenes
PER_SCENE = "stages=[scenes,anchors,boxes]"


def to_and_fro(count, frames):
    """For each of `count` places, the number of one of so many `frames`."""
    return np.resize([*range(frames), *range(frames - 2, 0, -1)], count)


def posed_frames(root, count):
    """A walk through a generated room at 640×480, with a pose file for each frame."""
    views = root.with_name("views")
    scan = DemoScan(1)
    poses = scan.poses(40)
    if not views.exists():
        for number, pose in enumerate(poses):
            scene, _ = scan.view(pose, camera.intrinsics(525, 525, 319.5, 239.5), 480, 640)
            images.write(views / f"{number}.depth.png", to_millimetres(scene.depth))
            images.write(views / f"{number}.color.jpg", scene.rgb)
    root.mkdir()
    for place, number in enumerate(to_and_fro(count, len(poses))):
        for kind in ("depth.png", "color.jpg"):
            (root / f"frame-{place:06d}.{kind}").hardlink_to(views / f"{number}.{kind}")
        np.savetxt(root / f"frame-{place:06d}.pose.txt", poses[number])
    options = ["depth_unit=mm", "color=aligned", "intrinsics=[525,525,319.5,239.5]"]
    return ["dataset=frames", *(f"dataset.{option}" for option in options)]


def unposed_frames(root, count):
    """Real frames, each of which becomes a scene."""
    real = SHARED / "data/frames/redwood"
    depths = sorted(real.glob("depth/*"))
    (root / "depth").mkdir(parents=True)
    shutil.copy(real / "camera_primesense.json", root)
    for place, number in enumerate(to_and_fro(count, len(depths))):
        shutil.copy(depths[number], root / f"depth/{place:05d}.png")
    return ["dataset=frames", "dataset.depth_unit=mm"]


def phone_capture(root, count):
    """The real capture of 3D Scanner App."""
    real = SHARED / "data/phone/3d_scanner_app"
    root.mkdir()
    shutil.copy(real / "info.json", root)
    for place, number in enumerate(to_and_fro(count, 43)):
        for path in real.glob(f"*_{number:05d}.*"):
            shutil.copy(path, root / path.name.replace(f"{number:05d}", f"{place:05d}"))
    return ["dataset=capture"]


def recordings(folder):
    header("Recording", "Frames", "Scenes", "First plan", "Then a run to its scenes' targets")
    for name, make, counts in (
        ("Frames with poses", posed_frames, (40, 1000)),
        ("Frames without poses", unposed_frames, (5, 200)),
        ("A phone's capture", phone_capture, (43, 1000)),
    ):
        for count in counts:
            root = folder / f"{make.__name__}_{count}"
            options = [*make(root, count), f"dataset.root={root}", f"output={root}_out", PER_SCENE]
            planning = seconds(partial(dss, "run", "--dry-run", *options), 1)
            running = seconds(partial(dss, "run", "-c", 2, *options), 1)
            scenes = len(Run(f"{root}_out/latest").manifest.scenes)
            row(name, f"{count:,}", scenes, f"{planning:.1f} s", f"{running:.1f} s")


def finished_runs(folder):
    outputs = [folder / f"out_{size}" for size in (SMALL_RUN, LARGE_RUN)]
    for size, output in zip((SMALL_RUN, LARGE_RUN), outputs, strict=True):
        dss("run", *on_links(folder, size, labelled=True), f"output={output}", PER_SCENE)
    return outputs


def commands(folder):
    outputs = finished_runs(folder)
    header("Command", f"{SMALL_RUN} scenes", f"{LARGE_RUN} scenes")
    for command, place in (("runs", ""), ("verify", ""), ("clean", ""), ("inspect", "latest")):
        times = [seconds(partial(dss, command, output / place), 2) for output in outputs]
        row(f"`dss {command}`", *map(ms, times))


def detections_in(run):
    """Each scene's proposals, with random labels and scores."""
    rng = np.random.default_rng(0)
    table = run.boxes("all")
    found = {}
    for number, entry in enumerate(run.entries("all")):
        own = table["box"][slice(*table["starts"][number : number + 2])]
        found[entry.name] = metrics.Detections(own, rng.integers(20, size=len(own)), own[:, 12])
    return found


def library(folder):
    places = [output / "latest" for output in finished_runs(folder)]
    detections = {place: detections_in(Run(place)) for place in places}
    header("Call", f"{SMALL_RUN} scenes", f"{LARGE_RUN} scenes")
    for name, work in {
        "`Run` and `Recipe.of`": Recipe.of,
        "`metrics.evaluate`, proposals": lambda run: metrics.evaluate(run, "all"),
        "`metrics.evaluate`, 2,000 detections a scene": lambda run: metrics.evaluate(
            run, "all", detections[run]
        ),
    }.items():
        row(name, *(ms(seconds(partial(work, place))) for place in places))

    run = Run(places[0])
    recipe = Recipe.of(run)
    scene = run.scene(run.entries("all")[0].name)
    proposals, _ = Frame(scene, recipe).geometric_proposals(300)
    header("Call, on a new scene", "730×530", "1920×1080")
    for name, work in {
        "`Frame.anchors`": lambda new: Frame(new, recipe).anchors,
        "`Frame.geometric_proposals`": lambda new: Frame(new, recipe).geometric_proposals(),
        "`Frame.scene_volume`": lambda new: Frame(new, recipe).scene_volume(),
        "`Frame.box_volumes`, 300 boxes": lambda new: Frame(new, recipe).box_volumes(proposals),
        "`gravity.estimate`": lambda new: gravity.estimate(new.depth, new.K),
    }.items():
        scenes = (scene, enlarged(scene))
        row(name, *(ms(seconds(lambda s=each, w=work: w(fresh(s)))) for each in scenes))


def main(chosen):
    with tempfile.TemporaryDirectory() as name:
        for part in (recordings, commands, library):
            if not chosen or part.__name__ in chosen:
                part(Path(name))


if __name__ == "__main__":
    main(sys.argv[1:])
