"""What a run is asked to make, checked against its raw data. Nothing is written."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from dss_core import folders
from dss_core.config import Config
from dss_core.datasets.base import Inventory
from dss_core.datasets.listed import check_name
from dss_core.engine import plugins
from dss_core.engine.store import Store
from dss_core.errors import DataError, Refusal
from dss_core.stages.base import Stage


@dataclass
class Request:
    config: Config
    config_folders: list[Path]  # where stages' files are looked for
    inventories: dict[str, Inventory] = field(default_factory=dict)  # by what stages are `over`
    _stages: dict[str, Stage] = field(default_factory=dict)
    _checked: set[str] = field(default_factory=set)

    @property
    def wanted(self) -> list[str]:
        """The stages that are asked for, without those that they need."""
        return list(dict.fromkeys([*self.config.stages, *self.config.export, *self.config.stage]))

    def stage(self, name: str) -> Stage:
        if name not in self._stages:
            chosen = self.config.export | self.config.stage
            self._stages[name] = chosen.get(name) or plugins.load_stage(name, self.config_folders)
        return self._stages[name]

    def stage_behind(self, step: str) -> str:
        """The outside stage whose rule that is: its own, or `<stage>_index`, which gathers it."""
        is_own = step in self.wanted or plugins.stage_file(step, self.config_folders)
        return step if is_own else step.removesuffix("_index")

    def inventory(self, name: str) -> Inventory:
        """What the stage of that name works through."""
        stage = self.stage(name)
        if stage.over not in self.inventories:
            self.inventories[stage.over] = self._find(stage)
        if name not in self._checked:
            stage.check(self.config, self.inventories[stage.over].items)
            self._checked.add(name)
        return self.inventories[stage.over]

    def check(self) -> "Request":
        """Refuse whatever can be told without a plan."""
        for name in self.wanted:
            self.inventory(name)
        for option, path in self.config.files_for_loaders().items():
            if not folders.exists(path):
                raise Refusal(f"{option}: {path}: no such file or folder")
        output = Path(self.config.output)
        for folder in self.config.protected():
            if output.is_relative_to(folder.resolve()):
                raise Refusal(f"output={output} lies inside the raw data at {folder}")
        Store(output).check_links(self.config.name)
        return self

    def _find(self, stage: Stage) -> Inventory:
        group = "dataset" if stage.over == Stage.over else stage.over
        try:
            found = stage.find(self.config)
            for item in found.items:
                check_name(item.name)
        except ValueError as error:
            is_root = isinstance(error, DataError) and not error.path.suffix
            raise Refusal(f"{group}{'.root' * is_root}: {error}") from None
        for name, count in Counter(item.name for item in found.items).most_common(1):
            if count > 1:
                raise Refusal(f"{group}: {name} is there {count} times")
        return found
