"""How much disk a run will take."""

import shutil
from contextlib import suppress
from pathlib import Path

from dss_core.formats import numeric
from dss_core.pipeline.config import Demo
from dss_core.pipeline.records import Item, Job
from dss_core.pipeline.refusal import Refusal
from dss_core.pipeline.survey import Survey

_USUAL_PIXELS = 530 * 730
_OVERHEAD = 16_000  # bytes per scene and stage, for folders, links and partly filled blocks


def size_text(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def _pixels(item: Item) -> int:
    from dss_core.formats.images import claimed_size

    with suppress(KeyError, OSError, ValueError):  # a damaged scene is reported by its job
        if "size" in item.details:
            height, width = item.details["size"]
        elif (path := item.files["depth"]).lower().endswith(".npy"):
            height, width = numeric.read_npy(path).shape[:2]
        else:
            height, width = claimed_size(Path(path).read_bytes())
        return height * width
    return _USUAL_PIXELS


def expected_bytes(survey: Survey, pending: list[Job]) -> float:
    dataset, stages = survey.config.dataset, {stage.name: stage for stage in survey.stages}
    jobs = [(stages[job.stage], job) for job in pending if job.stage in stages]
    pixels: float = 0
    if isinstance(dataset, Demo):
        pixels = dataset.image_size[0] * dataset.image_size[1]
    elif any(stage.pixel_bytes for stage, _ in jobs):
        scenes = survey.inventories["scenes"].items
        some = scenes[:: -(-len(scenes) // 50)]
        pixels = sum(map(_pixels, some)) / len(some)
    return sum(
        len(job.inventories[stage.over].items)
        * (stage.item_bytes + stage.pixel_bytes * pixels + _OVERHEAD * stage.sharded)
        for stage, job in jobs
    )


def check_room(survey: Survey, pending: list[Job]) -> str:
    """What the run expects to write, in words; refuses if that is more than is free."""
    needed, free = expected_bytes(survey, pending), shutil.disk_usage(survey.config.output).free
    words = f"about {size_text(needed)} to write, and {size_text(free)} free"
    if needed > free and survey.config.check_disk:
        raise Refusal(
            f"output={survey.config.output}: {words}. Free some, store less (experiment=lean, "
            "stages=[...]), or try anyway with check_disk=false"
        )
    return words
