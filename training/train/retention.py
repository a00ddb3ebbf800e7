"""Keeps a fine-tuned model able to see the classes that none of its new frames shows."""

from __future__ import annotations

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from sd_seg_ros.network.graph import Masks, Network

PULL = 30.0  # the weights' decay towards their first values, in units of the learning rate
DISTILLATION = 0.3


class Retention:
    """Without examples of a class, only staying near the first network preserves it.

    So batch norm keeps its statistics, the weights decay towards their first values, and the
    unseen classes keep their odds wherever the first network ruled them out.
    """

    def __init__(self, network: Network, unseen: Sequence[int], drawn: Sequence[Tensor]) -> None:
        """`drawn` are the random first weights. Any that remain are a new class's."""
        weights = zip(network.parameters(), drawn, strict=True)
        self._trained = [(weight != random.to(weight.device)).float() for weight, random in weights]
        self._network, self._unseen = network, list(unseen)
        self._first = copy.deepcopy(network).eval().requires_grad_(False)

    def hold_statistics(self) -> None:
        for layer in self._network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.eval()

    def loss(self, logits: Tensor, images: Tensor, masks: Masks, tokens: Tensor | None) -> Tensor:
        """Takes the network's logits, and the inputs that gave them."""
        with torch.no_grad():
            before = self._first(images, masks, tokens).float().log_softmax(1)[:, self._unseen]
        now = logits.float().log_softmax(1)[:, self._unseen]
        ruled_out = before.exp().sum(1, keepdim=True) < 0.5
        return DISTILLATION * (functional.huber_loss(now, before, "none") * ruled_out).mean()

    @torch.no_grad()
    def pull_back(self, rate: float) -> None:
        weights = zip(self._network.parameters(), self._first.parameters(), strict=True)
        for (weight, first), trained in zip(weights, self._trained, strict=True):
            weight.lerp_(first, min(1.0, PULL * rate) * trained)
