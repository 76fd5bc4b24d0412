"""A folder of any depth camera's frames."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from dss_core import folders
from dss_core.datasets import box_table, frames, frames_listing
from dss_core.datasets.frames_listing import Frame, FrameFinder
from dss_core.datasets.sample import Sample
from dss_core.errors import DataError, reading
from dss_core.formats import images
from dss_core.pipeline.config import Frames
from dss_core.pipeline.records import Inventory, Item
from dss_core.pipeline.refusal import Refusal
from dss_core.pipeline.sources.base import Source


class FramesSource(Source[Frames]):
    def find(self) -> Inventory:
        options, root = self.options, Path(self.options.root)
        files = folders.files_below(root)
        found = frames_listing.find_frames(root, files)
        if options.color is None and any("color" in frame.files for frame in found):
            raise Refusal(
                f"{root} has colour images: say dataset.color=aligned if their pixels are depth's, "
                "register to project them through their own camera, or none to do without"
            )
        unit = frames.UNITS[u] if isinstance(u := options.depth_unit, str) else u
        frames.check_unit([root / f.files["depth"] for f in found[:: -(-len(found) // 9)]], unit)
        finder = FrameFinder(found)
        splits = frames_listing.splits_from_files(Path(options.splits_folder or root), finder)
        if options.splits_folder and not splits:
            raise DataError(
                options.splits_folder, "no train.txt, val.txt or test.txt names a frame"
            )
        splits = splits or frames_listing.splits_from_paths(found, options.test_share)

        shared = {"intrinsics": options.intrinsics_file}
        details: dict[str, Any] = {"unit": unit, "K": options.intrinsics, "up": options.up}
        details["color"] = options.color or "none"
        if options.color == "register":
            shared["color_intrinsics"] = options.color_intrinsics_file
            shared["color_extrinsics"] = options.color_extrinsics_file
            details["color_K"] = options.color_intrinsics
        for path in filter(None, shared.values()):
            folders.require_file(path)
        given = options.intrinsics or options.intrinsics_file
        nearest = {} if given else frames_listing.find_intrinsics(root, files, found)
        roles = {"depth": True, "color": details["color"] != "none", "pose": options.up is not None}
        objects = self._objects(found, finder)
        items: list[Item] = []
        for frame in found:
            paths = {
                r: str(root / frame.files[r])
                for r, used in roles.items()
                if used and r in frame.files
            }
            paths |= {role: path for role, path in shared.items() if path}
            if nearest:
                paths["intrinsics"] = str(root / nearest[frame.sequence])
            if frame.name in splits:
                own = details | objects.get(frame.name, {})
                items.append(Item(frame.name, splits[frame.name], len(items) + 1, paths, own))
        return Inventory(
            items, unlisted=[frame.name for frame in found if frame.name not in splits]
        )

    def _objects(self, found: list[Frame], finder: FrameFinder) -> dict[str, dict[str, Any]]:
        """By frame name, what its details gain from the box table."""
        path, in_pose_frame = self.options.boxes_file, self.options.boxes_frame == "pose"
        objects: dict[str, Any] = defaultdict(
            lambda: {"objects": [], "fixed": [], "in_pose_frame": in_pose_frame}
        )
        for row in box_table.read(path) if path else ():
            try:
                meant, fixed = finder(row.frame) if row.frame else (found, len(found) > 1)
                if not in_pose_frame and max(map(abs, row.numbers[:3]), default=0) > 30:
                    raise ValueError("its centre is over 30 m from the camera; give it in metres")
                if fixed and not in_pose_frame:
                    raise ValueError("a box in camera coordinates needs one frame")
                if not row.frame and len({frame.sequence for frame in found}) > 1:
                    raise ValueError("with several sequences, the frame column must name one")
            except ValueError as error:
                raise DataError(str(path), f"{row.place}: {error}") from None
            # JSON has no NaN, and the key must tell an unknown yaw from any other.
            numbers = [None if np.isnan(number) else number for number in row.numbers]
            for frame in meant:
                objects[frame.name]["fixed" if fixed else "objects"] += [
                    (row.name, numbers)
                ] * bool(row.name)
        return objects

    def read(self, item: Item) -> Sample:
        files, details = item.files, item.details
        for role, wanted in (("color", details["color"] != "none"), ("pose", details["up"])):
            if wanted and role not in files:
                raise DataError(files["depth"], f"no {role} file has the same name")
        metres = frames.read_values(files["depth"]) * np.float32(details["unit"])
        pose = frames.read_transform(files["pose"]) if details["up"] else None
        with reading(files["depth"]):
            K = frames.read_intrinsics(details["K"] or files["intrinsics"], metres.shape)
        rgb = images.read_rgb(files["color"]) if "color" in files else None
        if rgb is not None:
            with reading(files["color"]):
                if details["color"] == "register":
                    source = details["color_K"] or files["color_intrinsics"]
                    color_K = frames.read_intrinsics(source, rgb.shape[:2])
                    to_color = frames.read_transform(files["color_extrinsics"])
                    rgb = frames.register(metres, K, rgb, color_K, to_color)
                elif rgb.shape[:2] != metres.shape:
                    raise ValueError(
                        "its size is not depth's, so it is not aligned; use color=register"
                    )
        with reading(files["depth"]):
            sample = frames.level(metres, K, rgb, pose, details["up"] or "+z")
        if "objects" not in details:
            return sample
        frame = (pose, details["up"]) if details["in_pose_frame"] else (None, "+z")
        return frames.with_objects(sample, details["objects"], details["fixed"], *frame)

    def color_file(self, item: Item) -> Path | None:
        return Path(item.files["color"]) if item.details["color"] == "aligned" else None


SOURCE = FramesSource
