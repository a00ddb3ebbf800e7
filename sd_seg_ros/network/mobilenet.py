"""The layers of MobileNetV4-Conv-Small (Qin et al., 2024), as steps of a network.

Training starts them from ImageNet's weights. They are small enough to be stored in the weights
file, so a robot downloads nothing.
"""

from __future__ import annotations

from typing import NamedTuple

from torch import nn

from sd_seg_ros.network.blocks import conv
from sd_seg_ros.network.graph import IMAGE, Network, Step

ENCODER = "encoder"  # begins these steps' names


class Bottleneck(NamedTuple):
    """The sides of the depthwise filters before and after the expansion. 0: there is none."""

    first_kernel: int
    hidden: int
    middle_kernel: int


# The width and the blocks at 1/16 and at 1/32. A stage's first block halves the size.
STAGES = {
    16: (96, [Bottleneck(5, 192, 5), *[Bottleneck(0, 192, 3)] * 4, Bottleneck(3, 384, 0)]),
    32: (
        128,
        [
            *(Bottleneck(3, 576, 3), Bottleneck(5, 512, 5), Bottleneck(0, 512, 5)),
            *(Bottleneck(0, 384, 5), Bottleneck(0, 512, 3), Bottleneck(0, 512, 3)),
        ],
    ),
}
CHANNELS = {2: 32, 4: 32, 8: 64} | {stride: width for stride, (width, _) in STAGES.items()}


def add_mobilenet(network: Network) -> dict[int, str]:
    """Returns the last step at each stride."""
    stem = {
        2: conv(3, 32, 3, stride=2),
        4: nn.Sequential(conv(32, 32, 3, stride=2), conv(32, 32)),
        8: nn.Sequential(conv(32, 96, 3, stride=2), conv(96, 64)),
    }
    x, last = IMAGE, {}
    for stride, layer in stem.items():
        x = last[stride] = network.add(Step(f"{ENCODER}{stride}", (x,)), layer)
    for stride, (width, (first, *others)) in STAGES.items():
        halving = _bottleneck(first, CHANNELS[stride // 2], width, stride=2)
        x = network.add(Step(f"{ENCODER}{stride}", (x,)), halving)
        for index, block in enumerate(others):
            step = Step(f"{ENCODER}{stride}_{index}", (x,), "residual")
            x = network.add(step, _bottleneck(block, width, width))
        last[stride] = x
    return last


def encoder_of(network: Network) -> nn.ModuleList:
    """Its layers in order. The list is empty for a network that has another encoder."""
    return nn.ModuleList(v for name, v in network.layers.items() if name.startswith(ENCODER))


def _bottleneck(block: Bottleneck, inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    layers, hidden = [], block.hidden
    if block.first_kernel:
        layers.append(conv(inputs, inputs, block.first_kernel, groups=inputs, relu=False))
    layers.append(conv(inputs, hidden))
    if block.middle_kernel:
        layers.append(conv(hidden, hidden, block.middle_kernel, stride=stride, groups=hidden))
    return nn.Sequential(*layers, conv(hidden, outputs, relu=False))
