"""Fits the ranges with which a model runs in int8, for the layers that can bear it."""

from __future__ import annotations

import copy
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from sd_seg_ros.inference.agreement import Agreement, probe_frames
from sd_seg_ros.inference.masks import stratified_masks
from sd_seg_ros.inference.options import DEFAULTS
from sd_seg_ros.inference.tree import PassTree, rows_at_a_time
from sd_seg_ros.inference.uncertainty import Statistics
from sd_seg_ros.network.backbone import PREFIX_TOKENS
from sd_seg_ros.network.graph import BACKBONE
from sd_seg_ros.network.int8 import move_onto_grid, round_layers
from sd_seg_ros.network.weights import Model
from sd_seg_ros.segmentation import resize_frame, working_size

log = logging.getLogger(__name__)

Ranges = dict[str, Tensor]

FITTED_FRAMES, CHECKED_FRAMES = 16, 4
SHARE = 0.65  # of the error that an engine is allowed
STRANGE_SHARE = 0.85  # on a frame that is upside down, where the model is unsure
LEAST_WORK = 0.015  # of all convolutions', for one to be worth rounding
LEAST_CHANNELS = 8
HEADROOM = 1.2  # for frames with more contrast than those fitted to
EXACT_BLOCKS = (0, 1, 2, 4, 6)  # to try in turn: a backbone's first blocks bear rounding worst


@torch.no_grad()
def quantised(model: Model, seen: Sequence[np.ndarray], held_out: Sequence[np.ndarray]) -> Model:
    """The model with its `ranges`. The rounded layers' weights move onto their integer grid,
    which changes the answers a little, but then equally in every precision."""
    probes = probe_frames(model.training_size)
    of_backbone, convolutions = _fit_ranges(_tree(model), _as_inputs(model, [*seen, *probes]))
    strange = [rgb[::-1] for rgb in held_out[:: max(1, len(held_out) - 1)]]
    frames = _as_inputs(model, [*strange, *probes, *held_out])
    tree = _tree(_on_grid(model, of_backbone | convolutions))
    shares = [STRANGE_SHARE if n < len(strange) else SHARE for n in range(len(frames))]
    exact = [Statistics.named(tree.names, tree(frame)) for frame in frames]

    def adopted(more: Ranges) -> bool:
        """Rounds these layers too, unless the answers would then be too far off."""
        nonlocal tree
        trial = copy.deepcopy(tree)
        round_layers(trial.network, more)
        answers = (Statistics.named(trial.names, trial(frame)) for frame in frames)
        if agrees := all(map(Agreement.within, map(Agreement.of, answers, exact), shares)):
            tree = trial
            ranges.update(more)
        return agrees

    ranges: Ranges = {}
    if tree.network.backbone is not None:
        any(map(adopted, _later_blocks(of_backbone)))
        tree.network.layers[BACKBONE] = _Remembered(tree.network.backbone)
    for name, limits in convolutions.items():
        adopted({name: limits})
    costly = len(of_backbone) + len(convolutions)
    log.info("%d of %d costly layers can run in int8", len(ranges), costly)
    return replace(_on_grid(model, ranges), ranges=ranges)


def _tree(model: Model) -> PassTree:
    generator = torch.Generator().manual_seed(DEFAULTS.seed)
    masks = stratified_masks(model.network, DEFAULTS.passes, generator)
    return PassTree(model, masks, rows_at_a_time(model, model.training_size, "cpu"))


def _as_inputs(model: Model, pictures: Sequence[np.ndarray]) -> list[Tensor]:
    sizes = (working_size(rgb.shape[:2], model.training_size) for rgb in pictures)
    return [torch.tensor(resize_frame(*each)) for each in zip(pictures, sizes, strict=True)]


def _fit_ranges(tree: PassTree, frames: list[Tensor]) -> tuple[Ranges, Ranges]:
    """Those of a backbone's linear layers; and those of the convolutions, the costliest first."""
    extremes: dict[str, list[Tensor]] = defaultdict(list)
    moments: dict[str, list[Tensor]] = defaultdict(list)
    work: Counter[str] = Counter()

    def watch(name: str, layer: nn.Module, inputs: tuple[Tensor], y: Tensor) -> None:
        if isinstance(layer, nn.Linear):
            x = inputs[0][0, PREFIX_TOKENS:]
            moments[name].append(torch.stack([x.mean(0), x.square().mean(0)]))
        elif isinstance(layer, nn.Conv2d) and layer.weight.shape[1] >= LEAST_CHANNELS:
            x = inputs[0]
            extremes[name].append(torch.stack([x.amin((0, 2, 3)), x.amax((0, 2, 3))]))
            work[name] += y.numel() * layer.weight[0].numel()

    for name, layer in tree.network.named_modules():
        layer.register_forward_hook(partial(watch, name))
    for frame in frames:
        tree(frame)
    weights = tree.network.state_dict() | dict(tree.network.named_buffers())
    of_backbone = {
        name: _of_linear(weights[f"{name}.weight"], torch.stack(each))
        for name, each in moments.items()
    }
    return of_backbone, {
        name: _of_convolution(weights[f"{name}.weight"], torch.stack(extremes[name]))
        for name, each in work.most_common()
        if each >= LEAST_WORK * work.total()
    }


def _of_linear(weight: Tensor, moments: Tensor) -> Tensor:
    """Shares a channel's size evenly between its input and its weights (Xiao et al., 2023)."""
    mean, square = moments.mean(0)
    width = (_floored((square - mean**2).clamp(min=0).sqrt()) / _floored(weight.norm(dim=0))).sqrt()
    return torch.stack([mean - width, mean + width])


def _of_convolution(weight: Tensor, extremes: Tensor) -> Tensor:
    low, high = extremes[:, 0].amin(0), extremes[:, 1].amax(0)
    width = _floored(torch.maximum(-low, high)) ** 0.8
    width /= _floored(weight.abs().amax((0, 2, 3))) ** 0.2
    ends = torch.stack([(low / width).min().clamp(max=0), (high / width).max().clamp(min=1e-6)])
    return HEADROOM * ends[:, None] * width


def _floored(sizes: Tensor) -> Tensor:
    """A channel that is nearly dead on these frames may come alive on others."""
    return sizes.clamp(min=0.1 * float(sizes.median()) + 1e-6)


def _on_grid(model: Model, ranges: Ranges) -> Model:
    network = copy.deepcopy(model.network)
    move_onto_grid(network, ranges)
    return replace(model, network=network)


def _later_blocks(ranges: Ranges) -> Iterator[Ranges]:
    for first in EXACT_BLOCKS:
        if later := {k: v for k, v in ranges.items() if int(k.split(".")[4]) >= first}:
            yield later


class _Remembered(nn.Module):
    """A backbone that is shared by its copies, and runs once for each picture."""

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self._backbone, self._answers = backbone, dict[bytes, Tensor]()

    def __deepcopy__(self, memo: object) -> _Remembered:
        return self

    def forward(self, images: Tensor) -> Tensor:
        if (key := images.numpy().tobytes()) not in self._answers:
            self._answers[key] = self._backbone(images)
        return self._answers[key]
