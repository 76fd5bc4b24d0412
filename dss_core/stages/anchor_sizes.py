"""Anchor sizes that are fitted to the training objects."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from dss_core import boxes
from dss_core.datasets.sample import Classes
from dss_core.errors import Refusal
from dss_core.stages import listing
from dss_core.stages.base import Stage
from dss_core.stages.work import StageScene, Work
from dss_core.targets import anchor_fit
from dss_core.targets.options import AnchorOptions

if TYPE_CHECKING:
    from dss_core.config import Config


class Params(NamedTuple):
    clusters: int
    classes: Classes
    seed: int


class AnchorSizes(Stage):
    """Its result is the half sizes [A, 3] in metres."""

    def params(self, config: "Config") -> Params:
        return Params(config.anchors.clusters, config.dataset.class_list, config.seed)

    def gather(self, scenes: list[StageScene], params: Params, folder: Path) -> Any:
        objects = listing.training_objects(scenes, params.classes)
        if not len(objects):
            raise Refusal("anchors=fit needs objects of listed classes in a training split")
        return anchor_fit.fit(objects["box"][:, boxes.HALF], params.clusters, params.seed)


def with_fitted_sizes(options: AnchorOptions, work: Work) -> AnchorOptions:
    """The anchors as they are used: with the fitted sizes, if the job has those as an input."""
    if "anchor_sizes" not in work.inputs:
        return options
    sizes = work.inputs["anchor_sizes"].result(kind=tuple[tuple[float, float, float], ...])
    return replace(options, half_sizes=sizes)
