"""What inspecting any kind of file gives."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple


class Description(NamedTuple):
    lines: list[str]  # the first says what kind of thing it is
    draw: Callable[[], Any] | None = None  # returns a matplotlib figure, or anything drawn on one


def counted(names: Iterable[Any]) -> str:
    """The commonest names with their counts, as in "chair ×3, bed ×1"."""
    commonest = Counter(names).most_common(25)
    return ", ".join(f"{name} ×{count:,}" for name, count in commonest) or "none"
