"""How a model is trained. A recipe is a small YAML file; ours are in `recipes/`."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import read_yaml
from sd_seg_ros.support.settings import Settings, setting

if TYPE_CHECKING:
    from sd_seg_ros.network.presets import Architecture

log = logging.getLogger(__name__)

RECIPES = Path(__file__).parent / "recipes"
POLYNOMIAL_POWER = 0.9


@dataclass(frozen=True)
class Recipe(Settings):
    """The defaults are the `fast` recipe, so a file lists only what it changes."""

    steps: int = setting(9000, "Optimiser steps.", 1, 10**8)
    batch_size: int = setting(8, "Samples in a step, over all processes.", 2, 1024)
    crop_size: int = setting(224, "Side of a crop, in pixels.", 64, 2048)
    min_scale: float = setting(0.7, "Smallest scale of a sample.", 0.1, 10)
    max_scale: float = setting(1.5, "Largest scale of a sample.", 0.1, 10)
    rare_crops: float = setting(0.5, "Share of crops aimed at a rare class.", 0, 1)
    pasted_crops: float = setting(0.4, "Share of crops given another frame's rare class.", 0, 1)
    pasted_things: float = setting(0.7, "Share of crops given cut-outs, for `unknown`.", 0, 1)
    first_set: float = setting(0.5, "Share of crops from the first set, of several.", 0.01, 1)
    teacher_temperature: float = setting(1.0, "Under 1 makes a teacher's labels surer.", 0.05, 10)
    distinct_crops: int = setting(
        0, "Crops that a frozen backbone sees, and the head then reuses. 0: all new.", 0, 10**7
    )
    camera_artefacts: float = setting(0.2, "Chance of each camera artefact in a crop.", 0, 1)
    bad_light: float = setting(0.0, "Share of crops that are hazy, burnt out or grainy.", 0, 1)
    robot_views: float = setting(0.0, "Share of crops as a small robot would see them.", 0, 1)
    frozen_layers: int = setting(0, "The first layers of `init`, which stay as they are.", 0, 100)
    init_share: float = setting(0.0, "Share of `init` in the final, averaged weights.", 0, 0.9)
    learning_rate: float = setting(8e-3, "Peak rate.", 0, 1)
    weight_decay: float = setting(0.1, "Decay of the weights.", 0, 1)
    warmup_steps: int = setting(50, "Steps over which the rate rises.", 0, 10**6)
    hold_until: float = setting(0.3, "Share of the run after which a linear rate falls.", 0, 0.99)
    class_weights_until: float = setting(0.9, "Share of the run with weighted classes.", 0, 1)
    lovasz_weight: float = setting(0.75, "Weight of the Lovasz loss beside cross-entropy.", 0, 10)
    free_weight: float = setting(0.0, "Extra weight of telling free ground from all else.", 0, 100)
    caution: float = setting(0.0, "Extra weight of a road user or thing taken for ground.", 0, 100)
    disagreement: float = setting(0.0, "Weight of `epistemic` as a sign of wrong labels.", 0, 100)
    loss_pixels: int = setting(100_000, "Pixels of a batch in the loss. 0: all.", 0, 10**9)
    epochs: int = setting(0, "Passes over the frames, instead of steps. 0: steps.", 0, 10**6)
    patience: int = setting(0, "Stop after so many epochs with no gain on val. 0: never.", 0, 10**6)
    samples: str = setting("crops", "What a batch is made of.", choices=("crops", "frames"))
    optimiser: str = setting("muon", "The optimiser.", choices=("muon", "rmsprop"))
    schedule: str = setting(
        "linear", "How the rate falls.", choices=("linear", "polynomial", "exponential")
    )
    epoch_factor: float = setting(0.995, "An exponential rate's factor for each epoch.", 0, 1)
    stochastic_depth: float = setting(-1.0, "The deepest drop rate. -1: the model's.", -1, 0.9)
    dropout: float = setting(-1.0, "The deepest dropout rate. -1: the model's.", -1, 0.9)
    precision: str = setting(
        "auto", "Of the forward pass.", choices=("auto", "float32", "bfloat16", "float16")
    )
    first_weights: str = setting(
        "torch", "The weight initialisation.", choices=("torch", "kaiming")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.disagreement and self.class_weights_until == 1:
            raise InputError("disagreement is taught after class_weights_until, so lower that")
        if self.min_scale > self.max_scale:
            raise InputError(f"min_scale {self.min_scale} is above max_scale {self.max_scale}")

    def lasting(self, steps: int | None) -> Recipe:
        """The same with a budget of so many steps, if one is given."""
        return self if steps is None else self.updated({"steps": steps, "epochs": 0})

    def steps_per_epoch(self, frames: int) -> int:
        return math.ceil(frames / self.batch_size)

    def in_steps(self, frames: int) -> Recipe:
        """The same, with its epochs counted out for a split of so many frames."""
        return self.lasting(self.epochs * self.steps_per_epoch(frames) or None)

    def rate_at(self, step: int, steps_per_epoch: int = 1) -> float:
        """The learning rate of a step, counted from 0. The paper's rates change once an epoch."""
        epoch = step // steps_per_epoch
        if self.schedule == "polynomial":
            falling = (1 - epoch * steps_per_epoch / self.steps) ** POLYNOMIAL_POWER
        elif self.schedule == "exponential":
            falling = self.epoch_factor**epoch
        else:
            falling = (1 - step / self.steps) / (1 - self.hold_until)
        return self.learning_rate * min((step + 1) / max(1, self.warmup_steps), 1, falling)

    def applied_to(self, architecture: Architecture) -> Architecture:
        """The architecture with this recipe's drop rates."""
        rates = {name: getattr(self, name) for name in ("stochastic_depth", "dropout")}
        if self.dropout > 0 and not hasattr(architecture, "dropout"):
            log.warning("%s has no dropout, so it keeps its own drop rates", architecture.family)
            return architecture
        changed = {k: rate for k, rate in rates.items() if rate >= 0 and hasattr(architecture, k)}
        return replace(architecture, **changed)


def load_recipe(name_or_path: str) -> Recipe:
    shipped = {path.stem: path for path in sorted(RECIPES.glob("*.yaml"))}
    path = shipped.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise InputError(f"no recipe {name_or_path!r}: give a file or one of {', '.join(shipped)}")
    values = read_yaml(path)
    try:
        return Recipe().updated(values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
