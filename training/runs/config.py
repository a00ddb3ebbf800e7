"""All that decides a run. docs/training.md explains the settings."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from sd_seg_ros.safety.options import FLAGGED_SHARE
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import read_yaml
from sd_seg_training.recipe import Recipe
from sd_seg_training.set_config import SetConfig

SHIPPED = Path(__file__).parent
Channel = Annotated[int, Field(ge=0, le=255)]


class RunConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    sets: list[SetConfig] = Field(min_length=1)
    stages: list[Recipe] = Field(min_length=1)
    model: str | None = None  # a preset. By default that of `init`, or else sprint
    architecture: dict[str, Any] = {}  # settings that differ from the preset's
    init: str | None = None  # a model to start from
    teacher: str | None = None  # a model, or the config of a run that makes one
    more_classes: dict[str, tuple[Channel, Channel, Channel]] = {}  # after the first set's
    ground: list[str] = []  # with these, the flag judges the free ground and not every label
    cutouts: SetConfig | None = None
    foreign: list[SetConfig] = []  # footage that is to count as unfamiliar
    flagged_share: float = Field(FLAGGED_SHARE, ge=0.05, le=0.5)
    calibrate: bool = True
    seed: int = Field(0, ge=0, lt=2**31)

    @field_validator("stages", mode="before")
    @classmethod
    def _recipes(cls, stages: Any) -> Any:
        if not isinstance(stages, list):
            return stages
        return [Recipe().updated(each) if isinstance(each, dict) else each for each in stages]

    def under(self, root: Path) -> RunConfig:
        """The same, with its folders' paths taken from `root`."""

        def moved(each: SetConfig) -> SetConfig:
            return each.model_copy(update={"path": root / each.path.expanduser()})

        lists = {name: list(map(moved, getattr(self, name))) for name in ("sets", "foreign")}
        return self.model_copy(update={**lists, "cutouts": self.cutouts and moved(self.cutouts)})


def load_run(name_or_path: str) -> RunConfig:
    """A shipped run, or a file. It may start from the settings of another, with `extends`."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}
    path = shipped.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise InputError(f"no run {name_or_path!r}: give a file or one of {', '.join(shipped)}")
    values, seen = _read(path), [path]
    while "extends" in values:
        name = str(values.pop("extends"))
        if (base := shipped.get(name, seen[-1].parent / name)).resolve() in map(Path.resolve, seen):
            raise InputError(f"{path} extends itself, by way of {name}")
        seen.append(base)
        values = _extended(_read(base), values, path)
    try:
        return RunConfig.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error


def _extended(base: dict[str, Any], own: dict[str, Any], path: Path) -> dict[str, Any]:
    """A set with the path of one of the base's changes that one's settings. Others are added."""
    sets: dict[str, dict[str, Any]] = {}
    try:
        for each in [*base.get("sets", ()), *own.get("sets", ())]:
            sets[each["path"]] = sets.get(each["path"], {}) | each
    except (KeyError, TypeError) as error:
        raise InputError(f"{path}: sets must be a list, and each set must have a path") from error
    return base | own | {"sets": list(sets.values())}


def _read(path: Path) -> dict[str, Any]:
    values = read_yaml(path)
    if str(values.get("teacher")).endswith(".yaml"):
        values["teacher"] = str(path.parent / values["teacher"])
    return values
