"""Turns a config and its raw data into jobs, each with the key of the entry that it makes."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import msgspec
import xxhash
from msgspec.structs import replace

from dss_core import tsdf
from dss_core.errors import DataError
from dss_core.formats import binary
from dss_core.pipeline import sources
from dss_core.pipeline.config import PATH_OPTIONS, Config
from dss_core.pipeline.hashing import ChecksumCache, key_of
from dss_core.pipeline.locks import locked
from dss_core.pipeline.records import Inventory, Item, Job
from dss_core.pipeline.refusal import Refusal
from dss_core.pipeline.stage_table import PUBLISH, Stage, all_stages, chosen_stages
from dss_core.pipeline.store import Store
from dss_core.runs import FORMAT_VERSION

# Enough work for a job to be worth a process, and little enough to redo for one changed scene.
_ITEMS_PER_SHARD = 200
_MOST_SHARDS = 128


@dataclass(frozen=True)
class Survey:
    """A config, checked against this machine and its raw data. Making one writes nothing."""

    config: Config
    device: str
    stages: list[Stage]
    inventories: dict[str, Inventory]


def survey(config: Config) -> Survey:
    stages = chosen_stages(all_stages(config), config.stages)
    finders = {"scenes": sources.find_scenes, "meshes": sources.find_meshes}
    inventories = {}
    for over, option in (("scenes", "dataset"), ("meshes", "meshes")):
        if any(stage.over == over for stage in stages):
            try:
                inventories[over] = finders[over](config)
            except DataError as error:
                raise Refusal(f"{option}.root: {error}") from None
    output = Path(config.output)
    for folder in sources.raw_folders(config):
        if output.is_relative_to(folder.resolve()):
            raise Refusal(f"output={output} lies inside the raw data at {folder}")
    latest = Store(output).latest
    if (output.exists() and not output.is_dir()) or (latest.exists() and not latest.is_symlink()):
        raise Refusal(f"output={output} must be a folder in which 'latest', if there, is a link")
    return Survey(config, _choose_device(config.device), stages, inventories)


def _choose_device(wanted: str) -> str:
    if wanted != "cpu" and tsdf.gpu_count():
        return "cuda"
    if wanted == "cuda":
        raise Refusal(
            "device=cuda needs a GPU, a CUDA build of torch, and dss-core built with nvcc"
        )
    return "cpu"


def plan(survey: Survey, store: Store) -> list[Job]:
    """The jobs, each after those that it needs. The last one publishes; its key is the run's id."""
    config, checksums = survey.config, ChecksumCache(store.internal / "checksums")
    inventories, shards = {}, {}
    for over, found in survey.inventories.items():
        items = [
            replace(item, checksums={role: checksums(path) for role, path in item.files.items()})
            for item in found.items
        ]
        inventories[over] = replace(found, items=items)
        family = type(config.dataset).__name__ if over == "scenes" else over
        shards[over] = _shard(items, _shard_count(store, family, len(items)))
    checksums.save()

    jobs: list[Job] = []
    keys: dict[str, dict[int, str]] = {}
    sharded = {stage.name for stage in survey.stages if stage.sharded}
    for stage in survey.stages:
        parts = shards[stage.over] if stage.sharded else {0: inventories[stage.over].items}
        keys[stage.name] = {}
        for shard, items in parts.items():
            inputs = {
                need: [keys[need][shard]]
                if {stage.name, need} <= sharded
                else [*keys[need].values()]
                for need in stage.needs
            }
            key = keys[stage.name][shard] = key_of(
                stage.name, stage.version, stage.settings(items), inputs
            )
            device = survey.device if stage.gpu else "cpu"
            jobs.append(
                Job(stage.name, shard, key, config, device, {stage.over: Inventory(items)}, inputs)
            )

    inputs = {name: [*by_shard.values()] for name, by_shard in keys.items()}
    left_out = {over: (found.absent, found.unlisted) for over, found in inventories.items()}
    run_id = key_of(FORMAT_VERSION, _without_places(msgspec.to_builtins(config)), inputs, left_out)
    return [*jobs, Job(PUBLISH, 0, run_id[:12], config, survey.device, inventories, inputs)]


def _without_places(values: object) -> object:
    """The options less those that say where data lies and work runs."""
    if not isinstance(values, dict):
        return values
    skipped = (*PATH_OPTIONS, "device")
    return {key: _without_places(value) for key, value in values.items() if key not in skipped}


def _shard(items: list[Item], count: int) -> dict[int, list[Item]]:
    """The shards that have any items. Adding an item moves no other."""
    shards = defaultdict(list)
    for item in sorted(items, key=lambda item: item.name):
        shards[xxhash.xxh3_64_intdigest(item.name.encode()) % count].append(item)
    return dict(sorted(shards.items()))


def _shard_count(store: Store, family: str, size: int) -> int:
    """A power of two. It is kept for the output folder until the data outgrows it eightfold."""
    suited = min(1 << (max(size - 1, 0) // _ITEMS_PER_SHARD).bit_length(), _MOST_SHARDS)
    path = store.internal / "shards" / family
    with locked(store.lock("shards")):
        kept = int(path.read_text()) if path.exists() else 0
        if suited < 8 * kept:
            return kept
        with binary.replacing(path) as file:
            file.write(b"%d" % suited)
    return suited
