"""Rewrites a trained network into one that computes the same with less work."""

from __future__ import annotations

import copy
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from sd_seg_ros.network.graph import Network


def fused(network: Network) -> Network:
    """A copy with every batch norm folded into the convolution before it."""
    network = copy.deepcopy(network).eval()
    for block in list(network.modules()):
        if isinstance(block, nn.Sequential) and len(block) > 1:
            layer, norm = block[0], block[1]
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d) and isinstance(
                norm, nn.BatchNorm2d
            ):
                # A depthwise kernel has its channels first, transposed or not.
                block[0] = fuse_conv_bn_eval(layer, norm, layer.transposed and layer.groups == 1)
                del block[1]
    return network.requires_grad_(False)


def split_transposed(network: Network) -> None:
    """Rewrites a fused network's depthwise and final transposed convolutions as plain ones.

    A 3x3 one of stride 2 gives each input pixel a 2x2 cell of output, and each place in the
    cell is a small plain convolution. OpenVINO runs those several times faster. What follows
    pixel by pixel can run before the cells are spread out, when there is least to move: so the
    logits are left as (N, classes * 4, h, w), for whoever takes their statistics to spread.
    """
    for name, block in list(network.layers.items()):
        parts = list(block) if isinstance(block, nn.Sequential) else []
        for index, part in enumerate(parts):
            layer = part[0] if isinstance(part, nn.Sequential) else None
            if isinstance(layer, nn.ConvTranspose2d) and layer.groups > 1:
                before, after = parts[:index], parts[index + 1 :]
                # The projection can run inside the cells, but squeeze-excitation needs the map.
                inside = after.pop() if len(after) == 1 else nn.Identity()
                cells = _DepthwiseCells(layer, inside)
                network.layers[name] = nn.Sequential(*before, cells, *after)
    last = network.steps[-1]
    if isinstance(head := network.layers[last.name], nn.ConvTranspose2d):
        kernels = [_cell_kernel(head.weight.transpose(0, 1), *place) for place in _PLACES]
        padded = [functional.pad(k, (0, 2 - k.shape[3], 0, 2 - k.shape[2])) for k in kernels]
        network.layers[last.name] = _plain(torch.stack(padded, 1).flatten(0, 1), None, groups=1)
        network.steps[-1] = replace(last, crop_to=None)


_PLACES = [(0, 0), (0, 1), (1, 0), (1, 1)]


class _DepthwiseCells(nn.Module):
    """A depthwise transposed convolution, its ReLU, and `after`."""

    def __init__(self, layer: nn.ConvTranspose2d, after: nn.Module) -> None:
        super().__init__()
        self.after = after
        self.places = nn.ModuleList(
            _plain(_cell_kernel(layer.weight, *place), layer.bias, layer.groups)
            for place in _PLACES
        )

    def forward(self, x: Tensor) -> Tensor:
        cells = torch.cat([self.after(place(x).relu()) for place in self.places], 1)
        count, _, height, width = cells.shape
        spread = cells.reshape(count, 2, 2, -1, height, width).permute(0, 3, 4, 1, 5, 2)
        return spread.reshape(count, -1, 2 * height, 2 * width)


def _cell_kernel(weight: Tensor, row: int, column: int) -> Tensor:
    """Output 2i is w[1] x[i], and output 2i + 1 is w[2] x[i] + w[0] x[i + 1]."""
    taps = ([1], [2, 0])
    return weight[:, :, taps[row]][:, :, :, taps[column]]


def _plain(weight: Tensor, bias: Tensor | None, groups: int) -> nn.Module:
    """A convolution that looks right and down, and keeps the size."""
    outputs, inputs, height, width = weight.shape
    layer = nn.Conv2d(inputs * groups, outputs, (height, width), groups=groups, device="meta")
    layer.weight = nn.Parameter(weight.contiguous(), requires_grad=False)
    layer.bias = None if bias is None else nn.Parameter(bias, requires_grad=False)
    return nn.Sequential(nn.ZeroPad2d((0, width - 1, 0, height - 1)), layer)
