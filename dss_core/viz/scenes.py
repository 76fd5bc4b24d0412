"""A scene with its boxes: over its image, from above, and in 3D."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_hex

from dss_core import boxes as box_algebra
from dss_core.arrays import Array, ArrayOrTensor, to_numpy
from dss_core.errors import MissingLibrary, install_advice
from dss_core.geometry.projection import EDGES, NEAR_PLANE
from dss_core.scene import MAX_DEPTH, Scene
from dss_core.viz.figures import axes_or_new, colors


def _corners_names_colors(
    boxes: ArrayOrTensor, names: Sequence[str] | None
) -> tuple[Array, Sequence[str], list[Any]]:
    """What drawing boxes [N, 15] needs: their corners [N, 8, 3], names and colours."""
    corners = box_algebra.corners(to_numpy(boxes, float))
    names = [""] * len(corners) if names is None else names
    return corners, names, colors(names)


def _label(ax: Axes, at: Array, name: str, color: Any) -> None:
    if name:
        patch = {"facecolor": color, "edgecolor": "none", "pad": 1}
        x, y = at
        ax.text(x, y, name[:40], c="white", size=7, bbox=patch, clip_on=True, parse_math=False)


def _sample(scene: Scene, count: int) -> tuple[Array, Array]:
    """Up to `count` surface points [N, 3], lowest first, and their colours in [0, 1]."""
    pixels = np.flatnonzero(scene.surface)
    pixels = np.random.default_rng(0).choice(pixels, min(count, len(pixels)), replace=False)
    pixels = pixels[np.argsort(scene.xyz[2].take(pixels))]
    points = scene.xyz.reshape(3, -1)[:, pixels].T
    if scene.rgb is None or not scene.rgb.any():
        return points, np.linspace(0.8, 0.1, len(points))[:, None].repeat(3, axis=1)
    return points, scene.rgb.reshape(-1, 3)[pixels] / 255


def depth_image(depth: Array, ax: Axes | None = None) -> Axes:
    """Depth [H, W] in metres, near in yellow; blank where there is no surface."""
    ax = axes_or_new(ax)
    ax.imshow(np.ma.masked_where((depth <= 0) | (depth > MAX_DEPTH), depth), cmap="viridis_r")
    ax.set(xticks=[], yticks=[])
    return ax


def boxes_on_image(
    scene: Scene,
    boxes: ArrayOrTensor = (),
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
    ignored: ArrayOrTensor = (),
) -> Axes:
    """The boxes' edges over the colour image, or over depth if there is none. The `ignored` boxes
    are drawn thin and white."""
    ax = depth_image(scene.depth, ax)
    if scene.rgb is not None and scene.rgb.any():
        ax.imshow(scene.rgb)
    for corners in box_algebra.corners(to_numpy(ignored, float)):
        lines = LineCollection(list(_edge_pixels(scene, corners)), colors="w", linewidths=0.4)
        ax.add_collection(lines, autolim=False)
    for corners, name, color in zip(*_corners_names_colors(boxes, names), strict=True):
        pixels = _edge_pixels(scene, corners)
        lines = LineCollection(list(pixels), colors=[color], linewidths=1.2)
        ax.add_collection(lines, autolim=False)
        fits_label = (pixels > (0, 20)) & (pixels < (scene.width, scene.height))
        shown = pixels[fits_label.all(axis=-1)]
        if len(shown):
            _label(ax, shown[shown.sum(axis=1).argmin()], name, color)
    return ax


def _edge_pixels(scene: Scene, corners: Array) -> Array:
    """[12, 16, 2]: each edge in pieces, so that it can stop where it passes behind the camera."""
    (fx, _, cx), (_, fy, cy), _ = scene.K
    ends = (corners @ scene.R)[EDGES]
    right, depth, up = np.moveaxis(np.linspace(ends[:, 0], ends[:, 1], 16, axis=1), -1, 0)
    depth = np.where(depth >= NEAR_PLANE, depth, np.nan)
    return np.stack([cx - 1 + fx * right / depth, cy - 1 - fy * up / depth], axis=-1)


def top_view(
    scene: Scene,
    boxes: ArrayOrTensor = (),
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The points and the boxes' footprints from above, with the camera at the origin."""
    ax = axes_or_new(ax)
    points, rgb = _sample(scene, 30_000)
    ax.scatter(points[:, 0], points[:, 1], c=rgb, s=1.5, linewidths=0)
    ax.plot(0, 0, "k^", markersize=5)
    footprints(boxes, names, ax)
    ax.set_aspect("equal", "datalim")
    ax.autoscale_view()
    ax.tick_params(labelsize=7)
    return ax


