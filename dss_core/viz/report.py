"""A run's report and a sweep's table: single HTML files that need no network."""

import base64
import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from dss_core import boxes, tsdf
from dss_core.formats import columns, images
from dss_core.formats.volumes import StoredVolumes
from dss_core.runs import Run, SceneEntry
from dss_core.scene import Scene, to_metres
from dss_core.summary import MOST_NAMED, RECALL_IOU
from dss_core.viz.figures import panels, save, title
from dss_core.viz.scenes import boxes_on_image, regions_on_image, top_view
from dss_core.viz.targets import box_sizes
from dss_core.viz.volumes import volume_slice

_SCENES, _VIEWS, _SIZES = 6, 6, 4000  # shown at most, so that no run makes a large file


def _render(template: str, **values: Any) -> bytes:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["share"] = lambda value: "–" if value is None else f"{value:.0%}"
    environment.filters["number"] = lambda value, digits=0: (
        "–" if value is None else f"{value:,.{digits}f}"
    )
    return environment.get_template(template).render(**values, iou=RECALL_IOU).encode()


def _embedded(figure: Figure) -> str:
    file = io.BytesIO()
    save(figure, file, format="jpeg", dpi=100, pil_kwargs={"quality": 88})
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _spread(items: Sequence[Any], count: int) -> list[Any]:
    return [
        items[i]
        for i in np.unique(np.linspace(0, len(items) - 1, min(count, len(items))).astype(int))
    ]


def scene_figure(run: Run, entry: SceneEntry) -> Figure:
    """A scene's boxes over colour and from above, its HHA, and slices of its volumes."""
    scene, table, options = (
        run.scene(entry.name),
        run.objects(entry.split),
        run.manifest.config["tsdf"],
    )
    number = run.entries(entry.split).index(entry)
    rows = slice(*table["starts"][number : number + 2])
    objects, names = table["box"][rows], [run.manifest.classes[n] for n in table["label"][rows]]
    has_hha = "hha" in run.manifest.stages
    figure, axes = panels(3 + has_hha + bool(names), size=(3, 2.5))
    title(boxes_on_image(scene, objects, names, axes.pop(0)), "boxes")
    title(top_view(scene, objects, names, axes.pop(0)), "from above (m)")
    if has_hha:
        title(
            regions_on_image(images.read_rgb(run.folder / f"hha/{entry.name}.png"), ax=axes.pop(0)),
            "HHA",
        )
    whole = boxes.upright(options["scene"]["centre"], options["scene"]["half"])
    grid = np.minimum(options["scene"]["grid"], 208).tolist()
    volume = tsdf.encode(scene, whole, grid, method=options["method"])[0]
    title(volume_slice(volume, 2, int(0.3 * grid[2]), ax=axes.pop(0)), "scene TSDF, level slice")
    if names:
        largest = objects[:, boxes.HALF].prod(axis=1).argmax()
        volume = tsdf.encode(
            scene, boxes.pad(objects[[largest]]), (30,) * 3, options["encoding"], options["method"]
        )[0]
        title(
            volume_slice(volume, 1, 15, ax=axes.pop(0)),
            f"{names[largest][:20]} TSDF, upright slice",
        )
    return figure


def views_figure(run: Run, count: int = _VIEWS) -> Figure:
    """The first view of some meshes, and a slice of its volume."""
    chosen = _spread(run.manifest.meshes, count)
    figure, axes = panels(len(chosen), 2, (2.5, 2))
    for mesh, above, below in zip(chosen, axes, axes[len(chosen) :], strict=False):
        labels = columns.read(run.folder / f"synthetic/labels_{mesh.split}")
        row = labels["starts"][
            [m for m in run.manifest.meshes if m.split == mesh.split].index(mesh)
        ]
        folder = run.folder / "synthetic/views" / mesh.name
        scene = Scene(
            to_metres(images.read_depth(folder / "0.png")), labels["K"][row], labels["R"][row]
        )
        title(
            boxes_on_image(scene, labels["box"][[row]], ax=above), run.manifest.classes[mesh.label]
        )
        volume_slice(StoredVolumes(folder / "volumes.zarr")[0], 1, ax=below)
    return figure


def run_report(run: Run, stage_seconds: Mapping[str, float]) -> bytes:
    manifest, sizes = run.manifest, None
    halves = [run.objects(split)["box"][:, boxes.HALF] for split in manifest.splits]
    if sum(map(len, halves)):
        figure, axes = panels(2, size=(5, 3.4))
        some = np.array(_spread(np.vstack(halves), _SIZES))  # type: ignore[arg-type]
        for height, ax in enumerate(axes):
            box_sizes(some, np.array(manifest.anchors.half_sizes), bool(height), ax)
        sizes = _embedded(figure)
    return _render(
        "report.html",
        manifest=manifest,
        summary=run.summary,
        seconds=stage_seconds,
        sizes=sizes,
        most=MOST_NAMED,
        gallery=[
            (entry, _embedded(scene_figure(run, entry)))
            for entry in _spread(manifest.scenes, _SCENES)
        ],
        views=_embedded(views_figure(run)) if manifest.meshes else None,
    )


def _flat(values: Any, prefix: str = "") -> dict[str, Any]:
    if not isinstance(values, dict):
        return {prefix: values}
    return {
        k: v
        for key, value in values.items()
        for k, v in _flat(value, f"{prefix}.{key}".lstrip(".")).items()
    }


def differing_options(runs: Sequence[Run]) -> dict[str, list[Any]]:
    """Each option that is not the same in all `runs`, with its value in each."""
    configs = [_flat(run.manifest.config) for run in runs]
    values = {key: [config.get(key) for config in configs] for config in configs for key in config}
    return {key: each for key, each in values.items() if each.count(each[0]) < len(each)}


def sweep_report(runs: Sequence[Run], folder: Path) -> bytes:
    """The table of a sweep, with links that work from `folder`."""
    links = [os.path.relpath(run.folder / "report.html", folder) for run in runs]
    splits = sorted({split for run in runs for split in run.manifest.splits})
    return _render(
        "sweep.html", runs=runs, links=links, options=differing_options(runs), splits=splits
    )
