"""Figures without pyplot, which needs no display and keeps no state."""

import warnings
from collections.abc import Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def panels(
    columns: int = 1, rows: int = 1, size: tuple[float, float] = (4, 3)
) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row; `size` is each panel's, in inches."""
    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        _, (ax,) = panels(size=(6, 4.5))
    return ax


def title(ax: Axes, text: str) -> None:
    ax.set_title(text, fontsize=9, parse_math=False)


def colors(names: Sequence[str]) -> list[Any]:
    """An RGBA colour for each name; equal names get the same one."""
    order = sorted(set(names))
    return [colormaps["tab10"](order.index(name) % 10) for name in names]


def save(figure: Figure, file: Any, **options: Any) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # names may be in any script
        figure.savefig(file, **options)
