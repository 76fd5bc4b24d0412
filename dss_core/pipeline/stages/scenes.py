"""Raw scenes to indexed `.bin` files."""

from dss_core.datasets import sunrgbd_v2
from dss_core.errors import reading
from dss_core.pipeline.context import Context, check_unchanged
from dss_core.pipeline.records import Item, SceneInfo
from dss_core.pipeline.sources import source_of
from dss_core.scene import check_surface, trimmed_index


def read_v2_labels(context: Context) -> None:
    labels, faults = sunrgbd_v2.read_3d(context.inventory.files["v2"])
    context.note("labels", labels)
    context.note("faults", faults)
    check_unchanged(context.inventory)


def read_v2_regions(context: Context) -> None:
    """A stage of its own, so that the 2D file's arrival remakes only the exports."""
    path = context.inventory.files.get("v2_2d")
    lists, faults = sunrgbd_v2.read_2d(path) if path else ({}, {})
    context.note("lists", lists)
    context.note("faults", faults)
    check_unchanged(context.inventory)


def convert(context: Context) -> None:
    source = source_of(context.config, context)

    def convert_one(item: Item) -> SceneInfo:
        sample = source.read(item)
        scene = sample.scene.as_stored()
        # Every way in which raw data can be bad must show here, so that later stages agree.
        source.read_filled_depth(item, scene.depth.shape)
        main_file = next(iter(item.files.values()), source.folder(item))
        with reading(main_file):
            check_surface(scene)
            scene.index = trimmed_index(scene) if context.config.dataset.trim_index else scene.index
        scene.save(context.folder / "scenes" / f"{item.name}.bin")
        return SceneInfo(
            item.name,
            scene.R.tolist(),
            scene.K.tolist(),
            scene.height,
            scene.width,
            sample.labelled,
            sample.turn,
            sample.names,
            sample.boxes.tolist(),
            sample.headings.tolist(),
            sample.left_out,
        )

    context.each_raw(convert_one, source.folder)
