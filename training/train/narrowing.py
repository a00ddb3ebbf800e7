"""Chooses which units of a backbone's MLPs to keep, and refits each second layer to them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor, nn

from sd_seg_ros.network.backbone import Backbone
from sd_seg_ros.network.tuning import BlockTuning

RIDGE = 1e-3  # of the units' mean variance


@torch.no_grad()
def narrow(backbone: Backbone, batches: Iterable[Tensor]) -> None:
    """Fits the backbone's tuning to its pretrained activations on these normalised images."""
    layers = [block.mlp.fc2 for block in backbone.blocks.blocks]
    moments: dict[int, Tensor] = {}

    def watch(number: int, layer: nn.Module, inputs: tuple[Tensor]) -> None:
        units = nn.functional.pad(inputs[0].flatten(0, 1), (0, 1), value=1.0)
        moments[number] = moments.get(number, 0) + (units.T @ units).double()

    hooks = [each.register_forward_pre_hook(partial(watch, n)) for n, each in enumerate(layers)]
    for images in batches:
        backbone(images, pretrained=True)
    for number, (hook, layer, tuning) in enumerate(
        zip(hooks, layers, backbone.tuning, strict=True)
    ):
        assert isinstance(tuning, BlockTuning)
        hook.remove()
        means = moments[number] / moments[number][-1, -1]
        mean, weight = means[-1, :-1], layer.weight.double()
        covariance = means[:-1, :-1] - mean.outer(mean)
        units, refitted = best_units(weight, covariance, len(tuning.units))
        tuning.units.copy_(units)
        tuning.weight.copy_(refitted)
        tuning.bias.copy_(layer.bias + weight @ mean - refitted @ mean[units])


def best_units(weight: Tensor, covariance: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The inputs to keep, and the weights (outputs, count) that then change the outputs least.

    One at a time, it drops the one that the others can best stand in for (Hassibi and Stork, 1993).
    """
    identity = torch.eye(len(covariance), device=weight.device)
    inverse = (covariance + RIDGE * covariance.diagonal().median() * identity).inverse()
    weight, kept = weight.double().clone(), identity.diagonal() > 0
    for _ in range(len(kept) - count):
        harm = weight.square().sum(0) / inverse.diagonal()
        unit = int(harm.where(kept, torch.inf).argmin())
        stand_ins = inverse[unit] / inverse[unit, unit]
        weight.addr_(weight[:, unit].clone(), stand_ins, alpha=-1)
        inverse.addr_(inverse[:, unit].clone(), stand_ins, alpha=-1)
        kept[unit] = False
    return kept.nonzero()[:, 0], weight[:, kept]
