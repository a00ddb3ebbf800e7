"""The temperature that makes the passes' mean probabilities honest on held-out frames."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from sd_seg_ros.inference.masks import distinct_paths
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.support.progress import track
from sd_seg_training.data import VOID, Split

FRAMES, PIXELS = 34, 3000  # plenty for one number
CANDIDATES = np.geomspace(0.5, 3, 61)  # 3% apart


@torch.no_grad()
def fit_temperature(segmenter: Segmenter, split: Split) -> float:
    """Minimises the negative log-likelihood of what the segmenter would publish."""
    model, generator = segmenter.model, torch.Generator().manual_seed(0)
    paths = distinct_paths(segmenter.masks)
    shares = torch.tensor([share for _, share in paths])
    masks = {
        name: torch.tensor([path[position] for path, _ in paths])
        for position, name in enumerate(segmenter.masks)
    }
    frames, network = split.labelled(FRAMES), model.network
    likelihood = torch.zeros(len(CANDIDATES))
    for index in track(frames, "fitting the temperature", len(frames)):
        labelled = (split.labels[index] != VOID).nonzero()
        y, x = labelled[torch.randint(len(labelled), (PIXELS,), generator=generator)].T
        image = model.normalise(split.images[index].permute(2, 0, 1))
        tokens = None
        if network.backbone is not None:
            tokens = network.backbone(image[None]).expand(len(paths), -1, -1, -1)
        logits = network(image.repeat(len(paths), 1, 1, 1), masks, tokens)[:, : len(model.classes)]
        corners, weights = _neighbours(logits, y, x, network.output_stride)
        truth = split.labels[index][y, x].long()
        # The true class's probability is 1 / sum(exp(gap / temperature)).
        gaps = corners - corners.gather(1, truth.expand(len(paths), 1, corners.shape[2], -1))
        for number, temperature in enumerate(CANDIDATES):
            probability = 1 / (gaps / temperature).exp().sum(1)
            mean = torch.einsum("p,pkn,kn->n", shares, probability, weights)
            likelihood[number] += (mean + 1e-12).log().sum()
    return round(float(CANDIDATES[likelihood.argmax()]), 3)


def _neighbours(logits: Tensor, y: Tensor, x: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """The logits (passes, classes, K, pixels) whose probabilities a bilinear enlargement mixes at
    each pixel, and their weights (K, pixels)."""
    if stride == 1:
        return logits[:, :, y, x][:, :, None], torch.ones(1, len(y))

    def around(position: Tensor, size: int) -> list[tuple[Tensor, Tensor]]:
        exact = ((position + 0.5) / stride - 0.5).clamp(0, size - 1)
        return [(exact.floor().long(), 1 - exact.frac()), (exact.ceil().long(), exact.frac())]

    pairs = [(r, c) for r in around(y, logits.shape[2]) for c in around(x, logits.shape[3])]
    corners = torch.stack([logits[:, :, row, column] for (row, _), (column, _) in pairs], 2)
    return corners, torch.stack([down * across for (_, down), (_, across) in pairs])
