"""Finds the frames in a folder, by the words in their files' paths."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from dss_core import folders, seeds
from dss_core.datasets.sample import split_of_path
from dss_core.errors import DataError, StrPath, reading

_ROLES = {
    "color": ({"color", "colour", "rgb", "image", "images"}, (".png", ".jpg", ".jpeg")),
    "depth": ({"depth", "depths"}, (".png", ".npy")),
    "pose": ({"pose", "poses"}, (".txt",)),
}
_ROLE_OF = {word: role for role, (words, _) in _ROLES.items() for word in words}


@dataclass(frozen=True)
class Frame:
    name: str  # its depth file's path from the root, less the suffix
    key: tuple[str, ...]  # the words of that path that the frame's other files share
    sequence: str  # its folder, less those named after a role
    files: dict[str, str]  # paths from the root, by role


def _words(path: str) -> list[str]:
    return re.findall(r"[^/._\s-]+", path.casefold())


def _key(path: str) -> tuple[str, ...]:
    return tuple(word for word in _words(path) if word not in _ROLE_OF)


def find_frames(root: StrPath, files: list[str]) -> list[Frame]:
    """A file's role is the last of depth, color or pose (or rgb, image) among its path's words;
    files whose other words agree are one frame. If none says depth, all PNG and NPY files are."""
    by_role: dict[str | None, list[str]] = defaultdict(list)
    for file in files:
        roles = [_ROLE_OF[word] for word in _words(file) if word in _ROLE_OF]
        if roles[-2:] == ["depth", "color"] and "image" in _words(file):
            roles.pop()  # "depth_image"
        role = roles[-1] if roles else None
        if file.lower().endswith(_ROLES[role or "depth"][1]):
            by_role[role].append(file)
    by_role["depth"] = by_role["depth"] or by_role[None]
    groups: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for role in _ROLES:
        for file in by_role[role]:
            if (other := groups[_key(file.rpartition(".")[0])].setdefault(role, file)) != file:
                raise DataError(Path(root, file), f"it and {other} are both one frame's {role}")
    frames = []
    for key, group in groups.items():
        if "depth" in group:
            parts = (part for part in PurePosixPath(group["depth"]).parent.parts if _key(part))
            frames.append(Frame(group["depth"].rpartition(".")[0], key, "/".join(parts), group))
    if not frames:
        raise DataError(root, "no depth images here (16-bit *.png, or *.npy)")
    return sorted(frames, key=lambda frame: frame.name)


def find_intrinsics(root: StrPath, files: list[str], frames: list[Frame]) -> dict[str, str]:
    """By sequence, the one file named like intrinsics in the nearest folder at or above it."""
    candidates = defaultdict(list)
    for file in files:
        path = PurePosixPath(file.casefold())
        if path.suffix in (".txt", ".json") and re.search("intrinsic|^camera", path.stem):
            candidates[PurePosixPath(file).parent].append(file)
    found = {}
    for sequence, name in {frame.sequence: frame.name for frame in frames}.items():
        nearest = next((candidates[p] for p in PurePosixPath(name).parents if p in candidates), [])
        if len(nearest) != 1:
            raise DataError(
                Path(root, sequence),
                f"{' and '.join(nearest) + ' could each hold' if nearest else 'no file holds'} the "
                "intrinsics; give dataset.intrinsics=[fx,fy,cx,cy] or dataset.intrinsics_file=...",
            )
        found[sequence] = nearest[0]
    return found


class FrameFinder:
    """Finds frames and sequences by what people call them in tables and split files."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self._by_ending: dict[tuple[str, ...], list[Frame]] = defaultdict(list)
        self._by_sequence: dict[tuple[str, ...], list[Frame]] = defaultdict(list)
        for frame in frames:
            self._by_sequence[self._plain(_key(frame.sequence))].append(frame)
            for start in range(max(len(frame.key), 1)):
                self._by_ending[self._plain(frame.key[start:])].append(frame)

    @staticmethod
    def _plain(words: Iterable[str]) -> tuple[str, ...]:
        """Spreadsheets drop leading zeros."""
        return tuple(word.lstrip("0") or "0" if word.isdecimal() else word for word in words)

    def __call__(self, text: str) -> tuple[list[Frame], bool]:
        """The frames meant, and whether `text` named their sequence."""
        bare = re.sub(r"\.(png|npy|jpe?g)$", "", text.replace("\\", "/"), flags=re.IGNORECASE)
        words = self._plain(_key(bare))
        frames = self._by_ending.get(words, [])
        sequence = self._by_sequence.get(words, [])
        frames = [frame for frame in frames if self._plain(frame.key) == words] or frames
        if len(frames) + bool(sequence) == 1 or (sequence and frames == sequence):
            return frames or sequence, not frames
        if not frames:
            raise ValueError(f"there is no frame or sequence {text!r}")
        others = [frame.name for frame in frames[:2]] + [frame.sequence for frame in sequence[:1]]
        raise ValueError(f"{text!r} could be {' or '.join(others)}; give more of its path")


def splits_from_files(folder: Path, finder: FrameFinder) -> dict[str, str]:
    """By frame name, from whichever of train.txt, val.txt and test.txt are in `folder`."""
    split_of: dict[str, str] = {}
    for split in ("train", "val", "test"):
        if folders.exists(path := folder / f"{split}.txt"):
            with reading(path):
                for line in filter(None, map(str.strip, path.read_text("utf-8-sig").splitlines())):
                    for frame in finder(line)[0]:
                        if split_of.setdefault(frame.name, split) != split:
                            raise ValueError(f"{frame.name} is in {split_of[frame.name]}.txt too")
    return split_of


def splits_from_paths(frames: list[Frame], test_share: float) -> dict[str, str]:
    """By frame name: as folders such as test/ say or, without any, by whole recordings."""
    named = {frame.name: split for frame in frames if (split := split_of_path(frame.name))}
    if named:
        return named
    # depth/ and depth_filled/ show the same moments, so folders with a role word do not count.
    recordings = {
        frame.name: "/".join(
            p for p in frame.sequence.split("/") if not _ROLE_OF.keys() & _words(p)
        )
        for frame in frames
    }
    draws = {name: seeds.uniforms(1, "split", name)[0] for name in set(recordings.values())}
    if len(draws) == 1 or not test_share:
        return dict.fromkeys(recordings, "all")
    # Each has its own draw, so that adding one moves no other, unless a split would be empty.
    ordered = sorted(draws.values())
    last = min(max(test_share, ordered[0]), ordered[-2])
    return {
        name: "test" if draws[recording] <= last else "train"
        for name, recording in recordings.items()
    }
