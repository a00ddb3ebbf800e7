"""The layers that the networks are assembled from."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from sd_seg_ros.network.graph import crop


def conv(
    inputs: int,
    outputs: int,
    kernel: int = 1,
    *,
    stride: int = 1,
    groups: int = 1,
    upsample: bool = False,
    relu: bool = True,
) -> nn.Sequential:
    """Convolution, batch norm and ReLU. `upsample` doubles the size by a transposed one."""
    padding = kernel // 2
    layer: nn.Module
    if upsample:
        layer = nn.ConvTranspose2d(inputs, outputs, kernel, 2, padding, 1, groups, bias=False)
    else:
        layer = nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)
    activation = [nn.ReLU(inplace=True)] if relu else []
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), *activation)


def inverted_residual(
    inputs: int,
    hidden: int,
    outputs: int,
    *,
    kernel: int = 3,
    stride: int = 1,
    upsample: bool = False,
    squeeze: bool = False,
) -> nn.Sequential:
    """MobileNetV2's expand, filter, project. The sum with its input is the graph's business."""
    layers: list[nn.Module] = [conv(inputs, hidden)] if hidden != inputs else []
    layers.append(conv(hidden, hidden, kernel, stride=stride, groups=hidden, upsample=upsample))
    if squeeze:
        # Importing torchvision takes seconds, and no shipped model needs it.
        from torchvision.ops import SqueezeExcitation

        layers.append(SqueezeExcitation(hidden, max(1, inputs // 4)))
    layers.append(conv(hidden, outputs, relu=False))
    return nn.Sequential(*layers)


def separable(inputs: int, outputs: int, *, upsample: bool = False) -> nn.Sequential:
    """A depthwise 3x3 convolution, then a pointwise one."""
    depthwise = conv(inputs, inputs, 3, groups=inputs, upsample=upsample)
    return nn.Sequential(depthwise, conv(inputs, outputs))


def dense_pair(channels: int) -> nn.Sequential:
    """Dense 3x3 convolutions: a CPU runs them near its peak, and depthwise ones far below it."""
    return nn.Sequential(conv(channels, channels, 3), conv(channels, channels, relu=False))


class Concatenate(nn.Module):
    """Stacks the channels of a map and its skip."""

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        return torch.cat([x, skip], dim=1)


class Add(nn.Module):
    """Sums a map and its skip."""

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        return x + skip


class AddResized(nn.Module):
    """Adds a map of any size, stretched bilinearly, to a fine one."""

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        if (size := [int(side) for side in fine.shape[2:]]) != list(coarse.shape[2:]):
            coarse = nn.functional.interpolate(coarse, size, mode="bilinear")
        return coarse + fine


class AddUpsampled(nn.Module):
    """Adds a map of half the size, enlarged bilinearly, to a fine one."""

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        enlarged = nn.functional.interpolate(coarse, scale_factor=2.0, mode="bilinear")
        return crop(enlarged, fine.shape[2:]) + fine
