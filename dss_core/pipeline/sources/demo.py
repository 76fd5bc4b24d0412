"""The demo rooms, which a stage writes into the store."""

from pathlib import Path

from dss_core.pipeline.config import Demo
from dss_core.pipeline.records import Inventory, Item
from dss_core.pipeline.sources.sunrgbd import RawLayout


class DemoSource(RawLayout[Demo]):
    def find(self) -> Inventory:
        splits = {
            number: "test" if number % 4 == 3 else "train" for number in range(self.options.size)
        }
        numbers = sorted(splits, key=splits.__getitem__)  # as in SUN RGB-D, test ids come first
        return Inventory(
            [
                Item(
                    f"SUNRGBD/demo/room_{number:05d}", splits[number], id, details={"room": number}
                )
                for id, number in enumerate(numbers, 1)
            ]
        )

    def folder(self, item: Item) -> Path:
        return self.context.input("demo_rooms") / "raw" / item.name

    def protected(self) -> list[Path]:
        return []


SOURCE = DemoSource
