"""A model's figures on a labelled split, as it is and as other cameras would deliver it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torchvision.transforms.v2 import functional as transforms

from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.safety.scores import Judge
from sd_seg_ros.support.progress import track
from sd_seg_ros.tools.benchmark.machine import peak_memory_mb
from sd_seg_training.data import VOID, Split
from sd_seg_training.data.augment.artefacts import add_noise, demosaic, jpeg
from sd_seg_training.data.labels import counted_as
from sd_seg_training.data.split import spread
from sd_seg_training.evaluation import cost
from sd_seg_training.evaluation.flag_curve import FlagCurve
from sd_seg_training.evaluation.metrics import Confusion, Scorecard

OF_EPISTEMIC = (
    "auroc_epistemic",
    "pavpu",
    "p_accurate_given_certain",
    "p_uncertain_given_inaccurate",
)
EPISTEMIC_LEVELS = {"epistemic_low": 5, "epistemic_usual": 50, "epistemic_high": 95}  # percentiles
SWEEP_PASSES = (1, 2, 4, 8, 16, 32)
SWEEP_MEASURES = ("miou", "class_accuracy", "ece", "weighted_mce")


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


def evaluate(
    segmenter: Segmenter, split: Split, frames: Sequence[int] | None = None
) -> dict[str, Any]:
    """Every measure, on the whole split or on some of its frames."""
    frames = range(len(split)) if frames is None else frames
    scorecard, seconds = Scorecard(split.classes, segmenter.classes), []
    judge = Judge(segmenter)
    flag = FlagCurve(judge.region)
    epistemic = []
    for index in track(frames, f"evaluating at T={segmenter.passes}", len(frames)):
        rgb, truth = split.images[index].numpy(), split.labels[index].numpy()
        segmenter.prepare(truth.shape)
        start = time.perf_counter()
        unscaled = segmenter.unscaled(rgb)
        result = unscaled.resized(truth.shape)
        seconds.append(time.perf_counter() - start)
        flag.add(judge(rgb, unscaled), *scorecard.add(result, truth), truth != VOID)
        epistemic.append(judge.region.of(unscaled.epistemic).mean())
    figures = scorecard.summary() | flag.summary()
    figures |= {name: float(np.percentile(epistemic, q)) for name, q in EPISTEMIC_LEVELS.items()}
    if not segmenter.has_epistemic:  # zeros rank nothing
        figures |= dict.fromkeys(OF_EPISTEMIC, math.nan)
    return {"frames": len(frames), **figures, "time_ms": 1000 * float(np.median(seconds))}


def costs(segmenter: Segmenter) -> dict[str, float]:
    """Memory is the most that this process has held so far."""
    model = segmenter.model
    figures = {
        "parameters": cost.parameters(model.network),
        "gflops": cost.gflops(model.network, model.training_size),
        "peak_memory_mb": peak_memory_mb(),
    }
    if segmenter.device.type == "cuda":
        figures["peak_gpu_memory_mb"] = torch.cuda.max_memory_allocated(segmenter.device) / 1e6
    return figures


def spread_over(split: Split, count: int) -> list[int]:
    """So many of its frames, evenly spaced."""
    return spread(len(split), count)


def sweep(
    segmenter: Segmenter, split: Split, frames: Sequence[int], repeats: int
) -> list[dict[str, float]]:
    """For each T, the mean and standard deviation over trials that draw other masks."""
    options, device = segmenter.options, str(segmenter.device)
    rows = []
    for passes in SWEEP_PASSES:
        seeds = range(options.seed, options.seed + (repeats if passes > 1 else 1))
        others = (
            Segmenter(
                segmenter.model, passes, device, "torch", options.sampling, seed, probabilities=True
            )
            for seed in seeds
        )
        trials = [evaluate(other, split, frames) for other in others]
        row: dict[str, float] = {"passes": passes}
        for name in SWEEP_MEASURES:
            values = [trial[name] for trial in trials]
            row[name] = float(np.mean(values))
            row[f"{name}_std"] = float(np.std(values, ddof=len(values) > 1))
        rows.append(row)
    return rows


def miou_by_camera(segmenter: Segmenter, split: Split) -> dict[str, float]:
    figures, counts_as = {}, counted_as(segmenter.classes, split.classes)
    for name, camera in CAMERAS.items():
        confusion, random = Confusion(len(split.classes)), np.random.default_rng(0)
        for index in track(range(len(split)), name, len(split)):
            rgb = camera(split.images[index].permute(2, 0, 1), random).permute(1, 2, 0).numpy()
            confusion.add(counts_as[segmenter(rgb).labels], split.labels[index].numpy())
        figures[name] = confusion.miou()
    return figures
