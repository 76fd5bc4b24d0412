"""The last job: describe the run, link its entries into a run folder, and point `latest` at it."""

import platform
from collections import Counter
from importlib import metadata
from pathlib import Path

import msgspec
from omegaconf import OmegaConf

from dss_core import runs, summary
from dss_core.datasets import sunrgbd_v2
from dss_core.datasets.sample import TRAINING_SPLITS
from dss_core.pipeline import run_folder
from dss_core.pipeline.config import PointExport, SunRgbd
from dss_core.pipeline.context import Context, changed, log
from dss_core.pipeline.hashing import key_of
from dss_core.pipeline.records import AnchorFacts, BoxFacts, ExportFacts, Failure, Inventory, Job
from dss_core.pipeline.refusal import Refusal
from dss_core.pipeline.stages.lists import list_options
from dss_core.pipeline.store import Receipt, complete_receipt

_PACKAGES = ("dss-core", "numpy", "numba", "scipy", "zarr", "trimesh", "snakemake", "hydra-core")


def publish(context: Context) -> None:
    job = context.job
    failures = _failures(context)
    if failures and (
        job.config.on_error == "fail" or ("scenes" in job.inputs and not context.scenes())
    ):
        advice = "Mend them, or add on_error=skip to finish without them; all else is done."
        if job.config.on_error == "skip":
            advice = "No scene is left."
        raise Refusal(f"{len(failures)} could not be read:\n\n{_table(failures)}\n\n{advice}")

    receipts: dict[str, list[Receipt]] = {stage: [] for stage in job.inputs}
    for stage in job.inputs:
        for entry in context.inputs(stage):
            if (receipt := complete_receipt(entry)) is None:
                raise changed(entry)
            receipts[stage].append(receipt)
    on_gpu = any(receipt.device == "cuda" for found in receipts.values() for receipt in found)
    manifest = _describe(context, failures, "cuda" if on_gpu else "cpu")
    files = {
        runs.CONFIG: OmegaConf.to_yaml(manifest.config).encode(),
        runs.MANIFEST: _json(manifest),
        summary.FILE: _json(_summarise(context, manifest)),
    }

    def report(folder: Path) -> bytes:
        from dss_core.viz.report import run_report

        seconds = {stage: sum(r.seconds for r in found) for stage, found in receipts.items()}
        return run_report(runs.Run(folder), seconds)

    run_folder.write(
        context.store, job.key, files, job.inputs, report if job.config.report else None
    )
    _warn_about_labels(manifest)
    if failures:
        log.warning("finished without these:\n\n%s\n", _table(failures))
    log.info("the results are in %s", context.store.latest)


def _failures(context: Context) -> list[Failure]:
    meshes = "synthetic" if "synthetic" in context.job.inputs else "marvin_meshes"
    found = (
        failure
        for stage in ("scenes", "boxes", "votenet", "mmdet3d", meshes)
        for failure in context.notes(stage, "failures", Failure).values()
    )
    return list(dict.fromkeys(found))  # both exports may meet the same one


def _warn_about_labels(manifest: runs.Manifest) -> None:
    if count := sum(map(len, manifest.left_out_objects.values())):
        log.warning("%d unusable objects were left out; see the manifest's left_out_objects", count)
    for name, export in manifest.exports.items():
        wanted = manifest.config["export"][name]["labels"]
        if manifest.export_labels.get(name) == "v2" and export.labels != wanted:
            log.warning(
                "the %s export holds the complete labels: the published ones need %s",
                name,
                sunrgbd_v2.FILE_2D,
            )


