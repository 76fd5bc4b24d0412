"""Inspecting what is drawn as a scene: runs, RGB-D frames and meshes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dss_core import boxes, meshes, viz
from dss_core.arrays import ArrayOrTensor
from dss_core.datasets import sunrgbd
from dss_core.formats import sens
from dss_core.formats.text import count_of
from dss_core.geometry import camera
from dss_core.runs import Run
from dss_core.scans import room_files, trajectories
from dss_core.scene import Scene
from dss_core.viz.inspection.description import Description, counted
from dss_core.viz.runs import room_figure, scene_figure, views_figure


def describe_run(run: Run) -> Description:
    manifest = run.manifest
    lines = [
        f"run {manifest.id}, format {manifest.format_version}",
        f"stages: {', '.join(manifest.stages)}",
    ]
    for name, split in manifest.splits.items():
        objects = run.summary.splits[name].objects
        lines.append(f"{name}: {count_of(split.scenes, 'scene')}, {count_of(objects, 'object')}")
    if manifest.rooms:
        lines.append(f"rooms: {counted([room.split for room in manifest.rooms])}")
    lines.append(
        f"{len(manifest.meshes)} meshes; {len(manifest.failed)} failed, "
        f"{manifest.absent:,} absent, {len(manifest.unlabelled)} unlabelled"
    )
    if manifest.scenes:
        return Description(lines, partial(scene_figure, run, manifest.scenes[0]))
    if manifest.rooms:
        return Description(lines, partial(room_figure, run, manifest.rooms[0].name))
    return Description(lines, partial(views_figure, run))


def describe_room(path: Path) -> Description:
    room = room_files.read(path.parent, path.stem)
    sizes = " × ".join(f"{size:.2f}" for size in np.ptp(room.points, axis=0))
    objects = f"objects: {counted(room.objects.names)}" if room.objects else "unlabelled"
    lines = [f"a room of {len(room.points):,} points, {sizes} m", objects]
    return Description(lines, partial(viz.room_plan, room))


def describe_recording(path: Path) -> Description:
    index = sens.read_index(str(path))
    header = sens.read_header(index.header)
    lines = [
        f"a ScanNet recording of {header.frames:,} frames",
        f"{trajectories.are_usable(index.poses).sum():,} have a usable pose",
        f"depth: {header.depth_shape[1]}×{header.depth_shape[0]}, {header.depth_codec}",
        f"colour: {header.color_shape[1]}×{header.color_shape[0]}, {header.color_codec}",
    ]
    if not header.frames:
        return Description(lines)
    first = sens.decode_depth(index.depths[0].read(), header)
    return Description(lines, partial(viz.depth_image, first))


def describe_raw_scene(folder: Path) -> Description:
    sample = sunrgbd.read_scene(folder)
    lines, draw = describe_scene("a raw SUN RGB-D scene", sample.scene, sample.boxes, sample.names)
    lines.append(f"objects: {counted(sample.names)}" if sample.labelled else "unlabelled")
    return Description(lines, draw)


def describe_scene(
    kind: str, scene: Scene, objects: ArrayOrTensor = (), names: Sequence[str] | None = None
) -> Description:
    depths = scene.depth[scene.surface]
    extent = f", from {depths.min():.2f} to {depths.max():.2f} m" if len(depths) else ""
    grid = "×".join(map(str, scene.index.dims))
    lines = [
        f"{kind}, {scene.width}×{scene.height}",
        f"{len(depths):,} surface points{extent}",
        f"{len(scene.index.cells):,} occupied cells of {grid}",
    ]

    def draw() -> Figure:
        figure, (left, middle, right) = viz.panels(3)
        viz.boxes_on_image(scene, objects, names, left)
        viz.depth_image(scene.depth, middle)
        viz.top_view(scene, objects, names, right)
        return figure

    return Description(lines, draw)


def describe_mesh(path: Path) -> Description:
    mesh = meshes.load(path)
    size = " × ".join(f"{side:.4g}" for side in np.ptp(mesh.vertices, axis=0))
    counts = f"a mesh of {len(mesh.vertices):,} vertices and {len(mesh.faces):,} triangles"
    return Description([counts, f"size: {size}"], partial(_draw_mesh, mesh))


def _draw_mesh(mesh: meshes.Mesh) -> Axes:
    """A depth image of the mesh, scaled to 2 m and seen obliquely from 4 m away."""
    K = camera.intrinsics(600, 600, 320, 240)
    R = camera.tilt(0.4)
    turn = 0.6  # radians about z
    renderer = meshes.Renderer(mesh)
    box = boxes.upright(R @ [0, 4, 0], renderer.half / renderer.half.max(), turn)
    scene = meshes.render_scene([renderer], box, [turn - np.pi / 2], K, R, 480, 640)
    return viz.depth_image(scene.depth)
