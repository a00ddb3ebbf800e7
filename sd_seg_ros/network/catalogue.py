"""The shipped models. Their files are numbered, and the bare name means the newest."""

from __future__ import annotations

from pathlib import Path

from sd_seg_ros.errors import InputError
from sd_seg_ros.resources import shipped

# What `auto` takes on each kind of device: the first of these that is shipped.
PREFERRED = {"cpu": ("sprint", "lite"), "cuda": ("medium", "sprint", "lite")}


def shipped_models() -> dict[str, Path]:
    """Every name that a shipped model answers to: `sprint-1` and `sprint`."""
    paths = shipped("models").glob("*-[0-9]*.safetensors")
    names: dict[str, Path] = {}
    for path in sorted(paths, key=lambda path: int(path.stem.rpartition("-")[2])):
        names[path.stem] = names[path.stem.rpartition("-")[0]] = path
    return names


def find_model(model: str, device_type: str = "cpu") -> Path:
    """The file that a shipped name, a path or `auto` stands for."""
    names = shipped_models()
    if model == "auto":
        return next(names[name] for name in PREFERRED[device_type] if name in names)
    path = names.get(model, Path(model).expanduser())
    if not path.is_file():
        raise InputError(
            f"there is no model {model!r}: give a .safetensors file, "
            f"or one of {', '.join(['auto', *sorted(names)])}"
        )
    return path
