"""Labelled frames, as training and evaluation see them."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from sd_seg_ros.network.weights import Colour
from sd_seg_training.data.frame_cache import Loaded

VOID = 255  # a pixel that counts in no loss and no metric
RARE_SHARE = 0.03  # of all labelled pixels


@dataclass(frozen=True)
class Split:
    """Frames in the order of their names. They can differ in shape, and may still be on disk."""

    images: Sequence[Tensor] | Tensor  # each uint8 (H, W, 3)
    labels: Sequence[Tensor] | Tensor  # each uint8 (H, W): a class, or VOID
    classes: tuple[str, ...]
    colours: tuple[Colour, ...]
    origins: tuple[int, ...] = ()  # for a mixture: each frame's set, of which 0 is the first

    def __len__(self) -> int:
        return len(self.images)

    @property
    def size(self) -> tuple[int, int]:
        """The commonest (height, width), in a mixture's first set."""
        first = (self.labels[index] for index in np.flatnonzero(self.in_first_set).tolist())
        sizes = Counter((frame.shape[0], frame.shape[1]) for frame in first)
        return sizes.most_common(1)[0][0]

    @property
    def in_first_set(self) -> np.ndarray:
        return np.array(self.origins or [0] * len(self)) == 0

    def only(self, frames: Sequence[int]) -> Split:
        images, labels = ([each[index] for index in frames] for each in (self.images, self.labels))
        return replace(self, images=images, labels=labels, origins=())

    def labelled(self, most: int) -> list[int]:
        """Frames that have a label: so many at most, evenly spaced."""
        frames = [index for index, labels in enumerate(self.labels) if (labels != VOID).any()]
        return [frames[place] for place in spread(len(frames), most)]

    def pixel_counts(self) -> Tensor:
        """How many pixels of each class each frame has: (frames, classes), on the CPU."""
        counts = [frame.flatten().bincount(minlength=VOID + 1) for frame in self.labels]
        return torch.stack(counts)[:, : len(self.classes)].cpu()

    def to(self, device: torch.device) -> Split:
        """The same frames on that device. They stay in its memory if they take under half."""
        if device.type == "cpu":
            return self
        fits = (
            sum(4 * each.numel() for each in self.labels) < torch.cuda.mem_get_info(device)[0] / 2
        )

        def moved(frames: Sequence[Tensor] | Tensor) -> Sequence[Tensor]:
            def move(index: int) -> Tensor:
                return frames[index].to(device)

            lazily = Loaded([partial(move, index) for index in range(len(frames))])
            return list(lazily) if fits else lazily

        return replace(self, images=moved(self.images), labels=moved(self.labels))

    def checksum(self) -> int:
        value = 0
        for frame in (*self.labels, *self.images):
            value = zlib.crc32(frame.cpu().contiguous().numpy().data, value)
        return value


def rare_classes(pixel_counts: np.ndarray) -> np.ndarray:
    return np.flatnonzero((pixel_counts > 0) & (pixel_counts < RARE_SHARE * pixel_counts.sum()))


def spread(count: int, most: int) -> list[int]:
    """So many indices below `count` at most, evenly spaced."""
    return np.unique(np.linspace(0, count - 1, most * bool(count)).round().astype(int)).tolist()
