"""An endless shuffled stream of boxes, in which boxes of one scene come in short runs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dss_core import seeds
from dss_core.arrays import Array


class _Pass(NamedTuple):
    identity: tuple[int, int]  # the seed, and the pass's number
    runs: Array  # in their shuffled order
    ends: Array  # the place in the pass where each of them ends
    shuffled: dict[int, Array]  # the members of each scene that has come up so far


class Pool:
    """Every pass gives each member once. A pass shuffles each scene's members, cuts them into
    runs, and shuffles all runs. That takes up to 10 bytes for each member.

    Args:
        counts: the members per scene.
        members: a scene's members, as rows within it.
        run: the length of a run.
        name: tells its shuffles from other pools'.
    """

    def __init__(
        self,
        counts: Array,
        members: Callable[[int], Array],
        run: int,
        name: str,
    ) -> None:
        self.size = int(counts.sum())
        self._counts = counts
        self._members = members
        self._run = run
        self._name = name
        self._first_runs = np.r_[0, np.cumsum(-(-counts // run))]
        self._last_pass: _Pass | None = None

    def take(self, seed: int, start: int, count: int) -> tuple[Array, Array]:
        """(scene, row within it) of `count` members, from place `start` in the stream."""
        parts = [np.zeros((2, 0), np.int64)]
        while count:
            number, place = divmod(start, self.size)
            taken = min(count, self.size - place)
            parts.append(self._within_pass(seed, number, place, taken))
            start += taken
            count -= taken
        scenes, rows = np.hstack(parts)
        return scenes, rows

    def _pass(self, seed: int, number: int) -> _Pass:
        known = self._last_pass
        if known is None or known.identity != (seed, number):
            dtype = np.int32 if self.size < 2**31 else np.int64
            runs = np.arange(self._first_runs[-1], dtype=dtype)
            seeds.generator(seed, self._name, number).shuffle(runs)
            lengths = np.full(len(runs), self._run, dtype)
            short = self._counts % self._run > 0
            lengths[self._first_runs[1:][short] - 1] = self._counts[short] % self._run
            ends = np.cumsum(lengths[runs], dtype=dtype)
            known = self._last_pass = _Pass((seed, number), runs, ends, {})
        return known

    def _shuffled(self, current: _Pass, scene: int) -> Array:
        if scene not in current.shuffled:
            seed, number = current.identity
            rng = seeds.generator(seed, self._name, number, scene)
            members = rng.permutation(self._members(scene))
            current.shuffled[scene] = members.astype(np.min_scalar_type(members.max()))
        return current.shuffled[scene]

    def _locate(self, runs: Array) -> tuple[Array, Array]:
        """Each run's scene, and where it starts among that scene's shuffled members."""
        scenes = np.searchsorted(self._first_runs, runs, "right") - 1
        return scenes, (runs - self._first_runs[scenes]) * self._run

    def _within_pass(self, seed: int, number: int, place: int, count: int) -> Array:
        current = self._pass(seed, number)
        places = np.array([place, place + count - 1], current.ends.dtype)
        first, last = np.searchsorted(current.ends, places, "right")
        scenes, offsets = self._locate(current.runs[first : last + 1])
        runs = [
            self._shuffled(current, scene)[offset : offset + self._run]
            for scene, offset in zip(scenes.tolist(), offsets.tolist(), strict=True)
        ]
        members = np.array([scenes.repeat([len(run) for run in runs]), np.concatenate(runs)])
        skipped = place - (int(current.ends[first - 1]) if first else 0)
        return members[:, skipped : skipped + count]


def training_pools(
    starts: Array,
    labels: Array,
    labelled: Array,
    classes: int,
    negatives: int,
    positives: int,
    per_class: int,
    run: int,
) -> list[tuple[Pool, int]]:
    """The pools of a split's boxes, each with how many it gives to a batch.

    Scene i has labels[starts[i]:starts[i + 1]], which count only if it is `labelled`.
    """
    rows = np.flatnonzero(labels)
    counts = np.zeros((classes, len(labelled)), np.int64)
    # Boxes on ignored objects go to row 0, and so are left out of the negatives below.
    np.add.at(counts, (labels[rows].clip(0), np.searchsorted(starts, rows, "right") - 1), 1)
    counts[0] = np.diff(starts) - counts.sum(axis=0)
    counts *= labelled

    def pool(first: int, last: int) -> Pool:
        def members(scene: int) -> Array:
            own = labels[starts[scene] : starts[scene + 1]]
            return np.flatnonzero((own >= first) & (own <= last))

        return Pool(counts[first : last + 1].sum(axis=0), members, run, f"{first}-{last}")

    negative = pool(0, 0)
    positive = pool(1, classes - 1)
    if not positive.size:
        return [(negative, negatives + positives), (positive, 0)]
    if not negative.size:
        positives += negatives
        negatives = 0
    reserved = [pool(c, c) for c in range(1, classes) if per_class and counts[c].any()]
    shared = positives - per_class * len(reserved)
    if shared < 0:
        raise ValueError(f"{len(reserved)} classes × per_class is over the {positives} positives")
    return [(negative, negatives), *((each, per_class) for each in reserved), (positive, shared)]
