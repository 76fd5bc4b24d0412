"""Raw scenes to indexed `.bin` files."""

from pathlib import Path

from dss_core.errors import reading
from dss_core.pipeline import sources
from dss_core.pipeline.context import Context
from dss_core.pipeline.records import Item, SceneInfo


def raw_folder(context: Context, item: Item) -> Path:
    return sources.scene_folder(item, next(iter(context.inputs("demo_rooms")), None))


def convert(context: Context) -> None:
    def convert_one(item: Item) -> SceneInfo:
        folder = raw_folder(context, item)
        sample = sources.read_scene(item, folder)
        scene = sample.scene
        # Every way in which raw data can be bad must show here, so that later stages agree.
        sources.read_filled_depth(item, folder, scene.depth.shape)
        with reading(item.files.get("intrinsics", folder)):
            scene.index  # noqa: B018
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
        )

    context.each_raw(convert_one, lambda item: raw_folder(context, item))
