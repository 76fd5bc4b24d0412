"""`dss inspect`: says what a file is, and draws it."""

import io
import json
import pickle
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from dss_core import boxes, meshes
from dss_core.arrays import Array
from dss_core.datasets import box_table, sunrgbd
from dss_core.errors import DataError, reading
from dss_core.formats import anchor_bin, caffe, images, lists, mesh_list, numeric, tensor
from dss_core.formats.database import Database, is_database
from dss_core.formats.limits import check_image_size
from dss_core.formats.lists import BoxListOptions, SceneRecord
from dss_core.formats.volumes import StoredVolumes
from dss_core.geometry import camera
from dss_core.images import decode
from dss_core.meshes.files import SUFFIXES as MESH_SUFFIXES
from dss_core.runs import MANIFEST, Run
from dss_core.scene import Scene
from dss_core.viz import figures, report, scenes, targets, volumes

_SUN_SIZES = ((427, 561), (530, 730), (441, 591), (531, 681), (480, 640))
_BOX_LISTS = [
    BoxListOptions(),
    *(BoxListOptions(True, a, b) for a in (True, False) for b in (True, False)),
]


class Found(NamedTuple):
    lines: list[str]
    draw: Callable[[], Any] | None = None  # gives a figure or its axes


def inspect(path: Path, png: Path | None = None, scene_list: Path | None = None) -> str:
    """The description of a file or folder. With `png`, a picture of it is written there."""
    if not path.exists():
        raise DataError(path, "no such file or folder")
    if png and png.resolve() == path.resolve():
        raise DataError(png, "the picture would replace the file that it shows")
    with reading(path):
        found = _folder(path) if path.is_dir() else _file(path, scene_list)
        if png and found.draw is None:
            raise ValueError(f"{found.lines[0]}, in which there is nothing to draw")
        if png and found.draw:
            figures.save(found.draw().figure, png, dpi=110, format="png")
            found.lines.append(f"drawn in {png}")
    # Names come from the file, and must not steer the terminal.
    return "\n  ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", line) for line in found.lines)


def _first_that_fits(what: str, *readers: Callable[[], Found]) -> Found:
    for read in readers:
        with suppress(ValueError):
            return read()
    raise ValueError(f"it is damaged, or not {what}")


def _folder(path: Path) -> Found:
    for run in (path, path / "latest"):
        if (run / MANIFEST).exists():
            return _run(Run(run))
    if (path / "zarr.json").exists():
        return _volumes(StoredVolumes(path))
    if is_database(path) or (path / "CURRENT").exists():
        return _database(Database(path))
    if (path / "starts.npy").exists():
        return _arrays(
            "a table of columns",
            [(p.stem, numeric.read_npy(p)) for p in sorted(path.glob("*.npy"))],
        )
    if (path / "intrinsics.txt").exists():
        sample = sunrgbd.read_scene(path)
        found = _scene("a raw SUN RGB-D scene", sample.scene, sample.boxes, sample.names)
        found.lines.append(
            f"objects: {_counted(sample.names)}" if sample.labelled else "unlabelled"
        )
        return found
    raise ValueError("not a run, a raw scene, a Zarr array, an LMDB database or a table of columns")


