"""Labelled frames, in the layout of the 11-class CamVid: `{split}/X.png`, `{split}annot/X.png`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from sd_seg_ros.errors import InputError
from sd_seg_ros.media.images import list_images, read_image
from sd_seg_ros.network.weights import Colour

VOID = 255  # a pixel that counts in no loss and no metric

CAMVID: dict[str, Colour] = {
    "sky": (128, 128, 128),
    "building": (128, 0, 0),
    "pole": (192, 192, 128),
    "road": (128, 64, 128),
    "sidewalk": (0, 0, 192),
    "tree": (128, 128, 0),
    "sign": (192, 128, 128),
    "fence": (64, 64, 128),
    "car": (64, 0, 128),
    "pedestrian": (64, 64, 0),
    "bicyclist": (0, 128, 192),
}


@dataclass(frozen=True)
class Split:
    """Frames of one size, in memory, in the order of their names."""

    images: Tensor  # uint8 (frames, H, W, 3)
    labels: Tensor  # uint8 (frames, H, W): a class, or VOID
    classes: tuple[str, ...]
    colours: tuple[Colour, ...]

    def __len__(self) -> int:
        return len(self.images)

    @property
    def size(self) -> tuple[int, int]:
        return self.images.shape[1], self.images.shape[2]

    def pixel_counts(self) -> Tensor:
        """How many pixels of each class each frame has: (frames, classes)."""
        counts = [frame.flatten().bincount(minlength=VOID + 1) for frame in self.labels]
        return torch.stack(counts)[:, : len(self.classes)]


def load_split(root: Path, split: str) -> Split:
    folder, mask_folder = root / split, root / f"{split}annot"
    for needed in (folder, mask_folder):
        if not needed.is_dir():
            raise InputError(
                f"{needed} is no folder: the data needs {split}/X.png and {split}annot/X.png"
            )
    images: list[np.ndarray] = []
    labels: list[np.ndarray] = []
    for path in list_images(folder):
        image, mask = read_image(path), _read_mask(mask_folder / f"{path.stem}.png")
        if image.shape[:2] != mask.shape:
            raise InputError(f"{path} is {_size(image)}, but its mask is {_size(mask)}")
        if images and image.shape != images[0].shape:
            raise InputError(f"{path} is {_size(image)}, but those before it {_size(images[0])}")
        images.append(image)
        labels.append(mask)
    return Split(
        torch.from_numpy(np.stack(images)),
        torch.from_numpy(np.stack(labels)),
        tuple(CAMVID),
        tuple(CAMVID.values()),
    )


def _read_mask(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as image:  # unlike OpenCV, this keeps a palette's indices
            ids = np.array(image)
    except OSError as error:
        raise InputError(f"cannot read the mask {path}: {error}") from error
    if ids.ndim != 2:
        raise InputError(f"{path} is a colour image; a mask holds one class id a pixel")
    void = (ids == len(CAMVID)) | (ids == VOID)
    if (unknown := ids[(ids > len(CAMVID)) & ~void]).size:
        raise InputError(f"{path} has the id {unknown[0]}; ids go from 0 to {len(CAMVID)} (void)")
    return np.where(void, VOID, ids).astype(np.uint8)


def _size(image: np.ndarray) -> str:
    return f"{image.shape[1]}x{image.shape[0]}"
