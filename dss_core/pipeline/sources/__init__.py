"""The raw data that a config names: finding it when planning, and reading it in jobs."""

import importlib
from typing import TYPE_CHECKING

from dss_core.pipeline.config import Config
from dss_core.pipeline.sources.base import Source

if TYPE_CHECKING:
    from dss_core.pipeline.context import Context


def source_of(config: Config, context: "Context | None" = None) -> Source:
    """The data set's source. Each kind has a module, so that a job imports only its own."""
    kind = type(config.dataset).__struct_config__.tag
    return importlib.import_module(f"{__name__}.{kind}").SOURCE(config.dataset, context)