def _file(path: Path, scene_list: Path | None) -> Found:
    suffix = path.suffix.lower()
    if suffix in MESH_SUFFIXES:
        return _mesh(meshes.load(path))
    if suffix in (".png", ".jpg", ".jpeg"):
        return _first_that_fits(
            "an image",
            lambda: _arrays("a 16-bit depth image", [("values", images.read_depth(path))]),
            lambda: _arrays("an 8-bit image", [("RGB", images.read_rgb(path))]),
        )
    readers: dict[str, Callable[[], Found]] = {
        ".bin": lambda: _bin(path, scene_list),
        ".list": lambda: _list(path)[0],
        ".mdb": lambda: _database(Database(path)),
        ".tensor": lambda: _arrays("Marvin tensors", tensor.read(path)),
        ".npy": lambda: _arrays("a NumPy array", [("values", numeric.read_npy(path))]),
        ".npz": lambda: _arrays("NumPy arrays", numeric.read_npz(path).items()),
        ".binaryproto": lambda: _arrays("a mean image", [("B, G, R", caffe.read_mean(path))]),
        ".mat": lambda: _nested(
            "a MATLAB file", {k: v for k, v in numeric.read_mat(path).items() if k[0] != "_"}
        ),
        ".json": lambda: _nested("JSON", json.loads(path.read_bytes())),
        ".pkl": lambda: _nested("a pickle", _plain_pickle(path)),
        ".csv": lambda: Found(
            ["a table of boxes", _counted(row.name for row in box_table.read(path) if row.name)]
        ),
    }
    if suffix in readers:
        return readers[suffix]()
    if suffix in (".txt", ".yaml", ".log", ".html"):
        lines = path.read_text("utf-8-sig").splitlines()
        return Found([f"{len(lines)} lines of text", *(line[:100] for line in lines[:12])])
    raise ValueError(f"no {suffix or 'such'} files are read or written")


def _counted(names: Iterable[Any]) -> str:
    return (
        ", ".join(f"{name} ×{count:,}" for name, count in Counter(names).most_common(25)) or "none"
    )


def _run(run: Run) -> Found:
    manifest = run.manifest
    lines = [
        f"run {manifest.id}, format {manifest.format_version}",
        f"stages: {', '.join(manifest.stages)}",
    ]
    lines += [
        f"{name}: {split.scenes:,} scenes, {run.summary.splits[name].objects:,} objects"
        for name, split in manifest.splits.items()
    ]
    lines.append(
        f"{len(manifest.meshes)} meshes; {len(manifest.failed)} failed, "
        f"{manifest.absent:,} absent, {len(manifest.unlabelled)} unlabelled"
    )
    return Found(
        lines,
        lambda: (
            report.scene_figure(run, manifest.scenes[0])
            if manifest.scenes
            else report.views_figure(run)
        ),
    )


def _scene(what: str, scene: Scene, objects: Any = (), names: Any = None) -> Found:
    def draw() -> Figure:
        figure, (left, middle, right) = figures.panels(3)
        scenes.boxes_on_image(scene, objects, names, left)
        scenes.depth_image(scene.depth, middle)
        scenes.top_view(scene, objects, names, right)
        return figure

    depths = scene.depth[scene.surface]
    extent = f", from {depths.min():.2f} to {depths.max():.2f} m" if len(depths) else ""
    cells = f"{len(scene.index.cells):,} occupied cells of {'×'.join(map(str, scene.index.dims))}"
    return Found(
        [f"{what}, {scene.width}×{scene.height}", f"{len(depths):,} surface points{extent}", cells],
        draw,
    )


def _bin(path: Path, scene_list: Path | None) -> Found:
    records = _list(scene_list)[1] if scene_list else []
    for folder in path.absolute().parents if not scene_list else ():
        if (folder / MANIFEST).exists():
            records = [*Run(folder).records.values()]
            break
    named = [r for r in records if str(path.absolute()).endswith(f"/{r.name}.bin")]

    def scene(record: SceneRecord) -> Callable[[], Found]:
        what = "a scene" if record.name else "a scene (its camera is unknown without --list)"
        return lambda: _scene(
            what, Scene.load(path, record.K, record.R, record.height, record.width)
        )

    guesses = [
        SceneRecord("", np.eye(3), camera.intrinsics(530, 530, w / 2, h / 2), h, w)
        for h, w in _SUN_SIZES
    ]
    return _first_that_fits(
        "anchors, points, or a scene of a known size (give --list)",
        lambda: _anchors(anchor_bin.read(path)),
        *map(scene, named or guesses),
        lambda: _points(np.fromfile(path, "<f4").reshape(-1, 6)),
    )


def _anchors(found: anchor_bin.AnchorTargets) -> Found:
    overlaps = (
        "unlabelled"
        if np.isnan(found.overlap).any()
        else f"{(found.overlap >= 0.35).sum():,} with an overlap from 0.35; "
        f"the best is {found.overlap.max(initial=0):.2f}"
    )
    return Found(
        [f"{len(found.index):,} anchors of {len(np.unique(found.index[:, 0]))} types", overlaps],
        lambda: targets.anchor_overlaps(found),
    )


