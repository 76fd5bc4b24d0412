"""The last job: describe the run, link its entries into a run folder, and point `latest` at it."""

import platform
from collections import Counter
from importlib import metadata

import msgspec
from omegaconf import OmegaConf

from dss_core import runs
from dss_core.datasets.sample import TRAINING_SPLITS
from dss_core.pipeline import run_folder
from dss_core.pipeline.context import Context, changed, log
from dss_core.pipeline.hashing import key_of
from dss_core.pipeline.records import Failure, Inventory
from dss_core.pipeline.refusal import Refusal
from dss_core.pipeline.stages.lists import list_options
from dss_core.pipeline.store import complete_receipt

_PACKAGES = ("dss-core", "numpy", "numba", "scipy", "zarr", "trimesh", "snakemake", "hydra-core")


def publish(context: Context) -> None:
    job = context.job
    failures = [
        failure
        for stage in ("scenes", "synthetic")
        for failure in context.notes(stage, "failures", Failure).values()
    ]
    if failures and (
        job.config.on_error == "fail" or ("scenes" in job.inputs and not context.scenes())
    ):
        advice = "Mend them, or add on_error=skip to finish without them; all else is done."
        if job.config.on_error == "skip":
            advice = "No scene is left."
        raise Refusal(f"{len(failures)} could not be read:\n\n{_table(failures)}\n\n{advice}")

    manifest = _describe(context, failures)
    files = {
        runs.CONFIG: OmegaConf.to_yaml(manifest.config).encode(),
        runs.MANIFEST: msgspec.json.format(msgspec.json.encode(manifest)) + b"\n",
    }
    run_folder.write(context.store, job.key, files, job.inputs)
    if failures:
        log.warning("finished without these:\n\n%s\n", _table(failures))
    log.info("the results are in %s", context.store.latest)


def _table(failures: list[Failure]) -> str:
    rows = [("scene or mesh", "file", "cause"), *sorted(map(msgspec.structs.astuple, failures))]
    name_width, file_width = (max(len(row[i]) for row in rows) for i in range(2))
    return "\n".join(
        f"{name:{name_width}}  {file:{file_width}}  {cause}" for name, file, cause in rows
    )


def _describe(context: Context, failures: list[Failure]) -> runs.Manifest:
    job, nothing = context.job, Inventory([])
    scenes, meshes = (job.inventories.get(over, nothing) for over in ("scenes", "meshes"))
    infos, angles = context.scenes(), context.notes("anchors", "angles", float)
    rendered = context.notes("synthetic", "results", bytes)
    entries = [
        runs.SceneEntry(
            item.name,
            item.id,
            item.split,
            infos[item.name].labelled,
            infos[item.name].turn,
            angles.get(item.name),
            key_of(item.checksums, item.details),
        )
        for item in scenes.items
        if item.name in infos
    ]
    counts = Counter(entry.split for entry in entries)
    devices = set()
    for stage, keys in job.inputs.items():
        for key in keys:
            if (receipt := complete_receipt(context.store.entry(stage, key))) is None:
                raise changed(context.store.entry(stage, key))
            devices.add(receipt.device)
    config = msgspec.to_builtins(job.config)
    del config["output"]  # so that the folder can be moved
    return runs.Manifest(
        format_version=runs.FORMAT_VERSION,
        id=job.key,
        device="cuda" if "cuda" in devices else "cpu",
        versions={"python": platform.python_version()}
        | {p: metadata.version(p) for p in _PACKAGES},
        config=config,
        anchors=context.anchor_options(),
        stages=list(job.inputs),
        classes=["background", *job.config.dataset.classes],
        splits={
            split: runs.Split(count, split in TRAINING_SPLITS, list_options(job.config, split))
            for split, count in sorted(counts.items())
        },
        absent=scenes.absent,
        unlisted=scenes.unlisted + meshes.unlisted,
        unlabelled=[entry.name for entry in entries if not entry.labelled],
        failed=[msgspec.to_builtins(failure) for failure in failures],
        scenes=entries,
        meshes=[
            runs.MeshEntry(item.name, item.split, item.details["label"], key_of(item.checksums))
            for item in meshes.items
            if item.name in rendered
        ],
    )
