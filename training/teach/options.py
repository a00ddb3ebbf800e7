"""The settings of a `teach` run. They are checked before torch is imported."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sd_seg_ros.replay.parameters import RobotOptions
from sd_seg_ros.support.errors import InputError


@dataclass(frozen=True, kw_only=True)
class DriveOptions:
    """How each `--drive` is read."""

    robot: RobotOptions
    against: str
    fov: float | None
    test_share: float


@dataclass(frozen=True, kw_only=True)
class TeachOptions:
    """One field for each flag of `sd-seg-train teach`, whose help describes them."""

    footage: Sequence[str]
    drives: Sequence[str]
    driving: DriveOptions
    output: Path
    data: Path | None
    model: str | None
    student: bool
    keep_classes: bool
    from_backbone: bool
    cutouts: Path | None
    steps: int | None
    topic: str | None
    bit_depth: int
    classes: Path | None
    unmarked: str | None
    terms: Sequence[str]
    seed: int
    device: str

    def __post_init__(self) -> None:
        if not (self.footage or self.drives):
            raise InputError("name a recording to learn from, with --drive or --footage")
        if self.from_backbone and (self.keep_classes or self.cutouts or not self.has_labels):
            raise InputError(
                "--from-backbone needs --data or --drive, and cannot be combined with "
                "--keep-classes or --cutouts, which would bring in the terms of other data sets"
            )
        if self.keep_classes and not self.has_labels:
            raise InputError("--keep-classes adds the classes of --data: name that set")

    @property
    def has_labels(self) -> bool:
        return bool(self.data or self.drives)

    @property
    def model_name(self) -> str:
        """The model that learns from the labels, or without any the one that gives them."""
        return self.model or ("vista_fast" if self.has_labels else "vista")
