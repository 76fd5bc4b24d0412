"""A stage from outside the package: each scene from above, as a map of heights."""

import json
from pathlib import Path

import numpy as np

from dss_core.stages import Stage, StageScene


class Plans(Stage):
    """plans/<name>.npy, and the share of each plan that was seen in plans/seen.json."""

    cell: float  # metres

    def params(self, config) -> tuple:
        """A plan covers what the scene volume does, so a change to that makes the plans again."""
        return config.tsdf.scene.centre, config.tsdf.scene.half

    def run(self, scene: StageScene, params: tuple, folder: Path) -> float:
        centre, half = np.array(params)
        points = scene.load().points - (centre - half)
        shape = np.ceil(2 * half[:2] / self.cell).astype(int)
        cells = np.floor(points[:, :2] / self.cell).astype(int)
        inside = ((cells >= 0) & (cells < shape)).all(axis=1)
        plan = np.full(shape, np.nan, np.float32)  # metres above the volume's bottom
        np.fmax.at(plan, tuple(cells[inside].T), points[inside, 2])

        path = folder / f"plans/{scene.name}.npy"
        path.parent.mkdir(parents=True)
        np.save(path, plan)
        return float(np.isfinite(plan).mean())

    def gather(self, scenes: list[StageScene], params: tuple, folder: Path) -> None:
        seen = {scene.name: scene.result() for scene in scenes}
        (folder / "plans").mkdir()
        (folder / "plans/seen.json").write_text(json.dumps(seen, indent=2))
