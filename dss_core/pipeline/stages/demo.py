"""The demo data, as raw files."""

from dss_core.datasets import sunrgbd_writer
from dss_core.pipeline.config import Demo
from dss_core.pipeline.context import Context
from dss_core.pipeline.records import Item


def write_rooms(context: Context) -> None:
    from dss_core.datasets.demo import make_room

    options = context.config.dataset
    assert isinstance(options, Demo)

    def write(item: Item) -> None:
        sample, filled = make_room(item.details["room"], options.seed, *options.image_size)
        sunrgbd_writer.write_scene(context.folder / "raw" / item.name, sample, filled)

    context.each(write, context.items)


def write_splits(context: Context) -> None:
    train, test = ([i.name for i in context.items if i.split == s] for s in ("train", "test"))
    sunrgbd_writer.write_splits(context.folder / "raw", train, test)
