"""Model labels for frames that have no mask, or a mask that leaves the class open."""

from __future__ import annotations

import copy
import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import accumulate
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sd_seg_ros.media.images import write_image
from sd_seg_ros.network.weights import Model
from sd_seg_ros.segmentation import resize_frame, working_size
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import cache_folder
from sd_seg_ros.support.progress import track
from sd_seg_training.data import VOID, Split
from sd_seg_training.data.labels import LabelTable, counted_as
from sd_seg_training.precision import training_dtype
from sd_seg_training.train.feature_extractor import FeatureExtractor

GPU_BATCH = 16


class Teacher:
    """Draws each pixel's label from the model's probabilities, times its mask's likelihood.

    Logits are coarser than pixels, so a student sees the teacher's doubt in an ordinary mask, and
    thin things survive that the most probable label would wipe out. A label one past the last
    class is `unknown`.
    """

    def __init__(self, model: Model, classes: Sequence[str], device: torch.device) -> None:
        try:
            columns = [*counted_as(model.classes, classes).tolist(), len(classes)]
        except InputError as error:
            raise InputError(str(error).replace("model's", "teacher's")) from error
        outputs = len(model.classes) + model.network.has_unknown
        self._to_classes = torch.eye(len(classes) + 1, device=device)[:, columns[:outputs]]
        self._model, self._device, self._classes = model, device, tuple(classes)
        self._network, self._extractor = copy.deepcopy(model.network).to(device), None
        if model.network.backbone is not None:
            self._extractor = FeatureExtractor(model, device, training_dtype("auto", device))
        self._folder = cache_folder() / "labels" / model.fingerprint

    def labels(self, rgb: np.ndarray) -> np.ndarray:
        """For a frame with no mask."""
        frame = torch.from_numpy(rgb), torch.full(rgb.shape[:2], VOID, dtype=torch.uint8)
        likelihood = LabelTable(len(self._classes)).likelihood
        if not (path := self._path(*frame, likelihood)).exists():
            self._draw([frame], likelihood, [path])
        return _read(path)

    def completed(self, frames: Split, likelihood: np.ndarray) -> Iterator[np.ndarray]:
        """Each frame's full mask. They are cached, for a resumed run and for other students.

        All are drawn before the first is read, since masks that are allocated between the network's
        large tensors fragment the heap.
        """
        paths, missing = [], defaultdict(list)
        for index, frame in enumerate(zip(frames.images, frames.labels, strict=True)):
            paths.append(self._path(*frame, likelihood))
            if not paths[-1].exists():
                missing[frame[1].shape].append(index)
        size = GPU_BATCH if self._device.type == "cuda" else 1
        batches = [
            each[n : n + size] for each in missing.values() for n in range(0, len(each), size)
        ]
        for batch in track(batches, "labelling", len(batches)):
            pairs = [(frames.images[index], frames.labels[index]) for index in batch]
            self._draw(pairs, likelihood, [paths[index] for index in batch])
        return map(_read, paths)

    def _path(self, image: Tensor, mask: Tensor, likelihood: np.ndarray) -> Path:
        digest = hashlib.sha256(repr((self._classes, tuple(image.shape))).encode())
        for values in (image.numpy(), mask.numpy(), likelihood):
            digest.update(np.ascontiguousarray(values).data)
        return self._folder / f"{digest.hexdigest()[:32]}.png"

    @torch.no_grad()
    def _draw(
        self, frames: list[tuple[Tensor, Tensor]], likelihood: np.ndarray, paths: Sequence[Path]
    ) -> None:
        model, device, size = self._model, self._device, frames[0][1].shape
        working = working_size((size[0], size[1]), model.training_size)
        scaled = np.stack([resize_frame(image.numpy(), working) for image, _ in frames])
        images = torch.from_numpy(scaled).to(device).permute(0, 3, 1, 2)
        tokens = self._extractor(images).float() if self._extractor else None
        logits = self._network(model.normalise(images), None, tokens) / model.temperature
        logits = functional.interpolate(logits.contiguous(), size, mode="bilinear")
        by_label = torch.from_numpy(likelihood).to(device).T
        for each, (_, mask), path in zip(logits, frames, paths, strict=True):
            prior = self._to_classes @ each.softmax(0).flatten(1) + 1e-20
            values = mask.to(device).flatten().int()
            # Class by class, since a CPU is slow to index and sum across the first axis.
            weights = (
                p * row.index_select(0, values) for p, row in zip(prior, by_label, strict=True)
            )
            below = list(accumulate(weights))
            generator = torch.Generator(device).manual_seed(int(path.stem[:15], 16))
            drawn = below[-1] * (1 - torch.rand(len(values), generator=generator, device=device))
            labels = reduce(torch.add, ((total < drawn).byte() for total in below))
            write_image(path, labels.view(size).cpu().numpy())


def _read(path: Path) -> np.ndarray:
    if (labels := cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)) is None:
        raise InputError(f"{path} is damaged: delete it, and the teacher labels that frame again")
    return labels
