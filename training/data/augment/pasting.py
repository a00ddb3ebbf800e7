"""Teaches `unknown` by pasting things into crops.

If only things were pasted, a network would learn to find seams. So people and vehicles are pasted
under their own classes, and patches of ground, shadows, paint, covers and cracks as ground.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice

import cv2
import numpy as np

from sd_seg_ros.costmap.costs import ground_classes
from sd_seg_training.data import Split
from sd_seg_training.data.augment.compositing import (
    Crop,
    Random,
    blend,
    fitted,
    placed,
    scaled,
    set_in,
    solid,
    turned,
)
from sd_seg_training.data.augment.drawn import drawn_thing
from sd_seg_training.data.augment.marks import INDOOR_MARKS, MARKS
from sd_seg_training.data.cutouts import Cutouts, class_of

ODDS = {
    "things": 0.33,
    "real": 0.14,
    "drawn": 0.18,
    "people": 0.24,
    "vehicles": 0.05,
    "furniture": 0.06,
}
# The longest side's range, as shares of the crop's side
SIZES = {
    "things": (0.028, 0.55),
    "people": (0.1, 0.85),
    "vehicles": (0.25, 1.1),
    "furniture": (0.12, 0.8),
}
ON_GROUND, LYING = 0.85, 0.45  # of the people
LEAST_REAL_PIXELS, MOST_REAL = 600, 2000  # of an obstacle that is cut out of a frame


class Paster:
    """Pastes cut-outs, drawn things, and the real obstacles of the split's own frames."""

    def __init__(self, split: Split, cutouts: Cutouts) -> None:
        self._classes, self._main = split.classes, split.labels_table.main
        self._is_ground = np.isin(self._main, ground_classes(split.classes))
        self._is_floor = np.isin(self._main, np.flatnonzero(np.array(split.classes) == "floor"))
        self._pictures = dict(cutouts.pictures)
        if real := list(islice(_real_obstacles(split), MOST_REAL)):
            self._pictures["real"] = real
        self._kinds = ["drawn", *self._pictures]
        odds = np.array([ODDS[kind] for kind in self._kinds])
        self._odds = odds / odds.sum()

    def __call__(self, crop: Crop, another: Callable[[], Crop], random: Random) -> Crop:
        """`another` cuts a crop at the same height from some other frame."""
        rgb, labels = crop[0].astype(np.float32), crop[1].copy()
        ground = solid(self._is_ground[labels])
        sure = ground > 0.9
        rows = np.flatnonzero(sure.any(1))

        def spot() -> tuple[int, int]:
            """Every row is as likely, so the far ground, which has few pixels, gets its share."""
            row = int(random.choice(rows))
            return row, int(random.choice(np.flatnonzero(sure[row])))

        pastes = []
        if len(rows):
            if random.random() < 0.35:
                self._patch(rgb, ground, labels, another(), spot(), random)
            for _ in range(random.integers(5)):
                marks = INDOOR_MARKS if self._is_floor[labels[place := spot()]] else MARKS
                marks[random.integers(len(marks))](rgb, ground, place, random)
        for _ in range(random.choice(5, p=(0.15, 0.3, 0.25, 0.2, 0.1)) if len(rows) else 1):
            rgba, label = self._pick(random, len(labels))
            is_thing = label == len(self._classes)  # which is an obstacle only on the ground
            if len(rows) and (is_thing or random.random() < ON_GROUND):
                pastes.append((spot(), rgba, label))
            elif not is_thing:
                row, column = random.uniform((0.3, 0), 1) * labels.shape
                pastes.append(((int(row), int(column)), rgba, label))
        for foot, rgba, label in sorted(pastes, key=lambda each: each[0]):  # the nearest last
            labels[set_in(rgb, rgba, foot, random)] = label
        return cv2.convertScaleAbs(cv2.max(rgb, 0)), labels

    def _pick(self, random: Random, side: int) -> tuple[np.ndarray, int]:
        kind = self._kinds[random.choice(len(self._kinds), p=self._odds)]
        if kind == "drawn":
            rgba = drawn_thing(random)
        else:
            rgba = self._pictures[kind][random.integers(len(self._pictures[kind]))]
        kind, rgba = kind if kind in SIZES else "things", rgba[:, :: random.choice((1, -1))]
        if kind == "people" and random.random() < LYING:
            rgba = turned(rgba, random.choice((90, -90)) + random.uniform(-25, 25))
            rgba = scaled(rgba, len(rgba) * random.uniform(0.6, 1), rgba.shape[1])
        elif kind == "things" and random.random() < 0.3:
            rgba = turned(rgba, random.uniform(0, 360))
        low, high = SIZES[kind]
        rgba = fitted(
            rgba, side * low * (high / low) ** random.random() ** (1 + (kind == "things") / 2)
        )
        if kind == "things" and random.random() < 0.4:  # as dull as most things on the ground are
            colour = rgba[:, :, :3]
            grey = colour.mean(2, keepdims=True) * random.uniform(0.4, 1)
            colour[:] = grey + (colour - grey) * random.uniform(0, 0.5)
        return rgba, class_of(kind, self._classes)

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
        outline = placed(self._pick(random, len(labels))[0], foot, rgb.shape)[:, :, 3] / np.float32(
            255
        )
        same = cv2.LUT(other[1], self._main) == cv2.LUT(labels, self._main)
        alpha = cv2.GaussianBlur(outline * ground * solid(same), (0, 0), 0.6)
        exposure = ((sum(cv2.mean(rgb)) + 3) / (sum(cv2.mean(other[0])) + 3)) ** random.uniform(
            0.5, 1
        )
        blend(rgb, cv2.convertScaleAbs(other[0], alpha=exposure), alpha)


def _real_obstacles(split: Split) -> Iterator[np.ndarray]:
    """As RGBA: the large parts of the masks that say `unknown`, and that no edge cuts off."""
    for frame in np.flatnonzero(split.counts_with_unknown[:, -1] > LEAST_REAL_PIXELS).tolist():
        rgb, labels = split.images[frame].numpy(), split.labels[frame].numpy()
        things = solid(split.labels_table.main[labels] == len(split.classes)) > 0.5
        _, parts, boxes, _ = cv2.connectedComponentsWithStats(things.view(np.uint8))
        for part, (left, top, width, height, area) in enumerate(boxes[1:], 1):
            inside = 0 < left < labels.shape[1] - width and 0 < top < len(labels) - height
            if inside and area > max(LEAST_REAL_PIXELS, 0.35 * width * height):
                box = np.s_[top : top + height, left : left + width]
                yield np.dstack([rgb[box], 255 * (parts[box] == part).astype(np.uint8)])
