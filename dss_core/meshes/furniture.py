"""Procedural furniture in metres, with z up and its front at -y."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product

import numpy as np

from dss_core.arrays import Array
from dss_core.meshes.mesh import Mesh

Span = tuple[float, float]

_WOODS = np.array([(150, 105, 65), (105, 70, 45), (200, 165, 115), (80, 60, 50)])
_FABRICS = np.array([(70, 100, 160), (165, 65, 60), (85, 130, 95), (190, 160, 80), (120, 110, 140)])
_WHITE = np.array([238, 238, 232])
_METAL = np.array([110, 114, 120])


@cache
def _unit_box() -> tuple[Array, Array]:
    import trimesh

    box = trimesh.creation.box(bounds=[[0, 0, 0], [1, 1, 1]])
    return np.array(box.vertices), np.array(box.faces)


class _Workshop:
    """Collects the parts of one piece."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.uniform = rng.uniform
        self.wood = rng.choice(_WOODS)
        self.fabric = rng.choice(_FABRICS)
        self._parts: list[tuple[Array, Array, Array]] = []

    def block(self, x: Span, y: Span, z: Span, color: Array) -> None:
        low, high = np.sort([x, y, z], axis=1).T
        vertices, faces = _unit_box()
        self._parts.append((low + vertices * (high - low), faces, color))

    def turned(
        self, profile: Sequence[Span], color: Array, y: float = 0, stretch: float = 1
    ) -> None:
        """A solid of revolution through (radius, z) points, `stretch` times as deep as wide."""
        import trimesh

        solid = trimesh.creation.revolve(np.array(profile), sections=20)
        self._parts.append((solid.vertices * [1, stretch, 1] + [0, y, 0], solid.faces, color))

    def legs(self, x: float, y: float, top: float, thickness: float) -> None:
        for i, j in product((-1, 1), repeat=2):
            across = (i * x, i * (x - thickness))
            self.block(across, (j * y, j * (y - thickness)), (0, top), self.wood)

    def drawers(self, x: Span, y: float, z: Span, count: int) -> None:
        self.block(x, (-y, y), z, self.wood)
        step = (z[1] - z[0]) / count
        middle = sum(x) / 2
        for low in z[0] + step * np.arange(count):
            front = (low + 0.02, low + step - 0.02)
            self.block((x[0] + 0.03, x[1] - 0.03), (-y - 0.02, -y), front, self.wood * 1.15)
            grip = (low + step / 2 - 0.012, low + step / 2 + 0.012)
            self.block((middle - 0.06, middle + 0.06), (-y - 0.045, -y), grip, _METAL)

    def mesh(self) -> Mesh:
        vertices, faces, colors = zip(*self._parts, strict=True)
        offsets = np.cumsum([0, *map(len, vertices)])
        return Mesh(
            np.vstack(vertices),
            np.vstack([part + offset for part, offset in zip(faces, offsets, strict=False)]),
            np.repeat(np.clip(colors, 0, 255).astype(np.uint8), list(map(len, faces)), axis=0),
        )


def _bathtub(w: _Workshop) -> None:
    x, y, height, rim = w.uniform((0.72, 0.34, 0.48, 0.05), (0.9, 0.42, 0.6, 0.09))
    w.block((-x, x), (-y, y), (0, 0.12), _WHITE)
    for side in (-1, 1):
        w.block((-x, x), (side * y, side * (y - rim)), (0, height), _WHITE)
        w.block((side * x, side * (x - 1.5 * rim)), (-y, y), (0, height), _WHITE)
    w.block((x - 0.2, x - 0.04), (-0.02, 0.02), (height, height + 0.05), _METAL)


