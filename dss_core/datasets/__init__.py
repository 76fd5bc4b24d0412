"""Data sets, and what a new one is made of: see docs/extending.md."""

from dss_core.datasets.base import Dataset, Inventory, Item
from dss_core.datasets.sample import Sample

__all__ = ["Dataset", "Inventory", "Item", "Sample"]
