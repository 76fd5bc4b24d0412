"""Data sets and stages from their YAML: a `_target_` that names a class, and its options."""

import importlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from dss_core.errors import DataError, Refusal, reading
from dss_core.options import STAGE_GROUPS
from dss_core.stages.base import Stage

Built = TypeVar("Built")


def _as_path(kind: type, value: Any) -> Path:
    if kind is not Path:
        raise TypeError(f"an option cannot be a {kind.__name__}")
    if not isinstance(value, str) or not value:
        raise TypeError("Expected a path")
    return Path(value).expanduser().resolve()


def convert(values: dict[str, Any], kind: type[Built], group: str = "") -> Built:
    """The options as a `kind`. A refusal names the option that does not fit, below `group`."""
    try:
        return msgspec.convert(values, kind, dec_hook=_as_path)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$.")
        option = re.sub(r"\[.*", "", place.rstrip("`"))
        value: Any = values
        for name in option.split(".") if option else ():
            value = value[name]
        named = ".".join(filter(None, (group, option))) or "config"
        if not isinstance(value, dict):
            named += f"={value}"
        if cause.startswith("Invalid enum"):
            allowed = {str(v) for name, of in schema(kind) if name == option for v in _values(of)}
            cause += f"; choose from {', '.join(sorted(allowed))}"
        raise Refusal(f"{named}: {cause}") from None


def _values(info: Any) -> Sequence[Any]:
    return getattr(info, "values", ())


def schema(kind: type) -> list[tuple[str, Any]]:
    """Every option's dotted name, with msgspec's description of its value or items."""

    def below(info: Any, prefix: str) -> list[tuple[str, Any]]:
        found = [(prefix, getattr(info, "item_type", info))]
        for member in getattr(info, "types", ()):
            found += below(member, prefix)
        for field in getattr(info, "fields", ()):
            found += below(field.type, f"{prefix}.{field.name}".lstrip("."))
        return found

    return below(msgspec.inspect.type_info(kind), "")


def build(values: Any, base: type[Built], group: str) -> Built:
    """An object of the class that `values["_target_"]` names, with the other values as fields."""
    if not isinstance(values, dict) or "_target_" not in values:
        raise Refusal(f"{group} needs a _target_ that names its class, as in my_module.MyClass")
    options = dict(values)
    target = str(options.pop("_target_"))
    module, _, name = target.rpartition(".")
    try:
        kind = getattr(importlib.import_module(module or target), name)
    except (AttributeError, ImportError, SyntaxError) as error:
        raise Refusal(f"{group}._target_={target} cannot be imported: {error}") from None
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise Refusal(f"{group}._target_={target} is not a subclass of {base.__name__}")
    return convert(options, kind, group)


def read_yaml(path: Path) -> Any:
    with reading(path):
        try:
            return yaml.safe_load(path.read_bytes())
        except yaml.YAMLError as error:
            raise ValueError(" ".join(str(error).split())) from error


def stage_file(name: str, config_folders: Sequence[Path]) -> Path | None:
    paths = (folder / group / f"{name}.yaml" for folder in config_folders for group in STAGE_GROUPS)
    return next(filter(Path.exists, paths), None)


def stage_options(path: Path) -> Any:
    values = read_yaml(path)
    if not isinstance(values, dict) or path.stem not in values:
        raise DataError(path, f"its options must stand below the key {path.stem}")
    return values[path.stem]


def load_stage(name: str, config_folders: Sequence[Path]) -> Stage:
    """A stage with the options of its own file."""
    if path := stage_file(name, config_folders):
        return build(stage_options(path), Stage, f"{path.parent.name}.{name}")
    known = sorted(file.stem for folder in config_folders for file in folder.glob("stage/*.yaml"))
    raise Refusal(f"there is no stage {name}; choose from {', '.join(known)}")
