"""Cross-entropy, and a loss that stands in for IoU, on a sample of the pixels."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from sd_seg_ros.costmap.costs import OBSTACLE, cost_table, free_classes, ground_classes
from sd_seg_training.data import VOID, Split
from sd_seg_training.evaluation.metrics import road_users
from sd_seg_training.recipe import Recipe

# Neighbouring pixels say much the same. Lovász sorts its pixels, so it takes fewer than the rest.
LOVASZ_PIXELS, LOVASZ_SHARE = 16_000, 0.16
THINGS_WEIGHT = 4.0  # about that of a class with as many pixels


class SegmentationLoss(nn.Module):
    """A label that names several classes is satisfied by any of them: see `data.labels`."""

    likelihood: Tensor  # (outputs, label values)
    weights: Tensor  # (label values,)
    labelled: Tensor  # the same without the class weights: 1 or 0
    cautious: Tensor  # likewise: 1 for what a robot must not take for ground
    is_ground: Tensor  # (outputs,)
    is_free: Tensor  # likewise
    sides: Tensor  # (2, label values): 1 for what is surely free ground, and for what is surely not
    doubt: Tensor  # see `doubt_on_things`

    def __init__(self, split: Split, recipe: Recipe, has_unknown: bool) -> None:
        super().__init__()
        self._recipe, self._has_unknown, classes = recipe, has_unknown, len(split.classes)
        table, outputs = split.labels_table, classes + has_unknown
        likelihood, main = torch.from_numpy(table.likelihood.T[:outputs]), torch.tensor(table.main)
        labelled = likelihood.any(0) & (torch.arange(VOID + 1) != VOID)
        counts = torch.from_numpy(split.frame_odds(recipe.first_set) @ split.pixel_counts().numpy())
        weights = torch.full((VOID + 1,), float(class_weights(counts).min()))
        weights[:classes], weights[classes] = class_weights(counts), THINGS_WEIGHT
        hazards = torch.tensor([*road_users(split.classes), *range(classes, outputs)])
        ground = torch.tensor(ground_classes(split.classes))
        is_free = torch.isin(torch.arange(outputs), torch.tensor(free_classes(split.classes)))
        named = likelihood == 1
        for name, values in {
            "likelihood": likelihood.where(labelled, 1),
            "weights": weights[main.long()] * labelled,
            "labelled": labelled.float(),
            "cautious": torch.isin(main, hazards).float(),
            "is_ground": torch.isin(torch.arange(outputs), ground),
            "is_free": is_free,
            "sides": torch.stack([~named[~is_free].any(0), ~named[is_free].any(0)])
            * labelled
            * 1.0,
            "doubt": doubt_on_things(split.classes),
        }.items():
            self.register_buffer(name, values)

    def forward(
        self, logits: Tensor, labels: Tensor, weighted: bool, generator: torch.Generator
    ) -> Tensor:
        """Takes (N, outputs, H / stride, W / stride) and uint8 (N, H, W)."""
        recipe = self._recipe
        log_p, values = _flat(logits, labels, recipe.loss_pixels, generator)
        weights = (self.weights if weighted else self.labelled)[values]
        surprise = -(log_p + self.likelihood.log()[:, values]).logsumexp(0)
        loss = surprise @ weights / weights.sum().clamp(min=1)
        pixels = self.labelled[values].sum().clamp(min=1)
        if recipe.free_weight:  # a small network has no room to learn every class equally well
            sides = torch.stack([_log_sum(log_p, self.is_free), _log_sum(log_p, ~self.is_free)])
            loss = loss - recipe.free_weight * (sides * self.sides[:, values]).sum() / pixels
        if recipe.caution:  # in doubt, the odds against ground grow by caution / (1 + free_weight)
            not_ground = _log_sum(log_p, ~self.is_ground)
            loss = loss - recipe.caution * (not_ground @ self.cautious[values]) / pixels
        if not recipe.lovasz_weight and not self._has_unknown:
            return loss
        sample = max(LOVASZ_PIXELS, round(LOVASZ_SHARE * recipe.loss_pixels))
        log_p, values = _flat(logits, labels, sample, generator)
        likelihood = self.likelihood[:, values]
        member = (likelihood == 1) & ((likelihood == 1).sum(0) == 1)
        if recipe.lovasz_weight:
            loss = loss + recipe.lovasz_weight * lovasz(log_p.exp(), member, likelihood == 0)
        if self._has_unknown:
            pixels = self.labelled[values].sum().clamp(min=1)
            loss = loss - (self.doubt @ log_p[:-1].log_softmax(0)) @ member[-1].float() / pixels
        return loss


def class_weights(pixel_counts: Tensor) -> Tensor:
    return 1 / torch.log(1.15 + pixel_counts / pixel_counts.sum())


def _log_sum(log_p: Tensor, outputs: Tensor) -> Tensor:
    """The log-probability of any of these outputs, for each pixel."""
    return log_p.masked_fill(~outputs[:, None], -1e4).logsumexp(0)


def _flat(
    logits: Tensor, labels: Tensor, pixels: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """The log-probabilities (outputs, pixels) and the labels (pixels,) of a sample."""
    scores, values = sampled(logits, labels, pixels, generator)
    return scores.transpose(0, 1).flatten(1).log_softmax(0), values.flatten()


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
        chosen = chosen.to(labels.device, non_blocking=True)  # or it would wait for a GPU
        identity = torch.eye(coarse, device=labels.device)[None]
        return chosen, functional.interpolate(identity, side, mode="linear")[0].T[chosen][:, None]

    (rows, down), (columns, across) = lines(height, logits.shape[2]), lines(width, logits.shape[3])
    pictures = torch.arange(count, device=labels.device)[:, None, None]
    return down @ logits @ across.mT, labels[pictures, rows[:, :, None], columns[:, None]].long()


def doubt_on_things(classes: Sequence[str]) -> Tensor:
    """What the classes' probabilities should be on a thing of none of them.

    They are spread over the obstacles, so that a planner that reads only the labels or the entropy
    does not see a sure road there.
    """
    obstacles = torch.from_numpy(cost_table(classes, "")[: len(classes)] == OBSTACLE).float()
    obstacles[ground_classes(classes)] = 0
    spread = obstacles if obstacles.any() else torch.ones_like(obstacles)
    return spread / spread.sum()


def lovasz(probabilities: Tensor, member: Tensor, other: Tensor) -> Tensor:
    """Berman et al.'s (2018) convex extension of 1 - IoU, over the classes that are present.

    All are (classes, pixels). A pixel counts for a class if it is surely a `member`, or surely
    of some `other` class.
    """
    errors = (member.float() - probabilities).abs() * (member | other)
    order = _worst_first(errors.detach())
    errors, member = errors.gather(1, order), member.gather(1, order).float()
    size = member.sum(1, keepdim=True)
    # 1 - IoU if the k worst pixels were wrong and all others right, for each k
    lost = 1 - (size - member.cumsum(1)) / (size + (1 - member).cumsum(1))
    increments = lost.diff(dim=1, prepend=torch.zeros_like(lost[:, :1]))
    present = (size[:, 0] > 0).float()
    return (errors * increments).sum(1) @ present / present.sum().clamp(min=1)


def _worst_first(errors: Tensor) -> Tensor:
    """Each row's order, to 16 bits. A CPU sorts one list of integers several times faster."""
    rows, length = errors.shape
    row = torch.arange(rows, device=errors.device, dtype=torch.int32)[:, None]
    keys = (row << 16) + ((1 - errors) * 0xFFFF).int()
    return keys.flatten().argsort(stable=True).view(rows, length) - length * row
