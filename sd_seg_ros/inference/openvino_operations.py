"""Equivalent replacements for the operations that are slow in OpenVINO."""

from __future__ import annotations

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from sd_seg_ros.inference.uncertainty import most_probable
from sd_seg_ros.network.graph import Network


def p_log_p_by_roots(p: Tensor) -> Tensor:
    """`p_log_p` to within 2e-6, for a runtime that has vector roots but no vector logarithm.

    ln p = 16 artanh((s - 1) / (s + 1)) for s = p^(1/8). The series is poor only for a tiny p,
    and p then multiplies its error away.
    """
    s = p.sqrt().sqrt().sqrt()
    z = (s - 1) / (s + 1)
    square = z * z
    return p * z * (16 + square * (16 / 3 + square * (16 / 5 + square * (16 / 7))))


def most_probable_packed(mean: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """`most_probable` in a third of the time, for a runtime whose argmax and resize are slow.

    Each probability becomes a whole number with its class in the low bits, so that one plain
    maximum finds both. The enlargement is a convolution with a channel for each of the stride^2
    pixels between four neighbours, and only the winners are shuffled into place. Its weights
    are multiples of 1 / (2 stride)^2, so all sums stay whole and within float32's 24 bits.
    """
    classes, height, width = (int(size) for size in mean.shape[1:])
    slots = 1 << (classes - 1).bit_length()
    spacing = slots * ((2 * stride) ** 2 if stride > 1 else 1)
    levels = 2**23 // spacing
    if levels < 2**12:  # too many classes to leave the probability its precision
        return most_probable(mean, stride)
    tags = torch.arange(classes - 1, -1, -1.0)[:, None]  # so that a tie goes to the first class
    keys = (mean[0].flatten(1) * levels).round() * spacing
    if stride == 1:
        best = (keys + tags).amax(0).reshape(height, width)
    else:
        far = (torch.arange(stride) + 0.5) / stride
        weights = torch.stack([1 - far, far], 1)
        kernel = torch.einsum("ai,bj->abij", weights, weights).reshape(-1, 1, 2, 2)
        padded = functional.pad(keys.reshape(classes, 1, height, width), (1, 1, 1, 1), "replicate")
        enlarged = functional.conv2d(padded, kernel) + tags[:, None, None]
        rim = stride // 2
        shuffled = functional.pixel_shuffle(enlarged.amax(0, keepdim=True), stride)
        best = shuffled[0, 0, rim:-rim, rim:-rim]
    scaled = (best * (1 / slots)).floor() * slots
    return (classes - 1 - (best - scaled)).to(torch.uint8), scaled * (1 / 2**23)


def split_transposed(network: Network) -> bool:
    """Rewrites a fused network's depthwise and final transposed convolutions as plain ones.

    A 3x3 one of stride 2 gives each input pixel a 2x2 cell of output, and each place in the
    cell is a small plain convolution. OpenVINO runs those several times faster. What follows
    pixel by pixel can run before the cells are spread out, when there is least to move: so the
    logits are left as (N, classes * 4, h, w), until `spread_cells` gets their statistics.
    Returns whether they are.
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
        return True
    return False


def spread_cells(values: Tensor, height: int, width: int) -> Tensor:
    """A map (..., 4 * height, width) that is still in cells, as (..., 2 * height, 2 * width)."""
    spread = functional.pixel_shuffle(values.reshape(1, -1, height, width), 2)
    return spread.reshape(*values.shape[:-2], 2 * height, 2 * width)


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