def footprints(boxes: ArrayOrTensor, names: Sequence[str] | None, ax: Axes) -> None:
    corners, names, tints = _corners_names_colors(boxes, names)
    ax.add_collection(PolyCollection(list(corners[:, :4, :2]), facecolors="none", edgecolors=tints))
    for footprint, name, color in zip(corners[:, :4, :2], names, tints, strict=True):
        _label(ax, footprint[footprint[:, 1].argmin()], name, color)


def regions_on_image(
    image: Array,
    regions: ArrayOrTensor = (),
    names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """2D boxes [N, 4] (top, bottom, left, right) over an image."""
    ax = axes_or_new(ax)
    edges = to_numpy(regions, float).reshape(-1, 4) + np.array([-0.5, 0.5, -0.5, 0.5])
    ax.imshow(image)
    ax.set(xticks=[], yticks=[])
    names = [""] * len(edges) if names is None else names
    outlines = edges[:, [[2, 0], [3, 0], [3, 1], [2, 1]]]
    frames = PolyCollection(list(outlines), facecolors="none", edgecolors=colors(names))
    ax.add_collection(frames, autolim=False)
    for outline, name, color in zip(outlines, names, colors(names), strict=True):
        _label(ax, outline[3], name, color)
    return ax


def scene_3d(
    scene: Scene,
    boxes: ArrayOrTensor = (),
    names: Sequence[str] | None = None,
    points: int = 40_000,
) -> Any:
    """An interactive plotly figure of up to `points` surface points, with the boxes' edges."""
    return cloud_3d(*_sample(scene, points), boxes, names)


def _plotly() -> Any:
    try:
        import plotly.graph_objects
    except ModuleNotFoundError as error:
        raise MissingLibrary(f"3D figures need Plotly: {install_advice('plotly')}") from error
    return plotly.graph_objects


def lines_3d(lines: Array, name: str, color: Any) -> Any:
    """One plotly trace of separate lines [N, points, 3]."""
    go = _plotly()
    gaps = np.full((len(lines), 1, 3), np.nan)  # plotly breaks a line at NaN
    x, y, z = np.hstack([lines, gaps]).reshape(-1, 3).T
    line = {"color": to_hex(color), "width": 4}
    return go.Scatter3d(x=x, y=y, z=z, mode="lines", line=line, name=html.escape(name, quote=False))


def cloud_3d(xyz: Array, rgb: Array, boxes: ArrayOrTensor, names: Sequence[str] | None) -> Any:
    """A plotly figure of points [N, 3], with colours in [0, 1], and the boxes' edges."""
    go = _plotly()
    tints = [f"#{r:02x}{g:02x}{b:02x}" for r, g, b in (rgb * 255).astype(int)]
    x, y, z = xyz.T
    cloud = go.Scatter3d(x=x, y=y, z=z, mode="markers", showlegend=False, hoverinfo="skip")
    cloud.marker = {"size": 1.5, "color": tints}
    traces = [cloud]
    for corners, name, color in zip(*_corners_names_colors(boxes, names), strict=True):
        traces.append(lines_3d(corners[EDGES], name, color))
    view = {"aspectmode": "data", "camera": {"eye": {"x": 0, "y": -1.8, "z": 0.9}}}
    return go.Figure(traces, {"scene": view, "margin": {"l": 0, "r": 0, "t": 0, "b": 0}})
