"""Joins a street's head and a site's, so that teaching the second costs the first nothing.

Where the picture is like the site, some of the street's classes give their probability to the
site's. The others, and all of them elsewhere, are left as they were.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

SITE = "site_"  # begins the names of the second head's steps
EXAMPLES, NEIGHBOURHOOD = 96, 5


class Likeness(nn.Module):
    """From tokens to 0 or 1: whether their neighbourhood is like one of the site's examples."""

    examples: Tensor
    line: Tensor  # the cosine at which it is a half, and the slope there

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("examples", torch.zeros(EXAMPLES, channels, 1, 1))
        self.register_buffer("line", torch.ones(2))

    @staticmethod
    def directions(tokens: Tensor) -> Tensor:
        around = functional.avg_pool2d(tokens, NEIGHBOURHOOD, 1, NEIGHBOURHOOD // 2)
        return around * around.square().sum(1, keepdim=True).rsqrt()

    def cosines(self, tokens: Tensor) -> Tensor:
        return functional.conv2d(self.directions(tokens), self.examples).amax(1, keepdim=True)

    def forward(self, tokens: Tensor) -> Tensor:
        return ((self.cosines(tokens) - self.line[0]) * self.line[1]).sigmoid()


class GiveWay(nn.Module):
    """From both heads' logits to the logarithm of their joint probabilities."""

    giving: Tensor  # 1 for each class that gives way

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.register_buffer("giving", torch.zeros(outputs))

    def forward(self, street: Tensor, site: Tensor, likeness: Tensor) -> Tensor:
        size = [int(side) for side in street.shape[2:]]
        kept = street.softmax(1)
        given = (
            kept
            * self.giving[:, None, None]
            * functional.interpolate(likeness, size, mode="bilinear")
        )
        return (kept - given + given.sum(1, keepdim=True) * site.softmax(1)).clamp(min=1e-6).log()
