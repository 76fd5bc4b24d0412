"""A data set from outside the package: RealSense recordings, as `.bag` files."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pyrealsense2 as rs

from dss_core import DataError, Scene, gravity
from dss_core.datasets import Dataset, Item, Sample


def play(path: Path) -> tuple[rs.pipeline, rs.playback]:
    path.open("rb").close()  # so that a file that cannot be opened is not taken for a damaged one
    config = rs.config()
    config.enable_device_from_file(str(path), repeat_playback=False)
    pipeline = rs.pipeline()
    try:
        playback = pipeline.start(config).get_device().as_playback()
    except RuntimeError as error:
        raise DataError(path, "not a whole RealSense recording") from error
    playback.set_real_time(False)
    return pipeline, playback


class Bags(Dataset):
    root: Path
    moments: tuple[float, ...]  # seconds into each recording; each gives a scene

    find_only = ("moments",)

    def find(self) -> list[Item]:
        return [
            Item(f"{path.stem}/{time:g}s", files={"bag": path}, details={"seconds": time})
            for path in sorted(self.root.glob("*.bag"))
            for time in self.moments
        ]

    def read(self, item: Item) -> Sample:
        path = Path(item.files["bag"])
        pipeline, playback = play(path)
        moment = timedelta(seconds=item.details["seconds"])
        try:
            if moment > playback.get_duration():
                raise DataError(path, f"it ends before {item.details['seconds']:g} s")
            if moment:
                playback.seek(moment)
            frames = rs.align(rs.stream.depth).process(pipeline.wait_for_frames())
            depth = frames.get_depth_frame()
            metres = np.asarray(depth.get_data()) * depth.get_units()
            rgb = np.array(frames.get_color_frame().get_data())
            lens = depth.profile.as_video_stream_profile().intrinsics
        finally:
            pipeline.stop()
        K = np.array([[lens.fx, 0, lens.ppx + 1], [0, lens.fy, lens.ppy + 1], [0, 0, 1]])
        R = gravity.rotation(gravity.estimate(metres, K))
        return Sample(Scene(metres, K, R, rgb))  # with boxes and names too, it is labelled
