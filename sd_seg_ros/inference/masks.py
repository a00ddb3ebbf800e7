"""Which blocks and channels each pass keeps."""

from __future__ import annotations

import math
from collections import Counter

import torch

from sd_seg_ros.inference.options import passes_without
from sd_seg_ros.network.graph import Masks, Network

MANY_PASSES, MOST_DRAWS = 16, 400

Path = tuple[tuple[float, ...], ...]
"""One pass: its mask at each random step, in the network's order."""


def fixed_masks(network: Network, passes: int, seed: int) -> Masks:
    """The masks that an engine is built with. One pass is the whole network, and has none."""
    generator = torch.Generator().manual_seed(seed)
    return stratified_masks(network, passes, generator) if passes > 1 else {}


def stratified_masks(network: Network, passes: int, generator: torch.Generator) -> Masks:
    """Masks that drop each block or channel in about p * passes of the passes.

    Such a set approximates the average over all networks better than independent draws do. What is
    kept is scaled by the share that really is kept, so its mean gain is 1 for any `passes`.

    Among many passes some would be the same network, so the set is drawn again until none is, if
    the network has enough to choose from.
    """
    choices = math.prod(1 / max(rate, 1 - rate) for rate in network.drop_rates)
    for _ in range(MOST_DRAWS if MANY_PASSES < passes <= choices / 4 else 1):
        if len(distinct_paths(masks := _draw(network, passes, generator))) == passes:
            break
    return masks


def _draw(network: Network, passes: int, generator: torch.Generator) -> Masks:
    masks = {}
    for step in network.random_steps:
        dropped = passes_without(step.drop_rate, passes)
        keep = torch.rand(passes, step.mask_width, generator=generator).argsort(0) >= dropped
        masks[step.name] = keep * (passes / (passes - dropped))
    return masks


def distinct_paths(masks: Masks) -> list[tuple[Path, float]]:
    """Each distinct pass with its share of all passes, sorted so that common prefixes adjoin."""
    paths: list[Path] = list(
        zip(*(map(tuple, mask.tolist()) for mask in masks.values()), strict=True)
    ) or [()]
    return [(path, count / len(paths)) for path, count in sorted(Counter(paths).items())]
