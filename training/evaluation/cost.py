"""What a network costs, whatever its weights."""

from __future__ import annotations

import copy

import torch
from torch.utils.flop_counter import FlopCounterMode

from sd_seg_ros.network.graph import Network


def parameters(network: Network) -> int:
    """With a backbone's, which are buffers."""
    count = sum(weight.numel() for weight in network.parameters())
    if (backbone := network.backbone) is not None:
        count += sum(each.numel() for each in backbone.buffers())
    return count


@torch.no_grad()
def gflops(network: Network, size: tuple[int, int]) -> float:
    """Of the convolutions and matrix products in one pass. A multiply and add count as one."""
    network = copy.deepcopy(network).cpu().eval()
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, *size))
    return counter.get_total_flops() / 2e9
