"""Two numbers that make the passes' mean probabilities honest on held-out frames."""

from __future__ import annotations

import copy
import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sd_seg_ros.inference.masks import distinct_paths, stratified_masks
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.network.weights import Model
from sd_seg_ros.support.progress import track
from sd_seg_training.data import VOID, Split

log = logging.getLogger(__name__)

FRAMES, MOST_FRAMES = 34, 170  # of each set, and of all
PIXELS = 102_000  # of all frames: plenty for two numbers
CANDIDATES = np.geomspace(0.5, 3, 61)  # 3% apart
OFFSETS = np.linspace(-1.6, 1.6, 33)  # few obstacles are held out, so 5 times the odds at most
LEAST_OBSTACLES = 10  # frames that show one, to fit `unknown` to


class Sample(NamedTuple):
    """Pixels of one frame. Each is a mix of K logits' probabilities, in each distinct pass."""

    logits: Tensor  # (passes, outputs, K, pixels)
    weights: Tensor  # (passes, K, pixels)
    likelihood: Tensor  # of each pixel's label: (classes + 1, pixels)


def with_honest_probabilities(model: Model, split: Split, device: str = "cpu") -> Model:
    """Fits the temperature, and then `unknown` if the split's masks show real obstacles."""
    samples = draw_samples(model, split, device)
    model = replace(model, temperature=fit_temperature(model, samples))
    log.info("the temperature is %g", model.temperature)
    obstacles = np.count_nonzero(split.counts_with_unknown[:, -1])
    if model.network.has_unknown and obstacles >= LEAST_OBSTACLES:
        offset = fit_unknown_offset(model, samples)
        log.info("the logit of `unknown` is moved by %g", offset)
        model = with_unknown_offset(model, offset)
    return model


def fit_temperature(model: Model, samples: Sequence[Sample]) -> float:
    """Minimises the negative log-likelihood of what a segmenter would publish."""
    total, classes = np.zeros(len(CANDIDATES)), len(model.classes)
    for logits, weights, likelihood in samples:
        allowed = likelihood[:classes]
        for number, temperature in enumerate(CANDIDATES):
            probabilities = (logits[:, :classes] / temperature).softmax(1)
            mean = (probabilities * weights[:, None]).sum((0, 2))
            total[number] += ((mean * allowed).sum(0) + 1e-12).log()[allowed.any(0)].sum().item()
    return round(float(CANDIDATES[total.argmax()]), 3)


def fit_unknown_offset(model: Model, samples: Sequence[Sample]) -> float:
    """What to add to the logit of `unknown`, for the likeliest account of the real obstacles.

    They are set against the ground, since to call a cupboard unknown is harmless. Where a label
    leaves the class open, a pixel counts by how likely the model then finds it to be ground.
    """
    total, ground = np.zeros(len(OFFSETS)), list(model.ground or range(len(model.classes)))
    for logits, weights, likelihood in samples:
        logits, named = logits / model.temperature, likelihood == 1
        odds = logits[:, -1] - logits[:, :-1].logsumexp(1)
        is_thing = named[-1] & (named.sum(0) == 1)
        classes = (logits[:, :-1].softmax(1) * weights[:, None]).sum((0, 2)) * named[:-1]
        as_ground = ~named[-1] * classes[ground].sum(0) / classes.sum(0).clamp(min=1e-12)
        for number, offset in enumerate(OFFSETS):
            mean = ((odds + offset).sigmoid() * weights).sum((0, 1)).clamp(1e-6, 1 - 1e-6)
            total[number] += (is_thing * mean.log() + as_ground * (1 - mean).log()).sum().item()
    return round(float(OFFSETS[total.argmax()]), 1)


@torch.no_grad()
def with_unknown_offset(model: Model, offset: float) -> Model:
    """Adds it to the bias of the last layer that gives logits."""
    network = copy.deepcopy(model.network)
    biases = [each.bias for each in network.modules() if isinstance(each, nn.Conv2d)]
    last = [bias for bias in biases if bias is not None][-1]
    last.view(len(model.classes) + 1, -1)[-1] += offset * model.temperature
    return replace(model, network=network)


@torch.no_grad()
def draw_samples(model: Model, split: Split, device: str = "cpu") -> list[Sample]:
    generator = torch.Generator().manual_seed(DEFAULTS.seed)
    drawn = stratified_masks(model.network, DEFAULTS.passes, generator)
    paths = distinct_paths(drawn)
    shares = torch.tensor([share for _, share in paths], device=device)[:, None, None]
    masks = {name: torch.tensor([path[n] for path, _ in paths]) for n, name in enumerate(drawn)}
    network = copy.deepcopy(model.network).to(device)
    likelihood = torch.from_numpy(split.labels_table.likelihood).to(device).T
    frames = split.labelled(min(MOST_FRAMES, FRAMES * max(1, len(set(split.origins)))))
    samples, pixels = [], PIXELS // max(FRAMES, len(frames))
    for index in track(frames, "fitting the temperature", len(frames)):
        labels = split.labels[index].to(device)
        labelled = (labels != VOID).nonzero()
        y, x = labelled[torch.randint(len(labelled), (pixels,), generator=generator)].T
        image = model.normalise(split.images[index].to(device).permute(2, 0, 1))
        corners, weights = _neighbours(network(image[None], masks), y, x, network.output_stride)
        samples.append(Sample(corners, shares * weights, likelihood[:, labels[y, x].long()]))
    return samples


def _neighbours(logits: Tensor, y: Tensor, x: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """The logits (passes, classes, K, pixels) whose probabilities a bilinear enlargement mixes at
    each pixel, and their weights (K, pixels)."""
    if stride == 1:
        return logits[:, :, y, x][:, :, None], logits.new_ones(1, len(y))

    def around(position: Tensor, size: int) -> list[tuple[Tensor, Tensor]]:
        exact = ((position + 0.5) / stride - 0.5).clamp(0, size - 1)
        return [(exact.floor().long(), 1 - exact.frac()), (exact.ceil().long(), exact.frac())]

    pairs = [(r, c) for r in around(y, logits.shape[2]) for c in around(x, logits.shape[3])]
    corners = torch.stack([logits[:, :, row, column] for (row, _), (column, _) in pairs], 2)
    return corners, torch.stack([down * across for (_, down), (_, across) in pairs])