def _bed(w: _Workshop) -> None:
    x, y, top, head = w.uniform((0.5, 0.95, 0.45, 0.85), (0.9, 1.08, 0.62, 1.2))
    w.legs(x, y, 0.15, 0.08)
    w.block((-x, x), (-y, y), (0.15, 0.3), w.wood)
    w.block((-x, x), (y - 0.06, y), (0.15, head), w.wood)
    w.block((0.03 - x, x - 0.03), (0.03 - y, y - 0.06), (0.3, top), _WHITE)
    w.block((-x - 0.01, x + 0.01), (-y - 0.01, y - 0.65), (0.28, top + 0.03), w.fabric)
    pillows = [-x / 2, x / 2] if x > 0.65 else [0]
    for middle in pillows:
        w.block((middle - 0.28, middle + 0.28), (y - 0.5, y - 0.1), (top, top + 0.12), _WHITE)


def _bookshelf(w: _Workshop) -> None:
    x, y, height = w.uniform((0.35, 0.14, 1.15), (0.55, 0.19, 1.9))
    w.block((-x, x), (y - 0.02, y), (0, height), w.wood)
    for side in (-1, 1):
        w.block((side * x, side * (x - 0.03)), (-y, y), (0, height), w.wood)
    levels = np.linspace(0.04, height - 0.03, round(height / 0.36) + 1)
    for level in levels:
        w.block((-x, x), (-y, y), (level, level + 0.03), w.wood)
    for level, left in product(levels[:-1] + 0.03, np.arange(0.04 - x, x - 0.1, 0.06)):
        if w.uniform() < 0.65:
            book = (level, level + w.uniform(0.17, 0.26))
            spine = w.uniform(0.03, 0.1) - y
            w.block((left, left + 0.055), (spine, y), book, w.rng.choice(_FABRICS))


def _chair(w: _Workshop) -> None:
    x, y, seat, height = w.uniform((0.21, 0.21, 0.42, 0.8), (0.28, 0.27, 0.48, 1.0))
    w.legs(x, y, seat, 0.04)
    w.block((-x, x), (-y, y), (seat, seat + 0.05), w.fabric)
    for side in (-1, 1):
        w.block((side * x, side * (x - 0.04)), (y - 0.04, y), (seat, height), w.wood)
    w.block((-x, x), (y - 0.05, y - 0.01), (w.uniform(seat + 0.05, height - 0.2), height), w.wood)


def _desk(w: _Workshop) -> None:
    x, y, height = w.uniform((0.55, 0.28, 0.72), (0.8, 0.38, 0.8))
    side = w.rng.choice((-1, 1))
    w.block((-x, x), (-y - 0.04, y), (height - 0.04, height), w.wood)
    w.drawers((x - 0.42, x) if side > 0 else (-x, 0.42 - x), y, (0, height - 0.04), 3)
    w.block((-side * x, -side * (x - 0.04)), (-y, y), (0, height), w.wood)
    w.block((-x, x), (y - 0.03, y), (0.35, height), w.wood)


def _dresser(w: _Workshop) -> None:
    x, y, height = w.uniform((0.42, 0.21, 0.85), (0.7, 0.27, 1.25))
    w.legs(x, y, 0.08, 0.06)
    w.drawers((-x, x), y, (0.08, height), round(height / 0.25))


def _garbage_bin(w: _Workshop) -> None:
    radius, height, taper = w.uniform((0.15, 0.38, 0.7), (0.22, 0.65, 0.95))
    base = taper * radius
    inside = [(radius - 0.015, height), (base - 0.015, 0.03), (0, 0.03)]
    w.turned([(0, 0), (base, 0), (radius, height), *inside], _METAL)


def _lamp(w: _Workshop) -> None:
    radius, height, shade = w.uniform((0.17, 0.65, 0.22), (0.25, 1.5, 0.32))
    foot = [(0, 0), (0.14, 0), (0.14, 0.03), (0.02, 0.06)]
    w.turned([*foot, (0.02, height - shade), (0, height - shade)], _METAL)
    cone = [(0, height - shade), (radius, height - shade), (0.6 * radius, height), (0, height)]
    w.turned(cone, np.array([250, 232, 180]))


