"""Checks a config against this machine and its raw data. Nothing is written."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from dss_core.datasets.listed import check_name
from dss_core.errors import DataError
from dss_core.pipeline.config import Config
from dss_core.pipeline.records import Inventory, Item
from dss_core.pipeline.refusal import Refusal
from dss_core.pipeline.sources import source_of
from dss_core.pipeline.sources.mesh_folder import find_meshes
from dss_core.pipeline.stage_table import Stage, all_stages, chosen_stages
from dss_core.pipeline.store import Store


@dataclass(frozen=True)
class Survey:
    config: Config
    stages: list[Stage]
    inventories: dict[str, Inventory]  # "scenes" and "meshes", if any stage needs them


def survey(config: Config) -> Survey:
    needed = {stage.over for stage in chosen_stages(all_stages(config), config)}
    inventories, protected = {}, [Path(config.meshes.root)] if config.meshes.root else []
    if "scenes" in needed:
        inventories["scenes"] = _checked("dataset", lambda: _find_scenes(config))
        protected += source_of(config).protected()
    if "meshes" in needed:
        inventories["meshes"] = _checked("meshes", lambda: find_meshes(config))
    # Loaders take these from the run, whatever its stages.
    for option, path in (
        ("meshes.root", config.meshes.root),
        ("images.mean_file", config.images.mean_file),
    ):
        if path and not Path(path).exists():
            raise Refusal(f"{option}: {path}: no such file or folder")

    output = Path(config.output)
    for folder in protected:
        if output.is_relative_to(folder.resolve()):
            raise Refusal(f"output={output} lies inside the raw data at {folder}")
    latest = Store(output).latest
    if (output.exists() and not output.is_dir()) or (latest.exists() and not latest.is_symlink()):
        raise Refusal(f"output={output} must be a folder in which 'latest', if there, is a link")
    has_v2 = "v2" in inventories.get("scenes", Inventory([])).files
    stages = chosen_stages(all_stages(config, has_v2), config)
    return Survey(config, stages, inventories)


def _checked(group: str, find: Callable[[], Inventory]) -> Inventory:
    try:
        found = find()
        for item in found.items:
            check_name(item.name)
    except ValueError as error:
        is_root = isinstance(error, DataError) and not error.path.is_file()
        raise Refusal(f"{group}{'.root' * is_root}: {error}") from None
    for name, count in Counter(item.name for item in found.items).most_common(1):
        if count > 1:
            raise Refusal(f"{group}: {name} is there {count} times")
    return found


def _find_scenes(config: Config) -> Inventory:
    found, dataset = source_of(config).find(), config.dataset

    def matches(item: Item, patterns: tuple[str, ...]) -> bool:
        return any(fnmatchcase(item.name, pattern) for pattern in patterns)

    items = [
        i
        for i in found.items
        if matches(i, dataset.include or ("*",)) and not matches(i, dataset.exclude)
    ]
    if not items:
        raise Refusal("dataset.include, exclude and sensors leave no scene")
    if config.proposals.source != "geometry":
        items = [replace(item, proposals={"file": _proposal_file(config, item)}) for item in items]
        if not any(Path(item.proposals["file"]).exists() for item in items):
            example = items[0].proposals["file"]
            raise Refusal(f"proposals.folder has no file for any scene, such as {example}")
    return replace(found, items=items)


def _proposal_file(config: Config, item: Item) -> str:
    stem = f"{config.proposals.folder}/{item.name}"
    is_mat = config.proposals.source == "files" and not Path(f"{stem}.npz").exists()
    return f"{stem}.mat" if is_mat and Path(f"{stem}.mat").exists() else f"{stem}.npz"
