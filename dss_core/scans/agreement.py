"""Whether neighbouring frames put their surfaces in the same place, under some poses."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dss_core.arrays import Array
from dss_core.scans.glances import Glance

_ANCHORS = 16  # frames, each of which is compared with some later ones
_LEAST_OVERLAP = 0.025  # of the points, for the frames to say anything about each other
_MOST_CONFLICT = 0.55
_SOUND_CONFLICT = 0.3
_WELL_CONFIRMED = 0.3
_LEAP = 1.0  # metres from both neighbours
_CLEARLY_MORE = 0.06  # of the points


class Agreement(NamedTuple):
    """Each is a share of all points, which a neighbouring frame…"""

    confirmed: float  # sees where they are
    refuted: float  # sees through

    @classmethod
    def of(cls, counts: Array) -> "Agreement":
        """From the numbers of points that are confirmed, that are refuted, and that there are."""
        confirmed, refuted, total = counts.tolist()
        return cls(confirmed / max(total, 1), refuted / max(total, 1))

    @property
    def conflict(self) -> float:
        """The share of the points that are judged which are refuted; 1 if next to none are."""
        judged = self.confirmed + self.refuted
        return self.refuted / judged if judged >= _LEAST_OVERLAP else 1.0

    @property
    def score(self) -> float:
        return self.confirmed - self.refuted

    @property
    def is_bad(self) -> bool:
        """Frames that do not overlap are no evidence against their poses."""
        return self.confirmed + self.refuted >= _LEAST_OVERLAP and self.conflict > _MOST_CONFLICT

    def beats(self, other: "Agreement", is_suspect: bool) -> bool:
        """Whether it is better by more than noise, drift or a symmetric room could explain. Less
        will do if the other `is_suspect` anyway."""
        is_sound = self.conflict < min(0.4 * other.conflict, _SOUND_CONFLICT)
        margin = _LEAST_OVERLAP if is_suspect or other.is_bad else _CLEARLY_MORE
        return is_sound and self.score > max(other.score, 0) + margin


class Neighbours:
    """Pairs of a recording's frames that are near each other in its order."""

    def __init__(self, glances: list[Glance]) -> None:
        count = len(glances)
        anchors = np.unique(np.linspace(0, max(count - 2, 0), _ANCHORS).astype(int)).tolist()
        # At 30 frames a second, a camera has moved too little by the next frame to tell anything.
        gaps = [gap for gap in (1, 2, 6, 18) if gap < count]
        pairs = {(min(i, count - 1 - gap), gap) for i in anchors for gap in gaps}
        self.pairs = [pair for i, gap in sorted(pairs) for pair in ((i, i + gap), (i + gap, i))]
        self._glances = glances
        self._depths = {i: glances[i].metres for i, _ in self.pairs}
        self._points = {i: _some_points(glances[i]) for i in self._depths}

    def agreement(self, poses: Array, depth_scale: float = 1) -> Agreement:
        """Under camera-to-world poses [N, 4, 4], with all depth multiplied by `depth_scale`."""
        counts = np.zeros(3)
        inverses = {i: np.linalg.inv(poses[i]) for i in self._depths}
        for source, target in self.pairs:
            relative = inverses[target] @ poses[source]
            relative[:3, 3] /= depth_scale
            counts += _compare(
                self._points[source], relative, self._depths[target], self._glances[target].K
            )
        return Agreement.of(counts)


def _some_points(glance: Glance) -> Array:
    """[3, N], in the camera's frame."""
    points = glance.points()[:, ::2, ::2].reshape(3, -1)
    return points.compress(points[2] > 0, axis=1)


def _compare(points: Array, relative: Array, metres: Array, K: Array) -> Array:
    """How many points [3, N] another frame confirms and refutes, and N, given the [4, 4] to it."""
    from dss_core.scans.agreement_kernels import compare  # Numba is slow to import

    return compare(points, K @ relative[:3], metres)


def misplaced(glances: list[Glance], poses: Array) -> list[int]:
    """The frames that do not fit between two neighbours which agree well with each other."""

    @lru_cache(maxsize=4)
    def unpacked(frame: int) -> tuple[Array, Array]:
        return _some_points(glances[frame]), glances[frame].metres

    def between(first: int, second: int) -> Agreement:
        counts = np.zeros(3)
        for source, target in ((first, second), (second, first)):
            relative = np.linalg.inv(poses[target]) @ poses[source]
            points, _ = unpacked(source)
            _, metres = unpacked(target)
            counts += _compare(points, relative, metres, glances[target].K)
        return Agreement.of(counts)

    if len(glances) < 3:
        return []
    with_next = [between(i, i + 1) for i in range(len(glances) - 1)]
    found = []
    for i in range(len(glances)):
        own = with_next[max(i - 1, 0) : i + 1]
        if any(each.conflict < _SOUND_CONFLICT for each in own):
            continue
        middle = min(max(i, 1), len(glances) - 2)
        first, second = (other for other in range(middle - 1, middle + 2) if other != i)
        across = between(first, second)
        step = np.linalg.norm(poses[i, :3, 3] - poses[[first, second], :3, 3], axis=1).min()
        # A frame that merely looks elsewhere is neither seen through nor far away.
        is_contradicted = any(each.is_bad for each in own) or step > _LEAP
        if (
            is_contradicted
            and across.confirmed > _WELL_CONFIRMED
            and across.conflict < _SOUND_CONFLICT
        ):
            found.append(i)
    return found
