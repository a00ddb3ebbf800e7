"""Layers that round their inputs and weights to 8 bits, in a form that OpenVINO runs as integers.

A layer's ranges are the lowest and the highest value (2, channels) of each input channel. A
channel is scaled to fill the 8 bits, and its weights are scaled back.
"""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from sd_seg_ros.network.backbone import PREFIX_TOKENS


def round_layers(network: nn.Module, ranges: Mapping[str, Tensor]) -> None:
    """Replaces those layers of a fused network that have ranges."""
    for name, limits in ranges.items():
        parent, _, child = name.rpartition(".")
        layer = network.get_submodule(name)
        kind = RoundedLinear if isinstance(layer, nn.Linear) else RoundedConv
        setattr(network.get_submodule(parent), child, kind(layer, limits))  # type: ignore[arg-type]


@torch.no_grad()
def move_onto_grid(network: nn.Module, ranges: Mapping[str, Tensor]) -> None:
    """Rounds those layers' own weights, so that only their inputs differ between precisions.

    Batch norm scales whole outputs, so folding it in later keeps them on the grid.
    """
    for name, limits in ranges.items():
        layer = network.get_submodule(name)
        if isinstance(layer, nn.Linear):
            linear = RoundedLinear(layer, limits)
            layer.weight.copy_(linear.weight().flatten(1) * linear.gain)
        elif isinstance(layer, nn.Conv2d):
            convolution = RoundedConv(layer, limits)
            layer.weight.copy_((convolution.weight() * convolution.gain).half())  # as it is stored


class RoundedWeight(nn.Module):
    """Gives weights (outputs, inputs, ...) as whole multiples of each output's step.

    A CPU without VNNI adds two neighbouring inputs' products in 16 bits, so those two weights
    together may have 128 steps. `by_pairs` finds the finest step for that; else each has 64.
    """

    def __init__(self, weight: Tensor, by_pairs: bool = False) -> None:
        super().__init__()
        self.weight, largest = weight.contiguous(), 2 * weight
        if by_pairs:
            largest = torch.cat([weight, weight[:, ::2] + weight[:, 1::2]], 1)
        self.steps = largest.abs().flatten(1).amax(1).clamp(min=1e-12) / (127 if by_pairs else 128)
        self.zeros = torch.zeros(len(weight), dtype=torch.int32)

    def forward(self) -> Tensor:
        return torch.fake_quantize_per_channel_affine(
            self.weight, self.steps, self.zeros, 0, -128, 127
        )


class RoundedConv(nn.Module):
    """Zero has the same place in every channel's range, so that padding stays zero."""

    def __init__(self, layer: nn.Conv2d, limits: Tensor) -> None:
        super().__init__()
        low, high = limits
        self.layer, self.zero = layer, round(255 * float(low[0] / (low[0] - high[0])))
        self.gain = 1 / (high - low)[:, None, None]
        self.weight = RoundedWeight(layer.weight / self.gain)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.fake_quantize_per_tensor_affine(x * self.gain, 1 / 255, self.zero, 0, 255)
        layer = self.layer
        return functional.conv2d(x, self.weight(), layer.bias, layer.stride, layer.padding)


class RoundedLinear(nn.Module):
    """For a transformer's tokens (N, tokens, channels).

    Each token's own range fills the 8 bits, so nothing is clipped, however strange. The class and
    register tokens have huge values, and all others read them. So they get 8 more bits, as further
    rows that hold what rounding took. In float32 they would need a second copy of the weights.
    """

    def __init__(self, layer: nn.Linear, limits: Tensor) -> None:
        super().__init__()
        low, high = limits
        self.middle, self.gain = (low + high) / 2, 1 / (high - low)
        self.bias = layer(self.middle)
        # As a convolution, since OpenVINO's product of integer matrices is slow without VNNI
        self.weight = RoundedWeight((layer.weight / self.gain)[:, :, None, None], by_pairs=True)
        self.sums = self.weight().sum((1, 2, 3))

    def forward(self, x: Tensor) -> Tensor:
        x = (x - self.middle) * self.gain
        low = x.amin(2, keepdim=True)
        span = x.amax(2, keepdim=True) - low + 1e-9
        first = (x[:, :PREFIX_TOKENS] - low[:, :PREFIX_TOKENS]) * (255 / span[:, :PREFIX_TOKENS])
        rows = [_rounded(first - first.round() + 0.5), _rounded((x - low) * (1 / span))]
        y = functional.conv2d(torch.cat(rows, 1)[:, None].permute(0, 3, 1, 2), self.weight())
        sizes = [PREFIX_TOKENS, PREFIX_TOKENS, int(x.shape[1]) - PREFIX_TOKENS]
        taken, prefix, patches = y.permute(0, 2, 3, 1)[:, 0].split(sizes, 1)
        y = torch.cat([prefix + (taken - self.sums / 2) * (1 / 255), patches], 1)
        return y * span + (low * self.sums + self.bias)


def _rounded(x: Tensor) -> Tensor:
    """From 0 to 1, in 8 bits."""
    return torch.fake_quantize_per_tensor_affine(x, 1 / 255, 0, 0, 255)
