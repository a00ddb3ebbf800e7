"""A network designed for many passes.

The work at 1/2 to 1/8 of the frame's size is costly, and has nothing random in it, so an engine
does it once. Stochastic depth lives at 1/16 and 1/32, where a pass is cheap. No path carries
context around the random blocks: given one, the network leans on it and its passes all agree.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from torch import nn

from sd_seg_ros.network.blocks import AddUpsampled, conv, dense_pair, inverted_residual
from sd_seg_ros.network.graph import IMAGE, Network, Step
from sd_seg_ros.support.settings import Settings, setting


@dataclass(frozen=True)
class Sprint(Settings):
    """A number in a name is a stride: `channels_8` is the width at 1/8 of the frame's size."""

    family: ClassVar[str] = "sprint"

    channels_2: int = setting(16, "Width of the stem.", 8, 256)
    channels_4: int = setting(32, "Width at 1/4.", 8, 256)
    channels_8: int = setting(64, "Width at 1/8.", 8, 512)
    channels_16: int = setting(64, "Width at 1/16.", 8, 512)
    channels_32: int = setting(96, "Width at 1/32.", 8, 1024)
    decoder_channels: int = setting(24, "Width of each pass's decoder.", 8, 256)
    shared_8: int = setting(2, "Shared blocks at 1/8.", 0, 16)
    shared_16: int = setting(1, "Shared blocks at 1/16, before the random ones.", 0, 16)
    blocks_16: int = setting(3, "Random blocks at 1/16.", 1, 16)
    blocks_32: int = setting(4, "Random blocks at 1/32.", 1, 16)
    expansion: int = setting(2, "Hidden width of a random block, over its own.", 2, 8)
    stochastic_depth: float = setting(0.5, "Drop rate of every random block.", 0, 0.9)
    unknown: bool = setting(False, "Also say where there is a thing of none of the classes.")

    def build(self, classes: int) -> Network:
        network = Network(output_stride=4, has_unknown=self.unknown)
        outputs = classes + self.unknown
        c2, c4, c8 = self.channels_2, self.channels_4, self.channels_8
        c16, c32, decoder = self.channels_16, self.channels_32, self.decoder_channels

        def add(name: str, layer: nn.Module, *inputs: str) -> str:
            return network.add(Step(name, inputs), layer)

        x2 = add("down2", conv(3, c2, 3, stride=2), IMAGE)
        x4 = add("down4", conv(c2, c4, 3, stride=2), x2)
        x8 = add("down8", conv(c4, c8, 3, stride=2), x4)
        x8 = _add_shared_blocks(network, "shared8", x8, c8, self.shared_8)
        network.trunk = (x2, x4, x8)

        detail = add("detail8", conv(c8, c4, relu=False), x8)
        detail = add("detail4", AddUpsampled(), detail, x4)
        detail = add("detail_logits", _classifier(c4, outputs), detail)
        lateral8 = add("lateral8", conv(c8, decoder, relu=False), x8)

        x16 = add("down16", conv(c8, c16, 3, stride=2), x8)
        x16 = _add_shared_blocks(network, "shared16", x16, c16, self.shared_16)
        x16 = self._add_random_blocks(network, "block16", x16, c16, self.blocks_16)
        x32 = add("down32", inverted_residual(c16, c16, c32, kernel=5, stride=2), x16)
        x32 = self._add_random_blocks(network, "block32", x32, c32, self.blocks_32)

        x = add("lateral32", conv(c32, c16, relu=False), x32)
        x = add("up16", AddUpsampled(), x, x16)
        x = add("decoder16", inverted_residual(c16, c16, decoder), x)
        x = add("up8", AddUpsampled(), x, lateral8)
        x = add("pass_logits", _classifier(decoder, outputs), x)
        add("logits", AddUpsampled(), x, detail)
        return network

    def _add_random_blocks(
        self, network: Network, name: str, x: str, channels: int, count: int
    ) -> str:
        for index in range(count):
            block = inverted_residual(channels, self.expansion * channels, channels, kernel=5)
            x = network.add(Step(f"{name}_{index}", (x,), "residual", self.stochastic_depth), block)
        return x


def _add_shared_blocks(network: Network, name: str, x: str, channels: int, count: int) -> str:
    for index in range(count):
        x = network.add(Step(f"{name}_{index}", (x,), "residual"), dense_pair(channels))
    return x


def _classifier(channels: int, classes: int) -> nn.Sequential:
    return nn.Sequential(
        conv(channels, channels, 3, groups=channels), nn.Conv2d(channels, classes, 1)
    )
