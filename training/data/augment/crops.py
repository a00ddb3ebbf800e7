"""Random training crops. A batch depends on the seed and the step alone, so runs resume exactly."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as transforms

from sd_seg_training.data import VOID, Split
from sd_seg_training.data.augment import artefacts
from sd_seg_training.data.augment.pasting import Crop, Paster
from sd_seg_training.data.split import rare_classes
from sd_seg_training.distributed import ONE_PROCESS, Processes
from sd_seg_training.recipe import Recipe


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
        counts = split.pixel_counts().numpy()
        first = split.in_first_set
        self._rare = rare_classes(counts[first].sum(axis=0))
        # The root keeps a few close-ups from standing for the whole class.
        self._frame_odds = np.sqrt(counts)
        self._sets = [np.flatnonzero(each) for each in (first, ~first) if each.any()]

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """Images, uint8 (N, 3, S, S), and their labels, uint8 (N, S, S)."""
        random = np.random.default_rng([self._seed, step, 0, self._rank])
        crops = [self.sample(random) for _ in range(self._share)]
        images, labels = zip(*crops, strict=True)
        return torch.stack(images), torch.stack(labels)

    def sample(self, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        recipe, frames = self._recipe, self._sets[0]
        if len(self._sets) > 1 and random.random() >= recipe.first_set:
            frames = self._sets[1]
        aim = self._rare_class(random, recipe.rare_crops)
        image, labels, height = self._crop(random, frames, aim)
        if (pasted := self._rare_class(random, recipe.pasted_crops)) is not None:
            # Cut at the same height, so that what stood on the ground still does, and from the
            # first set, since a model-labelled mask has no clean outlines.
            other_image, other_labels, _ = self._crop(random, self._sets[0], pasted, height)
            exposure = (image.float().mean() + 1) / (other_image.float().mean() + 1)
            other_image = transforms.adjust_brightness(other_image, exposure.item())
            region = other_labels == pasted
            image, labels = other_image.where(region, image), other_labels.where(region, labels)
        if self._paster and random.random() < recipe.pasted_things:
            rgb, mask = self._paster(
                _as_arrays(image, labels),
                lambda: _as_arrays(*self._crop(random, frames, None, height)[:2]),
                random,
            )
            image = torch.from_numpy(rgb).permute(2, 0, 1).to(image.device)
            labels = torch.from_numpy(mask).to(image.device)
        image = artefacts.relight(image, random)
        if recipe.bad_light and random.random() < recipe.bad_light:
            image = artefacts.in_bad_light(image, random)
        return artefacts.degrade(image, random, recipe.camera_artefacts), labels

    def _rare_class(self, random: np.random.Generator, chance: float) -> int | None:
        wanted = self._rare.size and random.random() < chance
        return int(random.choice(self._rare)) if wanted else None

    def _crop(
        self,
        random: np.random.Generator,
        frames: np.ndarray,
        aim: int | None,
        height: float | None = None,
    ) -> tuple[Tensor, Tensor, float]:
        """A crop of one of these frames, with class `aim` in it, and its centre's row there."""
        recipe, split = self._recipe, self._split
        scale = math.exp(random.uniform(math.log(recipe.min_scale), math.log(recipe.max_scale)))
        side = round(recipe.crop_size / scale)
        if aim is None or not (odds := self._frame_odds[frames, aim]).any():
            frame = frames[random.integers(len(frames))]
            rows, columns = split.labels[frame].shape
            y, x = random.uniform(0.15, 0.85, 2) * (rows, columns)
        else:
            frame = frames[random.choice(len(odds), p=odds / odds.sum())]
            rows, columns = split.labels[frame].shape
            pixels = (split.labels[frame].flatten() == aim).nonzero()
            pixel = int(pixels[random.choice(len(pixels))])
            y, x = np.divmod(pixel, columns) + random.uniform(-0.4, 0.4, 2) * side
        top = int(np.clip((y if height is None else height) - side / 2, 0, max(0, rows - side)))
        left = int(np.clip(x - side / 2, 0, max(0, columns - side)))

        window = slice(top, top + side), slice(left, left + side)
        image = split.images[frame][window].permute(2, 0, 1)
        labels = split.labels[frame][window][None]
        if labels.shape[1:] != (side, side):  # the frame is smaller than the crop
            missing = [0, 0, side - labels.shape[2], side - labels.shape[1]]
            image, labels = transforms.pad(image, missing), transforms.pad(labels, missing, VOID)
        size = [recipe.crop_size] * 2
        image = transforms.resize(image, size)
        labels = transforms.resize(labels, size, InterpolationMode.NEAREST_EXACT)[0]
        if random.random() < 0.5:
            image, labels = image.flip(-1), labels.flip(-1)
        return image, labels, top + side / 2


def _as_arrays(image: Tensor, labels: Tensor) -> Crop:
    return image.permute(1, 2, 0).contiguous().cpu().numpy(), labels.contiguous().cpu().numpy()
