"""HHA images."""

from pathlib import Path
from typing import TYPE_CHECKING

from dss_core.datasets.base import Reader
from dss_core.formats import images
from dss_core.stages.base import RawStage
from dss_core.stages.work import StageScene

if TYPE_CHECKING:
    from dss_core.config import Config


class Hha(RawStage):
    """One HHA image per scene, at hha/<name>.png, from hole-filled depth where there is any."""

    def params(self, config: "Config") -> Reader:
        return config.dataset.reader()

    def size(self, config: "Config", pixels: float) -> float:
        return 1.2 * pixels

    def run(self, scene: StageScene, params: Reader, folder: Path) -> None:
        from dss_core import gravity, hha

        loaded = scene.load(color=False, index=False)
        filled = scene.work.dataset(params).read_filled_depth(scene.item, loaded.depth.shape)
        depth = loaded.depth if filled is None else filled
        image = hha.encode(depth, loaded.K, loaded.depth > 0, gravity.of(loaded.R))
        images.write(folder / f"hha/{scene.name}.png", image)
