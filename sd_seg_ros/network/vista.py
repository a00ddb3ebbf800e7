"""A pretrained backbone under a small stochastic-depth head.

The backbone knows what things are in any town, but sees only patches. A shallow detail path
finds the edges and the poles. Both run once; the random blocks, and the decoder that joins the
two, run once for each pass.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from torch import nn

from sd_seg_ros.network.backbone import Backbone
from sd_seg_ros.network.blocks import AddResized, conv, dense_pair, inverted_residual
from sd_seg_ros.network.graph import BACKBONE, IMAGE, Network, Step
from sd_seg_ros.network.pretrained import BACKBONES
from sd_seg_ros.network.site_head import SITE, GiveWay, Likeness
from sd_seg_ros.support.settings import Settings, setting


@dataclass(frozen=True)
class Vista(Settings):
    family: ClassVar[str] = "vista"

    backbone: str = setting("dinov2-small", "The pretrained transformer.", choices=tuple(BACKBONES))
    token_size: int = setting(12, "Pixels of the frame along a token's side.", 4, 32)
    depth: int = setting(12, "How many of the backbone's blocks run.", 3, 12)
    channels: int = setting(128, "Width of the random blocks.", 8, 1024)
    blocks: int = setting(5, "Random blocks, on the grid of tokens.", 1, 16)
    cells: int = setting(3, "Each token is spread over so many cells a side.", 1, 8)
    decoder_channels: int = setting(32, "Width at 1/4 of the frame's size.", 8, 256)
    decoder_blocks: int = setting(1, "Random blocks at 1/4.", 0, 8)
    sharp: bool = setting(True, "Logits at 1/2 of the frame's size, instead of 1/4.")
    stochastic_depth: float = setting(0.5, "Drop rate of every random block.", 0, 0.9)
    unknown: bool = setting(True, "Also say where there is a thing of none of the classes.")
    site_head: bool = setting(False, "A second head, for a site's own classes.")
    sparse_top: float = setting(0.0, "Top share of the picture with half the tokens.", 0, 0.5)

    def build(self, classes: int, backbone_dir: str = "") -> Network:
        network = Network(output_stride=2 if self.sharp else 4, has_unknown=self.unknown)
        taps = tuple(self.depth * third // 3 for third in (1, 2, 3))
        backbone = Backbone(self.backbone, self.token_size, taps, backbone_dir, self.sparse_top)
        network.add(Step(BACKBONE, (IMAGE,)), backbone)
        network.trunk, outputs = ("project",), classes + self.unknown
        logits = self._add_head(network, "", backbone.channels, outputs)
        if self.site_head:
            gate = network.add(Step("likeness", (BACKBONE,)), Likeness(backbone.channels))
            site = self._add_head(network, SITE, backbone.channels, outputs)
            network.add(Step("give_way", (logits, site, gate)), GiveWay(outputs))
        return network

    def _add_head(self, network: Network, prefix: str, inputs: int, outputs: int) -> str:
        width, fine = self.channels, self.decoder_channels

        def add(name: str, layer: nn.Module, *inputs: str) -> str:
            return network.add(Step(prefix + name, inputs), layer)

        def residual(name: str, layer: nn.Module, x: str, drop_rate: float = 0.0) -> str:
            return network.add(Step(prefix + name, (x,), "residual", drop_rate), layer)

        x = add("project", conv(inputs, width, relu=False), BACKBONE)
        detail = add("down2", conv(3, 16, 3, stride=2), IMAGE)
        detail = add("down4", conv(16, fine, 3, stride=2), detail)
        detail = residual("detail", dense_pair(fine), detail)

        for index in range(self.blocks):
            block = inverted_residual(width, 2 * width, width)
            x = residual(f"block_{index}", block, x, self.stochastic_depth)
        spread = conv(width, fine * self.cells**2, relu=False)
        x = add("spread", nn.Sequential(spread, nn.PixelShuffle(self.cells)), x)
        x = add("join", AddResized(), x, detail)
        for index in range(self.decoder_blocks):
            x = residual(f"decoder_{index}", dense_pair(fine), x, self.stochastic_depth)

        side = 4 // network.output_stride
        last = [conv(fine, fine, 3), nn.Conv2d(fine, outputs * side**2, 1)]
        return add("logits", nn.Sequential(*last, *[nn.PixelShuffle(side)] * self.sharp), x)
