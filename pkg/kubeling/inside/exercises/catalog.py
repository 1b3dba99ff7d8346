"""Finding exercises. One is a folder with an `exercise.yaml`, and goes by that folder's name."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from kubekit.apimachinery.config_files import ConfigError, ConfigModel, load_config, nearest
from kubekit.apimachinery.names import dns_label

LIBRARY = Path(__file__).with_name("library")
_FILE = "exercise.yaml"


class Check(ConfigModel):
    that: str  # a sentence that is true once it is solved
    run: str = Field(min_length=1)


class Plan(ConfigModel):
    """What an `exercise.yaml` holds. `start`, `solution`, `cleanup` and each check's `run` are bash."""

    title: str
    topic: str = "other"
    order: int = 1000
    nodes: int = Field(default=1, ge=0)  # real ones
    changes_nodes: bool = False
    task: str
    hints: list[str] = Field(default_factory=list)
    start: str = ""
    checks: list[Check] = Field(min_length=1)
    solution: str
    cleanup: str = ""


@dataclass
class Exercise:
    folder: Path
    plan: Plan

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def namespace(self) -> str:
        return f"ex-{self.name}"


class Catalog:
    """The library, and a teacher's folders, whose exercises replace ours of the same name. Raises ConfigError."""

    def __init__(self, own_folders: Iterable[Path] = ()) -> None:
        self.folders: dict[str, Path] = {}
        for place in LIBRARY, *(folder.resolve() for folder in own_folders):
            files = sorted(place.glob(_FILE)) or sorted(place.glob(f"*/{_FILE}"))
            if not files:
                raise ConfigError(f"{place} has no {_FILE}, and no folder with one")
            self.folders |= {file.parent.name: file.parent for file in files}

    def all(self) -> list[Exercise]:
        """In the order in which to do them."""
        return sorted(map(self.get, self.folders), key=lambda exercise: (exercise.plan.order, exercise.name))

    def get(self, name: str) -> Exercise:
        if name not in self.folders:
            hint = nearest(name, self.folders)
            raise ConfigError(f"there is no exercise named {name}{hint}; `kubeling exercise list` shows them")
        folder = self.folders[name]
        exercise = Exercise(folder, load_config(Plan, folder / _FILE))
        if complaint := dns_label(exercise.namespace):
            raise ConfigError(f"{folder}: the folder's name must do for a namespace: {complaint}")
        return exercise
