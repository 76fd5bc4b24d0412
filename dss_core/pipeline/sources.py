"""The raw data that a config names: finding it when planning, and reading it in jobs."""

from pathlib import Path

from dss_core.arrays import Array
from dss_core.datasets import sunrgbd_listing
from dss_core.datasets.sample import Sample, class_labels
from dss_core.meshes import files as mesh_files
from dss_core.meshes.furniture import FURNITURE
from dss_core.pipeline.config import Config, Demo
from dss_core.pipeline.records import Inventory, Item
from dss_core.pipeline.refusal import Refusal


def raw_folders(config: Config) -> list[Path]:
    """The folders that must never be written to."""
    folders = [Path(config.meshes.root)] if config.meshes.root else []
    if not isinstance(config.dataset, Demo) and Path(config.dataset.root).is_dir():
        root = Path(config.dataset.root)
        folders += [sunrgbd_listing.scenes_folder(root), root / "SUNRGBDtoolbox"]
    return folders


def find_scenes(config: Config) -> Inventory:
    """The scenes by id, without checksums."""
    dataset = config.dataset
    if isinstance(dataset, Demo):
        # As in SUN RGB-D, ids count the test split first.
        numbers = sorted(range(dataset.size), key=lambda number: number % 4 != 3)
        return Inventory(
            [
                Item(
                    f"SUNRGBD/demo/room_{n:05d}",
                    "test" if n % 4 == 3 else "train",
                    id,
                    details={"room": n},
                )
                for id, n in enumerate(numbers, 1)
            ]
        )
    listing = sunrgbd_listing.list_scenes(dataset.root, dataset.splits)
    top, items = sunrgbd_listing.scenes_folder(dataset.root), []
    for scene in listing.scenes:
        files = sunrgbd_listing.scene_files(sunrgbd_listing.scene_folder(top, scene.name))
        paths = {role: str(path) for role, path in files._asdict().items() if path}
        items.append(Item(scene.name, scene.split, scene.id, paths))
    return Inventory(items, listing.absent, list(listing.unlisted))


def scene_folder(item: Item, demo_entry: Path | None) -> Path:
    return demo_entry / "raw" / item.name if demo_entry else Path(item.files["intrinsics"]).parent


def read_scene(item: Item, folder: Path) -> Sample:
    from dss_core.datasets import sunrgbd

    return sunrgbd.read_scene(folder)


def read_filled_depth(item: Item, folder: Path, shape: tuple[int, ...]) -> Array | None:
    from dss_core.datasets import sunrgbd

    return sunrgbd.read_filled_depth(folder, shape)


def find_meshes(config: Config) -> Inventory:
    """The meshes of listed classes by name, without checksums; `details` holds their classes."""
    options, classes = config.meshes, config.dataset.classes
    if options.root:
        found = mesh_files.find(options.root)
    else:
        counts = {"train": options.procedural.train, "test": options.procedural.test}
        found = [
            mesh_files.MeshFile(f"{category}/{split}/{category}_{number:04d}", category, split)
            for category in FURNITURE
            for split, count in counts.items()
            for number in range(count)
        ]
    items, unlisted = [], []
    for mesh, label in zip(found, class_labels([m.category for m in found], classes), strict=True):
        if not label:
            unlisted.append(mesh.name)
            continue
        if classes[label - 1] not in options.heights:
            raise Refusal(
                f"meshes.heights has no {classes[label - 1]}; add it as [mean, deviation]"
            )
        files = {"mesh": f"{options.root}/{mesh.name}"} if options.root else {}
        details = {"label": int(label), "category": mesh.category}
        items.append(Item(mesh.name, mesh.split, files=files, details=details))
    if options.root and not items:
        raise Refusal(
            f"meshes.root={options.root}: no folder in it is named after one of the classes"
        )
    return Inventory(items, unlisted=unlisted if options.root else [])
