"""The paper's batches: whole frames, each once an epoch, flipped, jittered and zoomed."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as transforms

from sd_seg_training.data import VOID, Split
from sd_seg_training.distributed import ONE_PROCESS, Processes
from sd_seg_training.recipe import Recipe


def turn_hue(image: Tensor, turns: float) -> Tensor:
    """torchvision's `adjust_hue` for uint8 (3, H, W), without its slow trip through HSV."""
    red, green, blue = channels = image.float()
    top = channels.amax(0)
    chroma = top - channels.amin(0)
    hue = torch.where(top == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    hue = torch.where(top == red, green - blue, hue) / (6 * chroma.clamp(min=1))
    # A channel is full within a sixth of a turn of its own hue, and least beyond a third.
    away = hue + (turns - torch.arange(3, device=image.device)[:, None, None] / 3)
    fading = away.sub_(away.round()).abs_().mul_(6).sub_(1).clamp_(0, 1)
    return top.addcmul(chroma, fading, value=-1).round_().to(torch.uint8)


JITTER = (
    (transforms.adjust_brightness, 0.8, 1.2),
    (transforms.adjust_contrast, 0.8, 1.2),
    (transforms.adjust_saturation, 0.8, 1.2),
    (turn_hue, -0.1, 0.1),
)


class Frames:
    """A batch depends on the seed and the step alone, however many processes share it."""

    def __init__(
        self, split: Split, recipe: Recipe, seed: int, processes: Processes = ONE_PROCESS
    ) -> None:
        self._split, self._recipe, self._seed, self._processes = split, recipe, seed, processes
        self._size = list(split.size)

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """Images, uint8 (N, 3, H, W), and their labels, uint8 (N, H, W)."""
        count, size = len(self._split), self._recipe.batch_size
        epoch, number = divmod(step, self._recipe.steps_per_epoch(count))
        order = np.random.default_rng([self._seed, epoch, 2]).permutation(count)
        # An epoch's last batch is short, but no process may be left without a frame.
        start = number * size
        places = range(start, max(min(start + size, count), start + self._processes.size))
        samples = [
            self._sample(order[place % count], np.random.default_rng([self._seed, epoch, 3, place]))
            for place in places[self._processes.rank :: self._processes.size]
        ]
        images, labels = zip(*samples, strict=True)
        return torch.stack(images), torch.stack(labels)

    def _sample(self, index: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        image, labels = self._split.images[index].permute(2, 0, 1), self._split.labels[index][None]
        if random.random() < 0.5:
            image, labels = image.flip(-1), labels.flip(-1)
        image = image.contiguous()
        for choice in random.permutation(len(JITTER)):
            adjust, low, high = JITTER[choice]
            image = adjust(image, random.uniform(low, high))

        # A window of this many times the frame's size. Outside the frame it is black, and void.
        scale = random.uniform(self._recipe.min_scale, self._recipe.max_scale)
        spare = (scale - 1) * np.array(labels.shape[:0:-1])
        before = random.random(2) * spare
        margins = [int(margin) for margin in (*before, *(spare - before))]
        image = transforms.resize(transforms.pad(image, margins), self._size)
        labels = transforms.pad(labels, margins, VOID)
        return image, transforms.resize(labels, self._size, InterpolationMode.NEAREST_EXACT)[0]
