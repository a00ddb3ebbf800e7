"""Cross-entropy, and a loss that stands in for IoU, on a sample of the pixels."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from sd_seg_ros.ground.costs import OBSTACLE, cost_table, ground_classes
from sd_seg_training.data import VOID

# Neighbouring pixels say much the same, and on a CPU the loss over all of them costs a fifth
# of a step. Lovász sorts its pixels, so it takes fewer still.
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
) -> Tensor:
    if logits.shape[2:] != labels.shape[1:]:
        logits = functional.interpolate(logits.float(), labels.shape[1:], mode="bilinear")
    rows, flat = logits.permute(0, 2, 3, 1).flatten(0, 2), labels.flatten()

    def drawn(count: int) -> tuple[Tensor, Tensor]:
        pixels = torch.randint(len(flat), (count,), generator=generator).to(flat.device)
        pixels = pixels[flat[pixels] != VOID]
        return rows.index_select(0, pixels).float(), flat[pixels].long()

    if sample:
        chosen, truth = drawn(sample)
        scores, targets = chosen.T[None], truth[None]
    else:
        scores, targets = logits.float(), labels.long()
    if (targets == VOID).all():
        return 0 * rows.float().sum()
    by_class = scores.contiguous()  # a CPU vectorises badly along a few classes
    loss = functional.cross_entropy(by_class, targets, weights, ignore_index=VOID)
    if not sample and (lovasz_weight or doubt is not None):
        chosen, truth = drawn(LOVASZ_PIXELS)
    if lovasz_weight and len(truth):
        probabilities = chosen[:LOVASZ_PIXELS].softmax(1)
        loss = loss + lovasz_weight * lovasz(probabilities, truth[:LOVASZ_PIXELS])
    if doubt is not None and len(truth):
        of_classes = chosen[truth == len(doubt), :-1].log_softmax(1)
        loss = loss - (of_classes @ doubt).sum() / len(truth)
    return loss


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
    member = functional.one_hot(truth, probabilities.shape[1]).T  # (classes, pixels)
    errors, order = (member - probabilities.T).abs().contiguous().sort(1, descending=True)
    member = member.gather(1, order)
    size = member.sum(1, keepdim=True)
    # 1 - IoU if the k worst pixels were wrong and all others right, for each k
    lost = 1 - (size - member.cumsum(1)) / (size + (1 - member).cumsum(1))
    increments = lost.diff(dim=1, prepend=torch.zeros_like(lost[:, :1]))
    return (errors * increments).sum(1)[size[:, 0] > 0].mean()
