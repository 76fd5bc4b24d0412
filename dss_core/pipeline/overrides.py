"""Hydra overrides as people type them, paths above all."""

import re
from collections.abc import Iterable

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from dss_core.pipeline.config import is_path_option
from dss_core.pipeline.refusal import Refusal

_KEY = r"[+~]{0,2}[A-Za-z_][\w./@-]*"
_END = rf"(?=\s+(?:{_KEY}=|~[A-Za-z_])|\s*$)"
# Snakemake strips the quote that ends its last value.
_OVERRIDE = re.compile(rf"""{_KEY}=(?:(['"]).*?(?:\1{_END}|$)|.*?{_END})|\S+""", re.DOTALL)


def split(text: str) -> list[str]:
    """The overrides in one string. A value runs to the next `key=`, so it may hold spaces."""
    found = []
    for match in _OVERRIDE.finditer(text):
        override, quote = match[0], match[1]
        found.append(override + quote if quote and not override.endswith(quote) else override)
    return found


def _parses(override: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([override])
    except HydraException:
        return False
    return True


def quote_paths(overrides: Iterable[str], sweep: bool) -> list[str]:
    """Quote the values of path options, which Hydra's grammar would reject or take for numbers.

    In a sweep, an unquoted comma still separates values.
    """
    result = []
    for override in overrides:
        key, _, value = override.partition("=")
        is_path = is_path_option(key) and value != "null"
        if is_path and not value.startswith(("'", '"')):
            paths = value.split(",") if sweep and "${" not in value else [value]
            quoted = (QuotedString(path, Quote.single).with_quotes() for path in paths)
            override = f"{key}={','.join(quoted)}"
        if not _parses(override):
            raise Refusal(f"cannot read the override {override!r}; write key=value, or key='text'")
        result.append(override)
    return result
