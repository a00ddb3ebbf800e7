"""Muon (Jordan et al., 2024) for the dense convolutions, AdamW for the rest.

torch's own Muon takes matrices only, needs torch 2.9 and works in bfloat16, which many CPUs lack.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from sd_seg_ros.network.graph import Network
from sd_seg_training.recipe import Recipe

MOMENTUM = 0.95
ADAMW_STEP_RMS = 0.2  # what an AdamW step comes to, so that both can share a learning rate


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose step is made orthogonal."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            by_shape = defaultdict(list)  # a GPU takes as long for many small matrices as for one
            for weight in group["params"]:
                by_shape[weight.shape].append(weight)
            for weights in by_shape.values():
                self._step(weights, group["lr"], group["weight_decay"])

    def _step(self, weights: list[Tensor], rate: float, decay: float) -> None:
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["velocity"] = torch.zeros_like(weight)
        velocities = [self.state[weight]["velocity"] for weight in weights]
        gradients: list[Any] = [weight.grad for weight in weights]
        torch._foreach_mul_(velocities, MOMENTUM)
        torch._foreach_add_(velocities, gradients)
        ahead = torch.stack(gradients).add_(torch.stack(velocities), alpha=MOMENTUM)
        updates = orthogonalise(ahead.flatten(2))
        size = ADAMW_STEP_RMS * max(updates.shape[1:]) ** 0.5
        torch._foreach_mul_(weights, 1 - rate * decay)
        torch._foreach_sub_(weights, updates.reshape(ahead.shape).unbind(), alpha=rate * size)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value of (N, rows, columns) near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
    return x


def build_optimisers(network: Network, classes: int, recipe: Recipe) -> list[torch.optim.Optimizer]:
    if recipe.optimiser == "rmsprop":  # the paper's: torch's defaults, and decay on every weight
        return [torch.optim.RMSprop(network.parameters(), weight_decay=recipe.weight_decay)]
    # The layers that read pixels or give logits are no hidden matrices: they go to AdamW.
    dense = [
        layer.weight
        for layer in network.modules()
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d)
        and layer.weight.requires_grad
        and layer.groups == 1
        and layer.in_channels > 3
        and layer.out_channels != classes
        and not (network.has_unknown and layer.bias is not None)
    ]
    taken = set(dense)
    rest = [weight for weight in network.parameters() if weight not in taken]
    return [
        Muon(dense, recipe.weight_decay),
        torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0.01, foreach=True),
    ]
