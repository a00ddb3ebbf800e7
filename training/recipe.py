"""How a model is trained. A recipe is a small YAML file; ours are in `recipes/`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from sd_seg_ros.errors import InputError
from sd_seg_ros.files import read_yaml
from sd_seg_ros.settings import Settings, setting

RECIPES = Path(__file__).parent / "recipes"


@dataclass(frozen=True)
class Recipe(Settings):
    """The defaults are the `fast` recipe, so a file lists only what it changes."""

    steps: int = setting(9000, "Optimiser steps.", 1, 10**8)
    batch_size: int = setting(8, "Crops in a step.", 2, 1024)
    crop_size: int = setting(224, "Side of a crop, in pixels.", 64, 2048)
    min_scale: float = setting(0.7, "Smallest enlargement of a crop.", 0.1, 10)
    max_scale: float = setting(1.5, "Largest enlargement of a crop.", 0.1, 10)
    rare_crops: float = setting(0.5, "Share of crops aimed at a rare class.", 0, 1)
    pasted_crops: float = setting(0.4, "Share of crops given another frame's rare class.", 0, 1)
    camera_artefacts: float = setting(0.2, "Chance of each camera artefact in a crop.", 0, 1)
    learning_rate: float = setting(8e-3, "Peak rate, of Muon and AdamW alike.", 0, 1)
    weight_decay: float = setting(0.1, "Decay of the dense convolutions.", 0, 1)
    warmup_steps: int = setting(50, "Steps over which the rate rises.", 0, 10**6)
    hold_until: float = setting(0.3, "Share of the run after which the rate falls to 0.", 0, 0.99)
    class_weights_until: float = setting(0.9, "Share of the run with weighted classes.", 0, 1)
    lovasz_weight: float = setting(0.75, "Weight of the Lovasz loss beside cross-entropy.", 0, 10)

    def rate_at(self, step: int) -> float:
        """The learning rate of a step, counted from 0."""
        rising = (step + 1) / max(1, self.warmup_steps)
        falling = (1 - step / self.steps) / (1 - self.hold_until)
        return self.learning_rate * min(rising, 1, falling)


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
