"""HHA images."""

from dss_core import gravity, hha
from dss_core.formats import images
from dss_core.pipeline.context import Context, check_unchanged
from dss_core.pipeline.records import SceneInfo
from dss_core.pipeline.sources import source_of


def encode(context: Context) -> None:
    source = source_of(context.config, context)
    items = {item.name: item for item in context.items}

    def encode_one(info: SceneInfo) -> None:
        scene, item = context.load(info), items[info.name]
        filled = source.read_filled_depth(item, scene.depth.shape)
        check_unchanged(item)
        depth = scene.depth if filled is None else filled
        image = hha.encode(depth, scene.K, scene.depth > 0, gravity.of(scene.R))
        images.write(context.folder / "hha" / f"{info.name}.png", image)

    context.each_scene(encode_one)