def _json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def _summarise(context: Context, manifest: runs.Manifest) -> summary.Summary:
    infos, anchors = context.scenes(), context.notes("anchors", "facts", AnchorFacts)
    proposals, objects = context.notes("boxes", "facts", BoxFacts), []
    for entry in manifest.scenes:
        anchored, proposed = anchors.get(entry.name), proposals.get(entry.name)
        for i, row in enumerate(context.objects(infos[entry.name])):
            objects.append(
                summary.ObjectFacts(
                    *(entry.name, entry.split, manifest.classes[row["label"]]),
                    size=(2 * row["box"][12:].astype(float)).round(3).tolist(),
                    points=anchored.points[i] if anchored else None,
                    anchor_iou=anchored.best_ious[i] if anchored else None,
                    proposal_iou=proposed.best_ious[i] if proposed else None,
                )
            )
    names = Counter(name for entry in manifest.scenes for name in infos[entry.name].names)
    for name, label in zip([*names], context.config.dataset.labels_of([*names]), strict=True):
        if label:
            del names[name]
    counts = (
        [facts.count for facts in anchors.values()],
        [facts.count for facts in proposals.values()],
    )
    return summary.summarise(objects, manifest.splits, dict(names.most_common(30)), *counts)


def _table(failures: list[Failure]) -> str:
    rows = [("scene or mesh", "file", "cause"), *sorted(map(msgspec.structs.astuple, failures))]
    name_width, file_width = (max(len(row[i]) for row in rows) for i in range(2))
    return "\n".join(
        f"{name:{name_width}}  {file:{file_width}}  {cause}" for name, file, cause in rows
    )


def _describe(context: Context, failures: list[Failure], device: str) -> runs.Manifest:
    job, nothing = context.job, Inventory([])
    scenes, meshes = (job.inventories.get(over, nothing) for over in ("scenes", "meshes"))
    infos, anchors = context.scenes(), context.notes("anchors", "facts", AnchorFacts)
    rendered = context.notes("synthetic", "results", bytes)
    entries = [
        runs.SceneEntry(
            item.name,
            item.id,
            item.split,
            infos[item.name].labelled,
            infos[item.name].turn,
            anchors[item.name].room_angle if anchors else None,
            key_of(item.checksums, item.details),
        )
        for item in scenes.items
        if item.name in infos
    ]
    entries.sort(key=lambda entry: entry.split in TRAINING_SPLITS and not entry.labelled)
    counts = Counter(entry.split for entry in entries)
    config = msgspec.to_builtins(job.config)
    del config["output"]  # so that the folder can be moved
    point_exports = {"votenet": job.config.export.votenet, "mmdet3d": job.config.export.mmdet3d}
    return runs.Manifest(
        format_version=runs.FORMAT_VERSION,
        id=job.key,
        device=device,
        versions={"python": platform.python_version()}
        | {p: metadata.version(p) for p in _PACKAGES},
        config=config,
        anchors=context.anchor_options(),
        export_labels=_export_labels(job),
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
        left_out_objects={
            name: list(info.left_out) for name, info in sorted(infos.items()) if info.left_out
        },
        exports={
            name: _describe_export(context, name, options, entries)
            for name, options in point_exports.items()
            if options
        },
    )


def _describe_export(
    context: Context, name: str, options: PointExport, entries: list[runs.SceneEntry]
) -> runs.ExportEntry:
    facts = context.notes(name, "facts", ExportFacts)
    is_v2 = _export_labels(context.job).get(name) == "v2"
    is_paired = is_v2 and "v2_2d" in context.job.inventories["scenes"].files
    differing = [scene.unpublished for scene in facts.values() if scene.unpublished]
    return runs.ExportEntry(
        classes=list(options.classes_for(context.config.dataset)),
        labels=options.labels if is_paired else "complete",
        objects=sum(len(scene.labels) for scene in facts.values()),
        differing_objects=sum(differing) if is_paired else None,
        differing_scenes=len(differing) if is_paired else None,
        skipped=[entry.name for entry in entries if entry.name not in facts],
        left_out_objects={
            scene: list(found.left_out) for scene, found in sorted(facts.items()) if found.left_out
        },
    )


def _export_labels(job: Job) -> dict[str, str]:
    """Which of SUN RGB-D's two sets of labels each export holds."""
    if not isinstance(dataset := job.config.dataset, SunRgbd):
        return {}
    own = {name: dataset.labels for name in ("votenet", "mmdet3d", "coco") if name in job.inputs}
    return {
        name: "v2" if name == "mmdet3d" and "v2_labels" in job.inputs else own[name] for name in own
    }
