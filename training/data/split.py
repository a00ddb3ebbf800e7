"""Labelled frames, as training and evaluation see them."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor

from sd_seg_ros.network.weights import Colour
from sd_seg_training.data.labels import VOID, LabelTable
from sd_seg_training.set_config import SetConfig

RARE_SHARE = 0.03  # of all labelled pixels


@dataclass(frozen=True)
class Split:
    """Frames in the order of their names. They can differ in shape, and may still be on disk."""

    images: Sequence[Tensor] | Tensor  # each uint8 (H, W, 3)
    labels: (
        Sequence[Tensor] | Tensor
    )  # each uint8 (H, W): a class, VOID or another value of `table`
    classes: tuple[str, ...]
    colours: tuple[Colour, ...]
    origins: tuple[int, ...] = ()  # for a mixture: each frame's set, of which 0 is the first
    table: LabelTable | None = None  # for labels that name no single class
    sets: tuple[SetConfig, ...] = ()  # for a mixture: each origin's settings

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

    @property
    def labels_table(self) -> LabelTable:
        return self.table or LabelTable(len(self.classes))

    def pixel_counts(self) -> Tensor:
        """How many pixels of each class each frame has: (frames, classes), on the CPU."""
        return torch.from_numpy(self.counts_with_unknown[:, :-1])

    @cached_property
    def counts_with_unknown(self) -> np.ndarray:
        """The same with a last column for `unknown`. A label counts as its main class."""
        counts = np.array([value_counts(frame) for frame in self.labels])
        main = self.labels_table.main[:VOID, None] == np.arange(len(self.classes) + 1)
        return counts[:, :VOID] @ main

    def frame_odds(self, first_set: float) -> np.ndarray:
        """The share of the crops that each frame gives: by its set's weight, if sets have any."""
        groups, shares = (~self.in_first_set).astype(int), [first_set, 1 - first_set]
        if self.origins and any(each.weight for each in self.sets):
            groups, shares = np.array(self.origins), [each.weight or 1 for each in self.sets]
        odds = np.array(shares)[groups] / np.bincount(groups)[groups]
        return odds / odds.sum()

    def checksum(self) -> int:
        value = 0
        for frame in (*self.labels, *self.images):
            value = zlib.crc32(frame.cpu().contiguous().numpy().data, value)
        return value


def value_counts(labels: Tensor) -> np.ndarray:
    """How often each of the 256 values occurs in a mask."""
    return cv2.calcHist([labels.numpy()], [0], None, [VOID + 1], [0, VOID + 1]).ravel().astype(int)


def rare_classes(pixel_counts: np.ndarray) -> np.ndarray:
    return np.flatnonzero((pixel_counts > 0) & (pixel_counts < RARE_SHARE * pixel_counts.sum()))


def spread(count: int, most: int) -> list[int]:
    """So many indices below `count` at most, evenly spaced."""
    return np.unique(np.linspace(0, count - 1, most * bool(count)).round().astype(int)).tolist()
