"""The network of Yao et al. (BMVC 2024), in every variant of the paper and its supplement."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import takewhile
from typing import ClassVar, Literal, NamedTuple, get_args

from torch import nn

from sd_seg_ros.network.blocks import Add, Concatenate, conv, inverted_residual, separable
from sd_seg_ros.network.graph import IMAGE, Network, Step
from sd_seg_ros.support.errors import InputError

Decoder = Literal["inverted_residual", "depthwise", "regular"]
Skips = Literal["none", "added", "baseline", "dense"]


class Stage(NamedTuple):
    expansion: int
    channels: int
    blocks: int
    resizes: bool  # the first block halves the size in the encoder, doubles it in the decoder


STEM_CHANNELS = 32
ENCODER = (
    Stage(1, 16, 1, False),
    Stage(6, 24, 2, True),
    Stage(6, 32, 3, True),
    Stage(6, 64, 4, True),
    Stage(6, 96, 3, False),
    Stage(6, 160, 3, True),
    Stage(6, 320, 1, False),
)
# Each stage undoes one of the encoder's, last first, and carries its number.
DECODER = (
    Stage(6, 160, 3, False),
    Stage(6, 96, 3, True),
    Stage(6, 64, 4, False),
    Stage(6, 32, 3, True),
    Stage(6, 24, 2, True),
    Stage(6, 16, 1, True),
    Stage(1, 32, 1, False),
)
SKIPPED_STAGES: dict[Skips, tuple[int, ...]] = {
    "none": (),
    "added": (1, 2, 3, 5),
    "baseline": (1, 2, 3, 5),
    "dense": (1, 2, 3, 4, 5, 6),
}


@dataclass(frozen=True)
class EncoderDecoder:
    """An architecture from the paper. The defaults are its deterministic baseline.

    `stochastic_depth` and `dropout` are the rates at the deepest point; both fall linearly
    towards the input and the output.
    """

    family: ClassVar[str] = "encoder_decoder"

    width: float = 1.0
    depth: float = 1.0
    shallow_decoder: bool = False
    decoder: Decoder = "inverted_residual"
    skips: Skips = "baseline"
    squeeze_excitation: bool = False
    stochastic_depth: float = 0.0
    dropout: float = 0.0

    def __post_init__(self) -> None:
        for name in ("width", "depth"):
            if not 0 < getattr(self, name) <= 4:
                raise InputError(f"{name} must be above 0 and at most 4, got {getattr(self, name)}")
        for name in ("stochastic_depth", "dropout"):
            if not 0 <= getattr(self, name) < 1:
                raise InputError(f"{name} must be from 0 to below 1, got {getattr(self, name)}")
        for name, choices in (("decoder", get_args(Decoder)), ("skips", get_args(Skips))):
            if getattr(self, name) not in choices:
                raise InputError(
                    f"{name} must be one of {', '.join(choices)}, got {getattr(self, name)!r}"
                )

    def build(self, classes: int) -> Network:
        network = Network()
        channels = self._channels(STEM_CHANNELS)
        stem = network.add(Step("stem", (IMAGE,)), conv(3, channels, 3, stride=2))
        encoded = self._add_encoder(network, stem, channels)
        x, channels = self._add_decoder(network, encoded)
        head = nn.ConvTranspose2d(channels, classes, 3, 2, 1, 1, bias=False)
        network.add(Step("head", (x,), crop_to=IMAGE), head)
        shared = takewhile(lambda step: step.kind == "layer", network.steps)
        network.trunk = tuple(step.name for step in shared)[-3:]
        return network

    def _add_encoder(self, network: Network, x: str, channels: int) -> list[tuple[str, int]]:
        """Returns the step and the channels of the stem and of each stage."""
        stages = [self._scaled(stage) for stage in ENCODER]
        total, done = sum(stage.blocks for stage in stages), 0
        encoded = [(x, channels)]
        for number, stage in enumerate(stages, 1):
            for index in range(stage.blocks):
                done += 1
                block = inverted_residual(
                    channels,
                    channels * stage.expansion,
                    stage.channels,
                    stride=2 if stage.resizes and index == 0 else 1,
                    squeeze=self.squeeze_excitation,
                )
                step = Step(f"encoder{number}_{index}", (x,))
                if channels == stage.channels and not (stage.resizes and index == 0):
                    step = Step(step.name, (x,), "residual", self.stochastic_depth * done / total)
                x, channels = network.add(step, block), stage.channels
            x = self._add_dropout(network, x, channels, number)
            encoded.append((x, channels))
        return encoded

    def _add_decoder(self, network: Network, encoded: list[tuple[str, int]]) -> tuple[str, int]:
        stages = [self._scaled(stage, self.shallow_decoder) for stage in DECODER[:-1]]
        stages.append(self._scaled(DECODER[-1], shallow=True))  # one block at any depth
        total, done = sum(stage.blocks for stage in stages), 0
        x, channels = encoded[-1]
        for number, stage in zip(range(len(stages), 0, -1), stages, strict=True):
            if number in SKIPPED_STAGES[self.skips]:
                skip, skip_channels = encoded[number]
                added = self.skips == "added"
                x = network.add(Step(f"skip{number}", (x, skip)), Add() if added else Concatenate())
                channels += 0 if added else skip_channels
            for index in range(stage.blocks):
                name, upsample = f"decoder{number}_{index}", stage.resizes and index == 0
                if upsample:
                    step = Step(name, (x,), crop_to=encoded[number - 1][0])
                elif channels == stage.channels and self.decoder == "inverted_residual":
                    step = Step(name, (x,), "residual", self.stochastic_depth * (1 - done / total))
                else:
                    step = Step(name, (x,))
                x = network.add(step, self._decoder_block(channels, stage, upsample))
                channels, done = stage.channels, done + 1
            x = self._add_dropout(network, x, channels, number)
        return x, channels

    def _decoder_block(self, inputs: int, stage: Stage, upsample: bool) -> nn.Module:
        if self.decoder == "regular":
            return conv(inputs, stage.channels, 3, upsample=upsample)
        if self.decoder == "depthwise":
            return separable(inputs, stage.channels, upsample=upsample)
        hidden = stage.expansion * stage.channels
        return inverted_residual(
            inputs, hidden, stage.channels, upsample=upsample, squeeze=self.squeeze_excitation
        )

    def _add_dropout(self, network: Network, x: str, channels: int, stage_number: int) -> str:
        rate = self.dropout * (stage_number - 1) / (len(ENCODER) - 1)
        return network.add(Step(f"{x}_dropout", (x,), "dropout", rate, channels)) if rate else x

    def _scaled(self, stage: Stage, shallow: bool = False) -> Stage:
        blocks = 1 if shallow else math.ceil(stage.blocks * self.depth)
        return stage._replace(channels=self._channels(stage.channels), blocks=blocks)

    def _channels(self, unscaled: int) -> int:
        """The nearest multiple of 8 that loses at most a tenth, as in MobileNetV2."""
        exact = unscaled * self.width
        return 8 * max(int(exact / 8 + 0.5), math.ceil(0.9 * exact / 8))
