"""A limited supply of crops, kept on disk with the backbone's tokens.

A frozen backbone takes most of a step on a CPU. So it sees each crop once, and the head sees it
several times.
"""

from __future__ import annotations

import shutil
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import write_atomically
from sd_seg_training.data.augment.crops import Crops
from sd_seg_training.train.feature_extractor import FeatureExtractor


class CropCache:
    """Crop number n depends on the seed and n alone, so a lost file is simply made again."""

    def __init__(
        self, crops: Crops, extractor: FeatureExtractor, size: int, seed: int, folder: Path
    ) -> None:
        self._crops, self._extractor, self._size, self._seed = crops, extractor, size, seed
        self.folder = folder

    def batch(self, places: range) -> tuple[Tensor, Tensor, Tensor]:
        """Images, labels and tokens at these places of an endless, shuffled list of the crops."""
        entries = []
        for place in places:
            epoch, index = divmod(place, self._size)
            order = np.random.default_rng([self._seed, epoch, 5]).permutation(self._size)
            entries.append(self._entry(int(order[index])))
        images, labels, tokens = (
            torch.stack([entry[name] for entry in entries])
            for name in ("image", "labels", "tokens")
        )
        return images, labels, tokens.permute(0, 3, 1, 2)

    def _entry(self, number: int) -> dict[str, Tensor]:
        path = self.folder / f"{number}.safetensors"
        if path.exists():
            return safetensors.torch.load_file(path)
        image, labels = self._crops.sample(np.random.default_rng([self._seed, number, 4]))
        tokens = self._extractor(image[None])[0].permute(1, 2, 0).half()
        entry = {"image": image, "labels": labels, "tokens": tokens}
        entry = {name: tensor.cpu().contiguous() for name, tensor in entry.items()}
        data = safetensors.torch.save(entry)
        self._check_room(len(data))
        write_atomically(path, data)
        return entry

    def _check_room(self, entry_bytes: int) -> None:
        """Before the first crop, not after an hour."""
        if self.folder.exists():
            return
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        needed, free = self._size * entry_bytes, shutil.disk_usage(self.folder.parent).free
        if needed > free:
            raise InputError(
                f"{self._size} crops need {needed / 1e9:.1f} GB in {self.folder}, and "
                f"{free / 1e9:.1f} GB are free: lower the recipe's distinct_crops"
            )
