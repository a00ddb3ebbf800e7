"""Teaches `unknown` by pasting things into crops.

If only things were pasted, a network would learn to find seams. So people and vehicles are pasted
under their own classes, and patches of ground, shadows, paint, covers and cracks as ground.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from sd_seg_ros.costmap.costs import ground_classes
from sd_seg_training.data.augment.compositing import (
    Random,
    blend,
    fitted,
    placed,
    scaled,
    set_in,
    turned,
)
from sd_seg_training.data.augment.drawn import MARKS, drawn_thing
from sd_seg_training.data.cutouts import Cutouts, class_of

Crop = tuple[np.ndarray, np.ndarray]  # uint8 (H, W, 3) and (H, W)

ODDS = {"things": 0.5, "drawn": 0.13, "people": 0.29, "vehicles": 0.08}
# The longest side's range, as shares of the crop's side
SIZES = {"things": (0.035, 0.6), "people": (0.1, 0.85), "vehicles": (0.25, 1.1)}
ON_GROUND, LYING = 0.85, 0.45


class Paster:
    """Without cut-outs, it pastes drawn things alone."""

    def __init__(self, classes: Sequence[str], cutouts: Cutouts) -> None:
        self._classes, self._pictures = classes, cutouts.pictures
        self._ground = ground_classes(classes)
        self._kinds = ["drawn", *self._pictures]
        odds = np.array([ODDS[kind] for kind in self._kinds])
        self._odds = odds / odds.sum()

    def __call__(self, crop: Crop, another: Callable[[], Crop], random: Random) -> Crop:
        """`another` cuts a crop at the same height from some other frame."""
        rgb, labels = crop[0].astype(np.float32), crop[1].copy()
        ground = _solid(np.isin(labels, self._ground))
        spots = np.argwhere(ground > 0.9)

        def spot(on_ground: float = 1.0) -> tuple[int, int]:
            if len(spots) and random.random() < on_ground:
                row, column = spots[random.integers(len(spots))]
            else:
                row, column = random.uniform((0.3, 0), 1) * labels.shape
            return int(row), int(column)

        if len(spots):
            if random.random() < 0.4:
                self._patch(rgb, ground, labels, another(), spot(), random)
            for _ in range(random.integers(3)):
                MARKS[random.integers(len(MARKS))](rgb, ground, spot(), random)
        count = random.choice(4, p=(0.15, 0.35, 0.3, 0.2)) if len(spots) else random.integers(2)
        for foot in sorted(spot(ON_GROUND) for _ in range(count)):  # the nearest last
            rgba, label = self._pick(random, len(labels))
            labels[set_in(rgb, rgba, foot, random)] = label
        return rgb.round().clip(0, 255).astype(np.uint8), labels

    def _pick(self, random: Random, side: int) -> tuple[np.ndarray, int]:
        kind = self._kinds[random.choice(len(self._kinds), p=self._odds)]
        if kind == "drawn":
            kind, rgba = "things", drawn_thing(random)
        else:
            rgba = self._pictures[kind][random.integers(len(self._pictures[kind]))]
        rgba = rgba[:, :: random.choice((1, -1))]
        if kind == "people" and random.random() < LYING:
            rgba = turned(rgba, random.choice((90, -90)) + random.uniform(-25, 25))
            rgba = scaled(rgba, len(rgba) * random.uniform(0.6, 1), rgba.shape[1])
        elif kind == "things" and random.random() < 0.3:
            rgba = turned(rgba, random.uniform(0, 360))
        longest = side * math.exp(random.uniform(*np.log(SIZES[kind])))
        return fitted(rgba, longest), class_of(kind, self._classes)

    def _patch(
        self,
        rgb: np.ndarray,
        ground: np.ndarray,
        labels: np.ndarray,
        other: Crop,
        foot: tuple[int, int],
        random: Random,
    ) -> None:
        """Another frame's ground of the same class, cut to the outline of a thing."""
        outline = placed(self._pick(random, len(labels))[0], foot, rgb.shape)[:, :, 3] / 255
        alpha = cv2.GaussianBlur(outline * ground * _solid(other[1] == labels), (0, 0), 0.6)
        exposure = ((rgb.mean() + 1) / (other[0].mean() + 1)) ** random.uniform(0.5, 1)
        blend(rgb, other[0] * exposure, alpha)


def _solid(mask: np.ndarray) -> np.ndarray:
    """From 0 to 1, and without the specks of a model-labelled mask."""
    return (4 * cv2.blur(mask.astype(np.float32), (5, 5)) - 2).clip(0, 1)
