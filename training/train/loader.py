"""Brings batches to the device. For a GPU, other processes make them ahead of time."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

Batch = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class _Steps(Dataset[Batch]):
    make: Callable[[int], Batch]

    def __getitem__(self, step: int) -> Batch:
        return self.make(step)


def load_batches(
    make: Callable[[int], Batch], first_step: int, device: torch.device, workers: int | None = None
) -> Iterator[Batch]:
    """The batch of each step from `first_step` on, whatever the number of workers."""
    on_gpu = device.type == "cuda"
    if workers is None:
        cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        workers = max(1, cores - 1) if on_gpu else 0
    if workers:
        cv2.setNumThreads(0)  # its pool of threads does not survive a fork
    loader = DataLoader(
        _Steps(make),
        batch_size=None,
        sampler=itertools.count(first_step),
        num_workers=workers,
        pin_memory=on_gpu,
        multiprocessing_context="fork" if workers else None,  # which shares the frames
        generator=torch.Generator(),  # or it would draw from the global one
    )
    for images, labels in loader:
        yield images.to(device, non_blocking=True), labels.to(device, non_blocking=True)
