"""Keeps a training step on a CPU's fast kernels, most of which want channels-last tensors."""

from __future__ import annotations

from functools import partial

import torch
from torch import Tensor, nn

from sd_seg_ros.network.graph import Network

_QUICK = (1, 1), (3, 3)  # the stride and the kernel of a depthwise layer that is fast in 16 bits


def prepare_for_training(network: Network, device: torch.device) -> None:
    """Moves the network to the device. What it computes, and its state's names, stay the same."""
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if device.type != "cpu":
        return
    for layer in network.layers.values():
        layer.register_forward_hook(_keep_gradient_dense)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.kernel_size == layer.stride == (1, 1):
            layer.forward = partial(_pointwise, layer)  # type: ignore[method-assign]
        elif getattr(layer, "groups", 1) > 1 and (layer.stride, layer.kernel_size) != _QUICK:
            layer.forward = partial(_at_full_precision, layer)


def _keep_gradient_dense(layer: nn.Module, inputs: object, output: Tensor) -> None:
    """Crops and concatenations hand back strided gradients, on which batch norm crawls."""
    if output.requires_grad:
        output.register_hook(partial(Tensor.contiguous, memory_format=torch.channels_last))


def _pointwise(layer: nn.Conv2d, x: Tensor) -> Tensor:
    """As a matrix product, but not in float32 on several threads, which share a thin one badly."""
    if x.dtype == torch.float32 and torch.get_num_threads() > 1:
        return nn.Conv2d.forward(layer, x)
    y = nn.functional.linear(x.permute(0, 2, 3, 1), layer.weight.flatten(1), layer.bias)
    return y.permute(0, 3, 1, 2)


def _at_full_precision(layer: nn.Module, x: Tensor) -> Tensor:
    """For a depthwise layer that would take up to ten times as long in 16 bits."""
    with torch.autocast("cpu", enabled=False):
        return type(layer).forward(layer, x.to(next(layer.parameters()))).to(x)
