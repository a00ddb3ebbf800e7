"""The lineage of weights that are about to be trained."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from sd_seg_ros.network.lineage import BACKBONE, NOT_STATED, Lineage
from sd_seg_ros.network.presets import Architecture
from sd_seg_ros.network.weights import Model
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import printable


def lineage_of(
    architecture: Architecture,
    parents: Sequence[Model | None],
    sources: Sequence[Path | None],
    terms: Sequence[str] = (),
) -> Lineage:
    """`terms` are like `NAME=TERMS`, for the source whose folder or file has that name."""
    lineage = dict(BACKBONE) if hasattr(architecture, "backbone") else {}
    for parent in filter(None, parents):
        lineage |= parent.lineage or {printable(parent.name): NOT_STATED}
    names = [printable(path.resolve().name) for path in filter(None, sources)]
    lineage |= {name: NOT_STATED for name in names if name not in lineage}
    for item in terms:
        name, _, text = (part.strip() for part in item.partition("="))
        if name not in names or not text:
            raise InputError(f"--terms must be NAME=TERMS, for {', '.join(names)}, got {item!r}")
        lineage[name] = text
    return lineage
