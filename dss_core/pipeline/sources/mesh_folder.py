"""The meshes of synthetic views."""

from dss_core.meshes import catalogue
from dss_core.pipeline.config import Config
from dss_core.pipeline.records import Inventory, Item
from dss_core.pipeline.refusal import Refusal


def find_meshes(config: Config) -> Inventory:
    """The meshes of listed classes by name, without checksums; `details` holds their classes."""
    options, dataset = config.meshes, config.dataset
    counts = {"train": options.procedural.train, "test": options.procedural.test}
    found = catalogue.in_folder(options.root) if options.root else catalogue.procedural(counts)
    labels = dataset.labels_of([mesh.category for mesh in found]).tolist()
    items, unlisted = [], []
    for mesh, label in zip(found, labels, strict=True):
        if not label:
            unlisted.append(mesh.name)
        elif (name := dataset.classes[label - 1]) not in options.heights:
            raise Refusal(
                f"meshes.heights has no {name}; add +meshes.heights.{name}=[mean,deviation]"
            )
        else:
            files = {"mesh": mesh.path} if mesh.path else {}
            details = {"label": label, "category": mesh.category}
            items.append(Item(mesh.name, mesh.split, files=files, details=details))
    if options.root and not items:
        raise Refusal(f"meshes.root={options.root}: no folder in it is named after a class")
    return Inventory(items, unlisted=unlisted if options.root else [])
