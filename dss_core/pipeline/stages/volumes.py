"""Stored TSDF volumes of scenes, objects and proposals."""

import math
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from dss_core import boxes, tsdf
from dss_core.arrays import Array, to_numpy
from dss_core.formats import volumes
from dss_core.pipeline.config import Tsdf
from dss_core.pipeline.context import Context, log
from dss_core.pipeline.locks import locked
from dss_core.pipeline.records import SceneInfo
from dss_core.pipeline.refusal import Refusal
from dss_core.pipeline.store import private_array
from dss_core.tsdf import probe

_BATCH_VALUES = 2**25  # bounds memory, however many boxes a scene has


def write_volumes(
    path: Path,
    count: int,
    grid: Sequence[int],
    encoding: str | int,
    options: Tsdf,
    batches: Iterator[Array],
) -> None:
    number = tsdf.options.encoding_number(encoding)
    attributes = {"encoding": number, "method": options.method, "scale": options.scale}
    volumes.write(path, (count, tsdf.channels(encoding), *grid), options.dtype, batches, attributes)


@contextmanager
def _device(context: Context) -> Iterator[str | None]:
    """A GPU that no other job on this output folder is using, if there is one; None for the CPU."""
    if context.job.device == "cpu":
        yield None
        return
    problems = probe.problems()
    usable = [number for number, problem in enumerate(problems) if problem is None]
    if not usable:
        message = f"no GPU of {platform.node()} can be used: {problems[0]}"
        if context.config.device == "cuda":
            raise Refusal(f"device=cuda, but {message}")
        log.warning("encoding on the CPU, since %s", message)
        yield None
        return
    with ExitStack() as stack:
        for number in usable:
            with suppress(BlockingIOError):
                lock = context.store.lock(f"{platform.node()}.gpu{number}")
                stack.enter_context(locked(lock, wait=False))
                break
        else:
            number = usable[context.job.shard % len(usable)]
        yield f"cuda:{number}"


def _encode(
    context: Context,
    kind: str,
    boxes_of: Callable[[SceneInfo], Array],
    grid: Sequence[int],
    encoding: str | int,
) -> None:
    options = context.config.tsdf
    step = max(_BATCH_VALUES // (tsdf.channels(encoding) * math.prod(grid)), 1)

    def batches(info: SceneInfo, covered: Array) -> Iterator[Array]:
        scene = context.load(info)
        scenes = tsdf.prepare(scene, options.method, device, encoding=encoding, threads=1)
        for start in range(0, len(covered), step):
            some = covered[start : start + step]
            settings = (grid, encoding, options.scale, options.dtype)
            yield to_numpy(tsdf.encode_batch(scenes, some, [0] * len(some), *settings, threads=1))

    def encode_one(info: SceneInfo) -> None:
        covered, path = boxes_of(info), context.folder / "volumes" / kind / f"{info.name}.zarr"
        write_volumes(path, len(covered), grid, encoding, options, batches(info, covered))

    with _device(context) as device:
        context.each_scene(encode_one)


def _encode_padded(context: Context, kind: str, boxes_of: Callable[[SceneInfo], Array]) -> None:
    options = context.config.tsdf

    def padded(info: SceneInfo) -> Array:
        return boxes.pad(boxes_of(info), options.grid, options.padding)

    _encode(context, kind, padded, options.grid, options.encoding)


def encode_scenes(context: Context) -> None:
    options = context.config.tsdf.scene
    box = boxes.upright(options.centre, options.half)
    _encode(context, "scenes", lambda _: box, options.grid, options.encoding)


def encode_objects(context: Context) -> None:
    _encode_padded(context, "objects", lambda info: context.objects(info)["box"])


def encode_proposals(context: Context) -> None:
    entry = context.input("boxes")
    _encode_padded(
        context, "proposals", lambda info: np.load(private_array(entry, info.name))["box"]
    )