def _points(points: Array) -> Found:
    if not (
        len(points)
        and np.isfinite(points).all()
        and 0 <= points[:, 3:].min() <= points[:, 3:].max() <= 1
    ):
        raise ValueError("not points")
    return Found(
        [f"{len(points):,} points with colour"],
        lambda: figures.axes_or_new(None).scatter(points[:, 0], points[:, 1], 1, points[:, 3:]),
    )


def _list(path: Path) -> tuple[Found, list[SceneRecord]]:
    records: list[SceneRecord] = []

    def with_rows(what: str, read: Iterable[tuple[SceneRecord, Array | None]]) -> Found:
        seen, labels, first = [], Counter[int](), None
        for record, rows in read:
            seen.append(record)
            if rows is not None:
                labels.update(
                    dict(
                        zip(
                            *(a.tolist() for a in np.unique(rows["label"], return_counts=True)),
                            strict=True,
                        )
                    )
                )
                first = rows if first is None or not len(first) else first
        records.extend(seen)
        lines = [
            f"{what} of {len(seen):,} scenes",
            f"sizes: {_counted(f'{r.width}×{r.height}' for r in seen)}",
        ]
        lines += [f"{labels.total():,} boxes; classes: {_counted(labels)}"] * bool(labels) + [
            record.name for record in seen[:3]
        ]
        return Found(lines, lambda: _draw_list(seen, first))

    def of_meshes() -> Found:
        table, entries = mesh_list.read(path)
        return Found(
            [
                f"a mesh list of {len(entries):,}, with the heights in {table}",
                f"classes: {_counted(label for _, label in entries)}",
            ]
        )

    def of_boxes(options: BoxListOptions) -> Callable[[], Found]:
        held = ", ".join(name for name, has in vars(options).items() if has) or "no targets"
        return lambda: with_rows(f"a box list ({held})", lists.read_box_list(path, options))

    found = _first_that_fits(
        "a scene, box, 2D or mesh list",
        lambda: with_rows("a scene list", ((r, None) for r in lists.read_scene_list(path))),
        *map(of_boxes, _BOX_LISTS),
        lambda: with_rows("a 2D list", lists.read_roi_list(path)),
        of_meshes,
    )
    return found, records


def _draw_list(records: list[SceneRecord], rows: Array | None) -> Any:
    """The first scene's positives, or the cameras' tilts."""
    ax = figures.axes_or_new(None)
    if rows is None:
        ax.hist([np.degrees(np.arcsin(np.clip(-record.R[2, 1], -1, 1))) for record in records], 30)
        return ax.set_xlabel("degrees that the camera looks down")
    rows = (rows[rows["label"] > 0] if rows["label"].any() else rows)[:60]
    names, blank = (
        [str(label) for label in rows["label"]],
        np.zeros((records[0].height, records[0].width)),
    )
    if "box" in (rows.dtype.names or ()):
        return scenes.top_view(Scene(blank, records[0].K, records[0].R), rows["box"], names, ax)
    return scenes.regions_on_image(np.dstack([blank + 0.9] * 3), rows["tight"], names, ax)


def _grid(count: int, draw: Callable[[int, Any], Any]) -> Figure:
    figure, axes = figures.panels(min(max(count, 1), 4), 1 + (count > 4), (3, 3))
    for i, ax in enumerate(axes):
        draw(i, ax) if i < count else ax.set_axis_off()
    return figure


def _volumes(stored: StoredVolumes) -> Found:
    lines = [
        f"{len(stored):,} volumes of {list(stored.shape[1:])}, {stored.dtype}",
        *(f"{k}: {v}" for k, v in stored.attributes.items()),
    ]
    return Found(
        lines, lambda: _grid(len(stored), lambda i, ax: volumes.volume_slice(stored[i], ax=ax))
    )


