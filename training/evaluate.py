"""A model's figures on a labelled split, as it is and as other cameras would deliver it."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor
from torchvision.transforms.v2 import functional as transforms

from sd_seg_ros.errors import InputError
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.progress import track
from sd_seg_training.artefacts import add_noise, demosaic, jpeg
from sd_seg_training.data import Split
from sd_seg_training.metrics import Confusion, Scorecard


def _through_yuv(image: Tensor) -> Tensor:
    rgb = image.permute(1, 2, 0).contiguous().numpy()
    even = np.pad(rgb, ((0, len(rgb) % 2), (0, rgb.shape[1] % 2), (0, 0)), "edge")
    back = cv2.cvtColor(cv2.cvtColor(even, cv2.COLOR_RGB2YUV_I420), cv2.COLOR_YUV2RGB_I420)
    return torch.from_numpy(back[: len(rgb), : rgb.shape[1]]).permute(2, 0, 1)


def _rescaled(image: Tensor) -> Tensor:
    size = list(image.shape[1:])
    return transforms.resize(transforms.resize(image, [4 * side // 3 for side in size]), size)


CAMERAS: dict[str, Callable[[Tensor, np.random.Generator], Tensor]] = {
    "jpeg 75": lambda image, _: jpeg(image, 75),
    "demosaic": lambda image, _: demosaic(image),
    "noise 5": lambda image, random: add_noise(image, 5, random),
    "yuv 4:2:0": lambda image, _: _through_yuv(image),
    "rescaled": lambda image, _: _rescaled(image),
}


def evaluate(segmenter: Segmenter, split: Split) -> dict[str, object]:
    if tuple(segmenter.classes) != split.classes:
        raise InputError(
            f"the model's classes ({', '.join(segmenter.classes)}) are not the data's "
            f"({', '.join(split.classes)})"
        )
    scorecard = Scorecard(segmenter.classes)
    for index in track(range(len(split)), "evaluating", len(split)):
        scorecard.add(segmenter(split.images[index].numpy()), split.labels[index].numpy())
    return scorecard.summary()


def miou_by_camera(segmenter: Segmenter, split: Split) -> dict[str, float]:
    figures = {}
    for name, camera in CAMERAS.items():
        confusion, random = Confusion(len(split.classes)), np.random.default_rng(0)
        for index in track(range(len(split)), name, len(split)):
            rgb = camera(split.images[index].permute(2, 0, 1), random).permute(1, 2, 0).numpy()
            confusion.add(segmenter(rgb).labels, split.labels[index].numpy())
        figures[name] = confusion.miou()
    return figures
