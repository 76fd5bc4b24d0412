"""Turns a config and its raw data into jobs, each with the key of the entry that it makes."""

from collections import defaultdict

import xxhash
from msgspec.structs import replace

from dss_core.formats import binary
from dss_core.pipeline.hashing import ChecksumCache, key_of
from dss_core.pipeline.locks import locked
from dss_core.pipeline.records import Item, Job
from dss_core.pipeline.stage_table import PUBLISH
from dss_core.pipeline.store import Store
from dss_core.pipeline.survey import Survey
from dss_core.runs import FORMAT_VERSION

# Enough work for a job to be worth a process, and little enough to redo for one changed scene.
_ITEMS_PER_SHARD = 200
_MOST_SHARDS = 128


def plan(survey: Survey, store: Store) -> list[Job]:
    """The jobs, each after those that it needs. The last one publishes; its key is the run's id."""
    config, checksums = survey.config, ChecksumCache(store.internal / "checksums")
    inventories, shards = {}, {}
    for over, found in survey.inventories.items():
        items = [_with_checksums(item, checksums) for item in found.items]
        inventories[over] = replace(found, items=items, checksums=checksums.of(found.files))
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
            part = replace(inventories[stage.over], items=items, unlisted=[])
            key = key_of(stage.name, stage.version, stage.settings(part), inputs)
            keys[stage.name][shard] = key
            jobs.append(Job(stage.name, shard, key, config, "cpu", {stage.over: part}, inputs))

    inputs = {name: [*by_shard.values()] for name, by_shard in keys.items()}
    left_out = {over: (found.absent, found.unlisted) for over, found in inventories.items()}
    run_id = key_of(
        FORMAT_VERSION, replace(config, output="", device="auto", check_disk=True), inputs, left_out
    )
    return [*jobs, Job(PUBLISH, 0, run_id[:12], config, "cpu", inventories, inputs)]


def _with_checksums(item: Item, cache: ChecksumCache) -> Item:
    proposals = item.proposals and item.proposals | {"checksum": cache.of(item.proposals)["file"]}
    return replace(item, checksums=cache.of(item.files), proposals=proposals)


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
