"""How a set takes part in a run. docs/training.md explains the settings."""

from __future__ import annotations

from pathlib import Path

from pydantic import BaseModel, ConfigDict, PositiveFloat


class SetConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    path: Path
    terms: str = ""
    weight: PositiveFloat | None = None  # its share of the crops, relative to the others'
    labels: dict[str, list[str]] = {}  # the classes that a label may be, the likeliest first
    hides: list[str] | None = None  # classes that may lie under any label. None: unused ones
    hold_out: list[str] = []
    taught: bool = True  # whether a teacher completes its masks, which takes time
    ordinary: bool = True  # whether its frames are normal to the model's own calibration
