"""Random training crops. A batch depends on the seed and the step alone, so runs resume exactly."""

from __future__ import annotations

import math

import cv2
import numpy as np
import torch
from torch import Tensor

from sd_seg_ros.costmap.costs import ground_classes
from sd_seg_training.data import VOID, Split
from sd_seg_training.data.augment import artefacts
from sd_seg_training.data.augment.compositing import Crop, Random
from sd_seg_training.data.augment.pasting import Paster
from sd_seg_training.data.augment.scenery import Scenery
from sd_seg_training.data.labels import COUNTS_AS
from sd_seg_training.data.split import rare_classes
from sd_seg_training.distributed import ONE_PROCESS, Processes
from sd_seg_training.recipe import Recipe

# A robot's view: the most roll and pitch in degrees, and the most zoom beyond the recipe's scales
ROLL, PITCH, ZOOM = 16, 20, 2.2
CLOSE_UP, SCENERY = 0.45, 0.5  # shares of the robot's views


class Crops:
    """Cuts batches out of a split, favouring its rare classes."""

    def __init__(
        self,
        split: Split,
        recipe: Recipe,
        seed: int,
        processes: Processes = ONE_PROCESS,
        paster: Paster | None = None,
    ) -> None:
        self._split, self._recipe, self._seed, self._paster = split, recipe, seed, paster
        self._rank, self._share = processes.rank, processes.share_of(recipe.batch_size)
        self._main, self._scenery = split.labels_table.main, Scenery(split)
        self._odds, self._in_first_set = split.frame_odds(recipe.first_set), split.in_first_set
        counts = split.counts_with_unknown
        self._rare = rare_classes(self._odds @ counts)
        # Kerbs and stairs belong where they are.
        movable = [n for n, name in enumerate(split.classes) if name not in COUNTS_AS]
        self._pasted = np.intersect1d(rare_classes(self._in_first_set @ counts), movable)
        walls = [n for n, name in enumerate(split.classes) if name in ("building", "furniture")]
        self._near = np.array([*ground_classes(split.classes), *walls])
        # The root keeps a few close-ups from standing for the whole class.
        self._class_odds = np.sqrt(counts.T)

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """Images, uint8 (N, 3, S, S), and their labels, uint8 (N, S, S)."""
        random = np.random.default_rng([self._seed, step, 0, self._rank])
        crops = [self.sample(random) for _ in range(self._share)]
        images, labels = zip(*crops, strict=True)
        pictures = torch.stack([image.permute(1, 2, 0) for image in images])  # as they lie
        return pictures.permute(0, 3, 1, 2), torch.stack(labels)

    def sample(self, random: Random) -> tuple[Tensor, Tensor]:
        recipe = self._recipe
        from_robot = random.random() < recipe.robot_views
        aim, zoom = _perhaps(self._rare, recipe.rare_crops, random), 1.0
        if from_robot and random.random() < CLOSE_UP:
            aim = _perhaps(self._near, 1, random) if aim is None else aim
            zoom = ZOOM ** random.random()
        (rgb, labels), height = self._crop(random, self._odds, aim, None, zoom, from_robot)
        if (pasted := _perhaps(self._pasted, recipe.pasted_crops, random)) is not None:
            # Cut at the same height, so that what stood on the ground still does, and from the
            # first set, since a model-labelled mask has no clean outlines.
            other, other_labels = self._crop(random, self._in_first_set, pasted, height)[0]
            exposure = (sum(cv2.mean(rgb)) + 3) / (sum(cv2.mean(other)) + 3)
            region = (other_labels == pasted).view(np.uint8)
            cv2.copyTo(cv2.convertScaleAbs(other, alpha=exposure), region, rgb)
            cv2.copyTo(other_labels, region, labels)
        if from_robot and random.random() < SCENERY:
            self._scenery.change(rgb, labels, random)
        if self._paster and random.random() < recipe.pasted_things:
            rgb, labels = self._paster(
                (rgb, labels), lambda: self._crop(random, self._odds, None, height)[0], random
            )
        rgb = artefacts.relight(rgb, random)
        if from_robot and random.random() < 0.25:
            rgb = artefacts.through_a_cheap_lens(rgb, random)
        image = torch.from_numpy(rgb).permute(2, 0, 1)
        if recipe.bad_light and random.random() < recipe.bad_light:
            image = artefacts.in_bad_light(image, random)
        return artefacts.degrade(image, random, recipe.camera_artefacts), torch.from_numpy(labels)

    def _crop(
        self,
        random: Random,
        odds: np.ndarray,
        aim: int | None,
        height: float | None = None,
        zoom: float = 1.0,
        tilted: bool = False,
    ) -> tuple[Crop, float]:
        """A crop of a frame drawn by `odds`, with class `aim` in it, and its centre's row there."""
        recipe, size = self._recipe, self._recipe.crop_size
        scale = math.exp(random.uniform(math.log(recipe.min_scale), math.log(recipe.max_scale)))
        side = size / (scale * zoom)
        if aim is not None and (aimed := odds * self._class_odds[aim]).any():
            odds = aimed
        frame = random.choice(len(odds), p=odds / odds.sum())
        rgb, labels = self._split.images[frame].numpy(), self._split.labels[frame].numpy()
        centre = random.uniform(0.15, 0.85, 2) * labels.shape
        if aim is not None and len(places := np.argwhere(self._main[labels[::2, ::2]] == aim)):
            centre = 2 * places[random.integers(len(places))] + random.uniform(-0.4, 0.4, 2) * side
        centre[0] = centre[0] if height is None else height
        # Inside the frame if it fits, and else with all of the frame inside it
        y, x = centre.clip(*np.sort([[side / 2] * 2, np.subtract(labels.shape, side / 2)], 0))

        view = _tilt(random) if tilted else np.eye(3)
        flip = random.choice((-1, 1))
        from_crop = np.array(
            [[flip, 0, -flip * (size - 1) / 2], [0, 1, (1 - size) / 2], [0, 0, size]]
        )
        to_frame = np.array([[side, 0, x - 0.5], [0, side, y - 0.5], [0, 0, 1]]) @ view @ from_crop

        def warped(values: np.ndarray, method: int, outside: int) -> np.ndarray:
            flags = method | cv2.WARP_INVERSE_MAP
            return cv2.warpPerspective(
                values, to_frame, (size, size), None, flags, 0, [outside] * 3
            )

        return (warped(rgb, cv2.INTER_LINEAR, 0), warped(labels, cv2.INTER_NEAREST, VOID)), y


def _perhaps(classes: np.ndarray, chance: float, random: Random) -> int | None:
    return int(random.choice(classes)) if classes.size and random.random() < chance else None


def _tilt(random: Random) -> np.ndarray:
    """The homography of a camera that is rolled and pitched, and that sees the ground flatter."""
    roll, pitch = np.radians(random.triangular(-1, 0, 1, 2) * (ROLL, PITCH))
    rolled = [[math.cos(roll), -math.sin(roll), 0], [math.sin(roll), math.cos(roll), 0], [0, 0, 1]]
    squash = math.exp(random.uniform(-0.1, 0.2))
    return np.array([[1 / squash, 0, 0], [0, squash, 0], [0, math.tan(pitch), 1]]) @ rolled
