"""The shipped models. Their files are numbered, and the bare name means the newest."""

from __future__ import annotations

from pathlib import Path

from sd_seg_ros.network.header import backbone_of, read_header
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import shipped


def shipped_models() -> dict[str, Path]:
    """Every name that a shipped model answers to: `sprint-1` and `sprint`."""
    paths = shipped("models").glob("*-[0-9]*.safetensors")
    names: dict[str, Path] = {}
    for path in sorted(paths, key=lambda path: int(path.stem.rpartition("-")[2])):
        names[path.stem] = names[path.stem.rpartition("-")[0]] = path
    return names


def version_with(model: str, fingerprint: str | None) -> str:
    """For a bare name, the shipped version with this fingerprint, if there is one.

    So a calibration or a checkpoint goes on working under that name when a newer one ships.
    """
    if not fingerprint:
        return model
    names = shipped_models()
    older = [n for n in names if n.rpartition("-")[0] == model and names[n] != names[model]]
    theirs = {read_header(names[name])["calibration"]["fingerprint"]: name for name in older}
    return theirs.get(fingerprint, model)


def at_hand(path: Path, backbone_dir: str = "") -> bool:
    """Whether a weights file can be used without a download."""
    backbone = backbone_of(path)
    return backbone is None or backbone.find(backbone_dir) is not None


def find_model(model: str) -> Path:
    """The file that a shipped name or a path stands for."""
    names = shipped_models()
    path = names.get(model, Path(model).expanduser())
    if not path.is_file():
        raise InputError(
            f"there is no model {model!r}: give a .safetensors file, "
            f"or one of {', '.join(sorted(names))}"
        )
    return path
