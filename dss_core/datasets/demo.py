"""The demo data: generated rooms, which a stage writes into the store as raw SUN RGB-D."""

from pathlib import Path

from dss_core.datasets.base import Item
from dss_core.datasets.sunrgbd.dataset import RawLayout
from dss_core.meshes.options import Pixels
from dss_core.options import PositiveCount, Seed


class Demo(RawLayout):
    size: PositiveCount
    seed: Seed
    image_size: tuple[Pixels, Pixels]

    find_only = ("size",)

    def find(self) -> list[Item]:
        rooms = [
            Item(
                name=f"SUNRGBD/demo/room_{number:05d}",
                split="test" if number % 4 == 3 else "train",
                details={"room": number},
            )
            for number in range(self.size)
        ]
        return sorted(rooms, key=lambda room: room.training)  # as in SUN RGB-D, test ids are first

    def needs(self) -> tuple[str, ...]:
        return ("demo_rooms",)

    def pixels(self, item: Item) -> int:
        return self.image_size[0] * self.image_size[1]

    def scene_folder(self, item: Item) -> Path:
        return self.inputs["demo_rooms"].folder / "raw" / item.name
