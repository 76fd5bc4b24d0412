"""What the workflow asks of every kind of data set."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from dss_core.arrays import Array
from dss_core.datasets.sample import Sample
from dss_core.pipeline.records import Inventory, Item

if TYPE_CHECKING:
    from dss_core.pipeline.context import Context

Options = TypeVar("Options")


class Source(ABC, Generic[Options]):
    """All that a scene's content depends on must be in its item's `files` and `details`."""

    def __init__(self, options: Options, context: "Context | None") -> None:
        self.options, self._context = options, context

    @property
    def context(self) -> "Context":
        assert self._context is not None, "only jobs read scenes"
        return self._context

    @abstractmethod
    def find(self) -> Inventory:
        """The scenes by id, without checksums."""

    @abstractmethod
    def read(self, item: Item) -> Sample: ...

    def read_filled_depth(self, item: Item, shape: tuple[int, ...]) -> Array | None:
        return None

    def folder(self, item: Item) -> Path:
        """Where the table of failures names the scene's files from."""
        return Path(self.options.root)  # type: ignore[attr-defined]

    def color_file(self, item: Item) -> Path | None:
        """The image that is the scene's colour as it stands, if there is one."""
        return None

    def protected(self) -> list[Path]:
        """The folders that must never be written to."""
        return [Path(self.options.root)]  # type: ignore[attr-defined]
