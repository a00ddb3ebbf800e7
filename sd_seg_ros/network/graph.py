"""A network as a list of named steps, some of them random.

This is the only definition of how a network runs. The engines read the same list to find out
what their passes have in common.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from sd_seg_ros.network.backbone import Backbone

IMAGE = "image"
BACKBONE = "backbone"  # the step that is pretrained, in a network that has one

Masks = Mapping[str, Tensor]
"""For each random step, (samples, `Step.mask_width`): bool for what each sample keeps, or else the
gain itself, which is 0 for what it drops."""


@dataclass(frozen=True)
class Step:
    """One step of a network.

    - `layer` gives `layer(*inputs)`.
    - `residual` gives `x + layer(x)`, and drops the branch with probability `drop_rate`.
    - `dropout` drops each of its `mask_width` channels with probability `drop_rate`.

    Whatever is kept is scaled by 1 / (1 - drop_rate). A stride rounds an odd size up, so
    upsampling can overshoot by a pixel: the result is cropped to the size of step `crop_to`.
    """

    name: str
    inputs: tuple[str, ...]
    kind: Literal["layer", "residual", "dropout"] = "layer"
    drop_rate: float = 0.0
    mask_width: int = 1
    crop_to: str | None = None

    def gains(self, mask: Tensor) -> Tensor:
        return mask if mask.is_floating_point() else mask / (1 - self.drop_rate)


class Network(nn.Module):
    """Maps normalised images (N, 3, H, W) to logits (N, classes, H / stride, W / stride).

    With `has_unknown` there is one more logit, the last, for a thing of none of the classes.
    """

    def __init__(self, output_stride: int = 1, has_unknown: bool = False) -> None:
        super().__init__()
        self.output_stride, self.has_unknown = output_stride, has_unknown
        self.steps: list[Step] = []
        self.layers = nn.ModuleDict()
        self.trunk: tuple[str, ...] = ()  # early steps, before any random one

    def add(self, step: Step, layer: nn.Module | None = None) -> str:
        """Appends a step and returns its name. The last one added gives the logits."""
        self.steps.append(step)
        if layer is not None:
            self.layers[step.name] = layer
        return step.name

    @property
    def backbone(self) -> Backbone | None:
        return getattr(self.layers, BACKBONE, None)

    @property
    def random_steps(self) -> list[Step]:
        return [step for step in self.steps if step.drop_rate > 0]

    @property
    def drop_rates(self) -> list[float]:
        return [round(step.drop_rate, 6) for step in self.random_steps]

    def draw_masks(self, samples: int, generator: torch.Generator | None = None) -> Masks:
        """Independent masks, as training and the paper's inference draw them."""
        return {
            step.name: torch.rand(samples, step.mask_width, generator=generator) >= step.drop_rate
            for step in self.random_steps
        }

    def forward(
        self, images: Tensor, masks: Masks | None = None, tokens: Tensor | None = None
    ) -> Tensor:
        """Without masks, the whole network runs and nothing is dropped.

        Masks for several times as many samples give that many passes of the batch, one after the
        other. They share the steps that nothing random leads to.
        `tokens` is the backbone's output for these images, if the caller has it already.
        """
        return self.run(images, masks, tokens=tokens)[self.steps[-1].name]

    def run(
        self,
        images: Tensor,
        masks: Masks | None = None,
        also: Collection[str] = (),
        tokens: Tensor | None = None,
    ) -> dict[str, Tensor]:
        """The outputs of the last step and of those named in `also`."""
        last_reader = {name: step for step in self.steps for name in step.inputs}
        values, sizes = {IMAGE: images}, {IMAGE: images.shape[2:]}
        for step in self.steps:
            inputs = [values[name] for name in step.inputs]
            if step.name == BACKBONE and tokens is not None:
                y = tokens
            elif masks:
                keep = masks.get(step.name)
                y = self.run_step(step, _for_each_pass(inputs, keep), keep)
            else:
                y = self.run_step(step, inputs)
            values[step.name] = y = crop(y, sizes[step.crop_to]) if step.crop_to else y
            sizes[step.name] = y.shape[2:]
            for name in step.inputs:
                if last_reader[name] is step and name not in also:
                    del values[name]
        return values

    def run_step(self, step: Step, inputs: list[Tensor], keep: Tensor | None = None) -> Tensor:
        y = inputs[0] if step.kind == "dropout" else self.layers[step.name](*inputs)
        if keep is not None:
            y = y * step.gains(keep)[:, :, None, None].to(y)
        return inputs[0] + y if step.kind == "residual" else y


def _for_each_pass(inputs: list[Tensor], keep: Tensor | None) -> list[Tensor]:
    samples = max(len(each) for each in (*inputs, keep) if each is not None)
    return [x if len(x) == samples else torch.cat([x] * (samples // len(x))) for x in inputs]


def crop(x: Tensor, size: torch.Size) -> Tensor:
    """The top left `size` of a map."""
    return x if x.shape[2:] == size else x[:, :, : size[0], : size[1]]