def _database(found: Database) -> Found:
    records = [found[key] for key in found.keys[:8]]
    protos = all(map(caffe.is_tensor_protos, records))
    read = [
        (caffe.read_tensor_protos if protos else caffe.read_datum)(record) for record in records
    ]
    lines = [
        f"an LMDB database of {len(found.keys):,} {'TensorProtos' if protos else 'Datum'} records"
    ]
    for key, (image, arrays) in zip(found.keys[:3], read, strict=False):
        height, width = decode.size_of(image)
        stored = "encoded" if isinstance(image, bytes) else "raw"
        lines.append(
            f"{repr(key)[1:]}: {stored} {width}×{height}, label {arrays[0][:8].tolist()}, "
            f"then arrays of {[a.size for a in arrays[1:]]}"
        )

    def draw(i: int, ax: Any) -> None:
        check_image_size(*decode.size_of(read[i][0]))
        rgb = decode.pixels_of(read[i][0], 3)[0][..., ::-1].astype(np.uint8)
        figures.title(scenes.regions_on_image(rgb, ax=ax), f"label {read[i][1][0][:4].tolist()}")

    return Found(lines, lambda: _grid(len(read), draw))


def _mesh(mesh: meshes.Mesh) -> Found:
    def draw() -> Any:
        renderer = meshes.Renderer(mesh)
        box = boxes.upright((0, 4, 0), renderer.half / renderer.half.max(), 0.6)
        R, K = camera.tilt(0.4), camera.intrinsics(600, 600, 320, 240)
        box[0, boxes.CENTRE] = R @ [0, 4, 0]
        return scenes.depth_image(
            meshes.render_scene([renderer], box, [0.6 - np.pi / 2], K, R, 480, 640).depth
        )

    size = " × ".join(f"{side:.4g}" for side in np.ptp(mesh.vertices, axis=0))
    return Found(
        [
            f"a mesh of {len(mesh.vertices):,} vertices and {len(mesh.faces):,} triangles",
            f"size: {size}",
        ],
        draw,
    )


def _arrays(what: str, named: Iterable[tuple[str, Array]]) -> Found:
    lines, numbers = [what], []
    for name, array in named:
        line = f"{name}: {array.dtype} {list(array.shape)}"
        if array.size and array.dtype.kind in "buif":
            line += f", from {np.fmin.reduce(array, None):.5g} to {np.fmax.reduce(array, None):.5g}"
            numbers.append(array)
        lines.append(line)

    def draw() -> Any:
        array, ax = max(numbers, key=np.size).squeeze(), figures.axes_or_new(None)
        if array.ndim == 3 and len(array) == 3:  # B, G, R planes
            array = np.moveaxis(array[::-1], 0, -1).astype(float)
            return ax.imshow((array - array.min()) / (np.ptp(array) or 1))
        if array.shape[2:] == (3,) or (array.ndim == 2 and min(array.shape) > 15):
            return ax.imshow(array)
        if array.shape[1:] == (6,) and 0 <= array[:, 3:].min() <= array[:, 3:].max() <= 1:
            return ax.scatter(array[:, 0], array[:, 1], 1, array[:, 3:])
        ax.hist(np.nan_to_num(array.ravel()[: 10**6].astype(float), posinf=0, neginf=0), 50)
        return ax

    return Found(lines, draw if numbers else None)


def _nested(what: str, value: Any) -> Found:
    def short(item: Any) -> str:
        if isinstance(item, dict):
            return f"{{{', '.join(map(str, item))}}}"[:100]
        return (
            f"{len(item):,} entries" if isinstance(item, list) or np.ndim(item) else str(item)[:100]
        )

    entries = list(value.items())[:30] if isinstance(value, dict) else [("content", value)]
    return Found([what, *(f"{key}: {short(item)}" for key, item in entries)])


def _plain_pickle(path: Path) -> Any:
    class PlainOnly(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            raise ValueError(f"it would run {module}.{name}; only plain data is unpickled")

    try:
        return PlainOnly(io.BytesIO(path.read_bytes())).load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise ValueError(f"not a whole pickle: {error}") from error
