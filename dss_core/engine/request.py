"""What a run is asked to make, checked against its raw data. No output is written."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from dss_core import folders
from dss_core.config import Config
from dss_core.datasets.base import Inventory
from dss_core.datasets.listed import check_name
from dss_core.engine import fitting, plugins
from dss_core.engine.hashing import States
from dss_core.engine.store import Store
from dss_core.engine.surveys import Surveys
from dss_core.errors import DataError, Refusal
from dss_core.stages.base import SCANS, Stage


@dataclass
class Request:
    config: Config
    config_folders: list[Path]  # where stages' files are looked for
    inventories: dict[str, Inventory] = field(default_factory=dict)  # by what stages are `over`
    states: States = field(default_factory=States)  # of the raw files
    _stages: dict[str, Stage] = field(default_factory=dict)
    _checked: set[str] = field(default_factory=set)

    @property
    def asked(self) -> list[str]:
        return list(dict.fromkeys([*self.config.stages, *self.config.export, *self.config.stage]))

    @cached_property
    def skipped(self) -> list[str]:
        """The stages that are asked for beside rooms, of scans that have no frames."""
        with self._refusing("dataset"):
            if self.config.dataset.has_scenes():
                return []
        skipped = [name for name in self.asked if self.stage(name).over != SCANS]
        if skipped == self.asked:
            raise Refusal("dataset: no scan has frames, so only stages=[rooms] can be made")
        return skipped

    @property
    def wanted(self) -> list[str]:
        """The stages to make, without those that they need."""
        return [name for name in self.asked if name not in self.skipped]

    def stage(self, name: str) -> Stage:
        if name not in self._stages:
            chosen = self.config.export | self.config.stage
            stage = chosen.get(name) or plugins.load_stage(name, self.config_folders)
            self._stages[name] = stage.suited_to(self.config)
        return self._stages[name]

    def stage_behind(self, step: str) -> str:
        """The outside stage whose rule that is: its own, or `<stage>_index`, which gathers it."""
        is_own = step in self.asked or plugins.stage_file(step, self.config_folders)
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
        """Refuse whatever can be told without a plan, and choose what is left to the data."""
        output = Path(self.config.output)
        with self._refusing("dataset"):
            protected = self.config.protected()
        for folder in protected:
            if output.is_relative_to(folder.resolve()):
                raise Refusal(f"output={output} lies inside the raw data at {folder}")
        Store(output).check_links(self.config.name)
        with self._refusing("dataset"):
            fitting.choose_classes(self.config)
        for name in self.wanted:
            self.inventory(name)
        for option, path in self.config.files_for_loaders().items():
            if not folders.exists(path):
                raise Refusal(f"{option}: {path}: no such file or folder")
        scenes = self.inventories.get(Stage.over)
        if scenes and (self.config.report or any(self.stage(n).fitted for n in self.wanted)):
            self.config = fitting.fitted(self.config, scenes.items, Store(output), self.states)
        return self

    def _find(self, stage: Stage) -> Inventory:
        group = "dataset" if stage.over in (Stage.over, SCANS) else stage.over
        dataset = self.config.dataset
        dataset.survey = Surveys(dataset, Store(Path(self.config.output)), self.states)
        dataset.output = Path(self.config.output)
        with self._refusing(group):
            found = stage.find(self.config)
            for item in found.items:
                check_name(item.name)
        for name, count in Counter(item.name for item in found.items).most_common(1):
            if count > 1:
                raise Refusal(f"{group}: {name} is there {count} times")
        return found

    @contextmanager
    def _refusing(self, group: str) -> Iterator[None]:
        """Blame that group of options, or its root, for raw data that cannot be listed."""
        try:
            yield
        except ValueError as error:
            root = getattr(getattr(self.config, group, None), "root", None)
            is_root = isinstance(error, DataError) and str(error.path) == str(root)
            raise Refusal(f"{group}{'.root' * is_root}: {error}") from None
