"""Rewrites a trained network into one that computes the same with less work."""

from __future__ import annotations

import copy

from torch import nn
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
