"""Finds the files that ship beside the code: `models/`, `config/` and `launch/`."""

from __future__ import annotations

from pathlib import Path

from sd_seg_ros.support.errors import InputError


def shipped(folder: str) -> Path:
    """The folder in a checkout, or under `share/` of the prefix that pip or colcon installed to."""
    package = Path(__file__).resolve().parents[1]
    roots = [package.parent, *(prefix / "share" / package.name for prefix in package.parents)]
    for root in roots:
        if (root / "package.xml").is_file() and (root / folder).is_dir():
            return root / folder
    raise InputError(f"the {folder} folder of {package} is missing: install sd_seg_ros again")