def _night_stand(w: _Workshop) -> None:
    x, y, height, legs = w.uniform((0.21, 0.18, 0.52, 0.08), (0.29, 0.23, 0.68, 0.25))
    w.legs(x, y, legs, 0.04)
    w.drawers((-x, x), y, (legs, height), 2)


def _sofa(w: _Workshop) -> None:
    x, y, height, arm = w.uniform((0.75, 0.4, 0.75, 0.14), (1.1, 0.48, 0.95, 0.24))
    w.legs(x, y, 0.08, 0.07)
    w.block((-x, x), (-y, y), (0.08, 0.3), w.fabric)
    w.block((-x, x), (y - 0.2, y), (0.3, height), w.fabric)
    for side in (-1, 1):
        w.block((side * x, side * (x - arm)), (-y, y), (0.3, 0.62), w.fabric)
    lefts, step = np.linspace(arm - x, x - arm, 2 + (x > 0.95), endpoint=False, retstep=True)
    for left in lefts:
        w.block((left + 0.01, left + step - 0.01), (-y, y - 0.2), (0.3, 0.45), w.fabric * 1.15)


def _table(w: _Workshop) -> None:
    x, y, height = w.uniform((0.45, 0.36, 0.68), (0.85, 0.5, 0.78))
    w.legs(x - 0.05, y - 0.05, height - 0.04, 0.06)
    w.block((0.06 - x, x - 0.06), (0.06 - y, y - 0.06), (height - 0.11, height - 0.04), w.wood)
    w.block((-x, x), (-y, y), (height - 0.04, height), w.wood)


def _toilet(w: _Workshop) -> None:
    radius, seat, height = w.uniform((0.18, 0.39, 0.72), (0.21, 0.44, 0.85))
    outside = [(0, 0), (0.13, 0), (0.11, 0.16), (radius, seat - 0.08), (radius, seat)]
    w.turned([*outside, (radius - 0.05, seat), (0.06, 0.22), (0, 0.2)], _WHITE, -0.1, 1.3)
    w.block((-0.11, 0.11), (0, 0.3), (0, seat), _WHITE)
    w.block((-0.22, 0.22), (0.15, 0.34), (seat, height), _WHITE)


_MAKERS: dict[str, Callable[[_Workshop], None]] = {
    "bathtub": _bathtub,
    "bed": _bed,
    "bookshelf": _bookshelf,
    "chair": _chair,
    "desk": _desk,
    "dresser": _dresser,
    "garbage_bin": _garbage_bin,
    "lamp": _lamp,
    "night_stand": _night_stand,
    "sofa": _sofa,
    "table": _table,
    "toilet": _toilet,
}
FURNITURE = tuple(_MAKERS)


def make_shell(half: Array, rng: np.random.Generator) -> Mesh:
    """An empty room of `half` sizes [3]: floorboards, skirting, three walls and a ceiling."""
    w = _Workshop(rng)
    x, y, z = half
    paint = rng.uniform(195, 235, 3)
    boards = rng.uniform(0.8, 1.1) * np.array([175, 145, 110])
    lefts, step = np.linspace(-x, x, round(x / 0.07), endpoint=False, retstep=True)
    for left in lefts:
        w.block((left, left + step), (-y, y), (-z, 1e-3 - z), boards * rng.uniform(0.93, 1.07))
    w.block((-x, x), (-y, y), (z - 1e-3, z), _WHITE)
    for thickness, top, color in ((1e-3, z, paint), (0.012, 0.1 - z, _WHITE)):
        w.block((-x, x), (y - thickness, y), (-z, top), color)
        for side in (-1, 1):
            w.block((side * x, side * (x - thickness)), (-y, y), (-z, top), color)
    return w.mesh()


def make_furniture(category: str, rng: np.random.Generator) -> Mesh:
    """A piece of one of the `FURNITURE` classes, with random proportions and colours."""
    if category not in _MAKERS:
        raise ValueError(f"no furniture is called {category!r}; choose from {', '.join(FURNITURE)}")
    workshop = _Workshop(rng)
    _MAKERS[category](workshop)
    return workshop.mesh()
