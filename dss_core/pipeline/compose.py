"""From Hydra overrides to a checked, frozen Config."""

import difflib
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import hydra
import msgspec
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from dss_core.pipeline.config import Config, is_path_option
from dss_core.pipeline.refusal import Refusal
from dss_core.targets.options import AnchorOptions

BUNDLE = Path(__file__).parent / "bundle"  # the Snakefile, conf/ and workflow/


def compose(overrides: list[str]) -> Config:
    """`overrides` must have been through `overrides.quote_paths`."""
    with hydra.initialize_config_dir(str(BUNDLE / "conf"), version_base="1.3"):
        try:
            return freeze(hydra.compose("config", overrides))
        except MissingConfigException as error:
            choices = ", ".join(name for name in error.options or () if name[0] != "_")
            raise Refusal(f"no config {error.missing_cfg_file}; choose from {choices}") from None
        except (HydraException, OmegaConfBaseException) as error:
            raise Refusal(_explain(error)) from None


def freeze(composed: DictConfig) -> Config:
    """Check the composed options, and make their paths absolute."""
    try:
        values = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise Refusal(f"{error.full_key} must be given") from None
    try:
        values = _with_absolute_paths(values)
        _fill_scene_volume_with_anchors(values)
        return msgspec.convert(values, Config)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$.")
        option = re.sub(r"\[.*", "", place.rstrip("`"))
        value = OmegaConf.select(OmegaConf.create(values), option)
        named = option if isinstance(value, DictConfig) else f"{option}={value}"
        choices = _choices(option) if cause.startswith("Invalid enum") else ""
        raise Refusal(f"{named or 'config'}: {cause}{choices}") from None


def _fill_scene_volume_with_anchors(values: Any) -> None:
    """Give the anchors' origin and shape, where they are null."""
    with suppress(
        ArithmeticError, KeyError, TypeError, ValueError
    ):  # the schema then names the bad value
        anchors, volume = values["anchors"], values["tsdf"]["scene"]
        unset = {key for key in ("origin", "shape") if anchors[key] is None}
        anchors |= {key: getattr(AnchorOptions(), key) for key in unset}
        origin = [round(c - h, 9) for c, h in zip(volume["centre"], volume["half"], strict=True)]
        shape = [int(2 * half / anchors["step"] + 1e-6) + 1 for half in volume["half"]]
        anchors |= {key: {"origin": origin, "shape": shape}[key] for key in unset}


def _with_absolute_paths(values: Any, key: str = "") -> Any:
    if isinstance(values, dict):
        return {
            name: _with_absolute_paths(value, f"{key}.{name}") for name, value in values.items()
        }
    if is_path_option(key) and isinstance(values, str) and values:
        return str(Path(values).expanduser().resolve())
    return values


def _schema(kind: Any = None, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every option's dotted name, with the type of its value or items."""
    kind = kind or msgspec.inspect.type_info(Config)
    yield prefix, getattr(kind, "item_type", kind)
    for member in getattr(kind, "types", ()):
        yield from _schema(member, prefix)
    for field in getattr(kind, "fields", ()):
        yield from _schema(field.type, f"{prefix}.{field.name}".lstrip("."))


def _choices(option: str) -> str:
    values = {v for name, kind in _schema() if name == option for v in getattr(kind, "values", ())}
    return f"; choose from {', '.join(sorted(map(str, values)))}" if values else ""


def _explain(error: Exception) -> str:
    unknown = re.match(r"Could not override '(.*?)'\.", str(error))
    if unknown is None:
        return " ".join(str(error).split())
    option, names = unknown[1], {name for name, _ in _schema()} | {"experiment"}
    if option in names:
        group = option.partition(".")[0]
        return f"{option} is not an option of the chosen {group}; set {group}=... too"
    close = difflib.get_close_matches(option, sorted(names), n=1)
    return f"unknown option {option}" + (f"; did you mean {close[0]}?" if close else "")
