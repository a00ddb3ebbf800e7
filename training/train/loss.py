"""Cross-entropy, and a loss that stands in for IoU, on a sample of the pixels."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from sd_seg_ros.costmap.costs import OBSTACLE, cost_table, ground_classes
from sd_seg_training.data import VOID
from sd_seg_training.evaluation.metrics import road_users

# Neighbouring pixels say much the same. Lovász sorts its pixels, so it takes fewer than the rest.
LOVASZ_PIXELS = 16_000


def class_weights(pixel_counts: Tensor) -> Tensor:
    return 1 / torch.log(1.15 + pixel_counts / pixel_counts.sum())


def segmentation_loss(
    logits: Tensor,  # (N, classes, H / stride, W / stride)
    labels: Tensor,  # uint8 (N, H, W)
    weights: Tensor | None,
    lovasz_weight: float,
    generator: torch.Generator,
    sample: int,  # pixels; 0 is every one
    doubt: Tensor | None = None,  # see `doubt_on_things`; for logits whose last is `unknown`
    caution: Caution | None = None,
) -> Tensor:
    scores, targets = sampled(logits, labels, sample, generator)
    if (targets == VOID).all():
        return 0 * scores.sum()
    loss = functional.cross_entropy(scores, targets, weights, ignore_index=VOID)
    if caution is not None:
        loss = loss + caution(scores, targets)
    if not lovasz_weight and doubt is None:
        return loss
    scores, targets = sampled(logits, labels, LOVASZ_PIXELS, generator)
    scores, truth = scores.transpose(0, 1).flatten(1), targets.flatten()
    if not (count := (truth != VOID).sum()):
        return loss
    if lovasz_weight:
        loss = loss + lovasz_weight * lovasz(scores.softmax(0).T, truth)
    if doubt is not None:
        loss = loss - (doubt @ scores[:-1].log_softmax(0)) @ (truth == len(doubt)).float() / count
    return loss


def sampled(
    logits: Tensor, labels: Tensor, pixels: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """The enlarged logits and the labels, where random rows and columns of each picture cross.

    Only those logits are computed: to enlarge them all would take a third of a small model's step.
    """
    logits, (count, height, width) = logits.float(), labels.shape
    if not 0 < pixels < labels.numel():
        if logits.shape[2:] != (height, width):
            logits = functional.interpolate(logits, (height, width), mode="bilinear")
        return logits.contiguous(), labels.long()  # a CPU vectorises badly along a few classes

    def lines(side: int, coarse: int) -> tuple[Tensor, Tensor]:
        """One from each of some equal bands, and the weights that interpolate them."""
        bands = max(1, round(side * math.sqrt(pixels / labels.numel())))
        places = torch.arange(bands) + torch.rand(count, bands, generator=generator)
        chosen = (places * (side / bands)).long().clamp(max=side - 1)
        enlarging = functional.interpolate(torch.eye(coarse)[None], side, mode="linear")[0].T
        return chosen.to(labels.device), enlarging[chosen].to(labels.device)[:, None]

    (rows, down), (columns, across) = lines(height, logits.shape[2]), lines(width, logits.shape[3])
    pictures = torch.arange(count, device=labels.device)[:, None, None]
    return down @ logits @ across.mT, labels[pictures, rows[:, :, None], columns[:, None]].long()


class Caution:
    """A further loss for taking a person or a vehicle for ground, since a robot would drive there.

    Where the two are in doubt, it multiplies the odds against ground by about 1 + `weight`.
    """

    def __init__(self, classes: Sequence[str], weight: float) -> None:
        self._weight, self._ground = weight, ground_classes(classes)
        self._road_users = torch.tensor(road_users(classes), dtype=torch.long)

    def __call__(self, scores: Tensor, targets: Tensor) -> Tensor:
        theirs = scores.movedim(1, 0)[:, torch.isin(targets, self._road_users.to(targets.device))]
        others = [index for index in range(len(theirs)) if index not in self._ground]
        surprise = theirs.logsumexp(0) - theirs[others].logsumexp(0)
        return self._weight * surprise.sum() / (targets != VOID).sum()


def doubt_on_things(classes: Sequence[str]) -> Tensor:
    """What the classes' probabilities should be on a thing of none of them.

    They are spread over the obstacles, so that a planner that reads only the labels or the entropy
    does not see a sure road there.
    """
    obstacles = torch.from_numpy(cost_table(classes, "")[: len(classes)] == OBSTACLE).float()
    obstacles[ground_classes(classes)] = 0
    spread = obstacles if obstacles.any() else torch.ones_like(obstacles)
    return spread / spread.sum()


def lovasz(probabilities: Tensor, truth: Tensor) -> Tensor:
    """Berman et al.'s (2018) convex extension of 1 - IoU, over the classes that are present."""
    member = (truth == torch.arange(probabilities.shape[1], device=truth.device)[:, None]).float()
    errors = (member - probabilities.T).abs() * (truth != VOID)  # (classes, pixels)
    order = _worst_first(errors.detach())
    errors, member = errors.gather(1, order), member.gather(1, order)
    size = member.sum(1, keepdim=True)
    # 1 - IoU if the k worst pixels were wrong and all others right, for each k
    lost = 1 - (size - member.cumsum(1)) / (size + (1 - member).cumsum(1))
    increments = lost.diff(dim=1, prepend=torch.zeros_like(lost[:, :1]))
    return (errors * increments).sum(1)[size[:, 0] > 0].mean()


def _worst_first(errors: Tensor) -> Tensor:
    """Each row's order, to 16 bits. A CPU sorts one list of integers several times faster."""
    rows, length = errors.shape
    row = torch.arange(rows, device=errors.device, dtype=torch.int32)[:, None]
    keys = (row << 16) + ((1 - errors) * 0xFFFF).int()
    return keys.flatten().argsort(stable=True).view(rows, length) - length * row
