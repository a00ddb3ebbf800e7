"""What the passes' probabilities say about each pixel. All of it is float32."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from sd_seg_ros.network.graph import Network


class Statistics(NamedTuple):
    """An engine's answer. A graph gives the fields that `output_names` lists, in that order.

    Labels and confidence have the size of its input, the other maps that of the logits.
    Nothing is clamped yet, since a clamp can turn a NaN into a plausible number.
    """

    labels: Tensor  # uint8
    confidence: Tensor
    entropy: Tensor
    epistemic: Tensor
    features: Tensor  # (features,): what the frame as a whole looks like to the trunk
    probabilities: Tensor | None = None  # on request: the passes' mean, (classes, *logits' size)
    unknown: Tensor | None = None  # the passes' mean, from a network that has this output

    @classmethod
    def named(cls, names: Iterable[str], outputs: Iterable[Tensor]) -> Statistics:
        return cls(**dict(zip(names, outputs, strict=True)))


def output_names(network: Network, probabilities: bool) -> list[str]:
    given = {"probabilities": probabilities, "unknown": network.has_unknown}
    return [name for name in Statistics._fields if given.get(name, True)]


def split_unknown(logits: Tensor) -> tuple[Tensor, Tensor]:
    """From (N, classes + 1, ...): the classes' probabilities, and that of none of them (N, ...).

    The second is the last entry of a softmax over all logits. It is taken from the first, which
    a softmax over all would round to 0 / 0 where the network is sure of a thing.
    """
    known, last = logits[:, :-1], logits[:, -1]
    top = known.amax(1)
    odds = (known - top[:, None]).exp()
    total = odds.sum(1)
    return odds * (1 / total)[:, None], 1 / (1 + total * (top - last).clamp(max=60).exp())


def p_log_p(p: Tensor) -> Tensor:
    return p * (p + 1e-30).log()


def p_log_p_by_roots(p: Tensor) -> Tensor:
    """`p_log_p` to within 2e-6, for a runtime that has vector roots but no vector logarithm.

    ln p = 16 artanh((s - 1) / (s + 1)) for s = p^(1/8). The series is poor only for a tiny p,
    and p then multiplies its error away.
    """
    s = p.sqrt().sqrt().sqrt()
    z = (s - 1) / (s + 1)
    square = z * z
    return p * z * (16 + square * (16 / 3 + square * (16 / 5 + square * (16 / 7))))


def entropy(probabilities: Tensor) -> Tensor:
    """(N, classes, H, W) to (N, 1, H, W), from 0 to 1."""
    return p_log_p(probabilities).sum(1, keepdim=True) / -math.log(probabilities.shape[1])


def most_probable(mean: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """Labels and confidence, from mean probabilities (1, classes, h, w) at this stride.

    Enlarging the probabilities, not the labels, keeps edges and thin things sharp.
    """
    if stride > 1:
        mean = functional.interpolate(mean, scale_factor=float(stride), mode="bilinear")
    confidence, labels = mean[0].max(0)
    return labels.to(torch.uint8), confidence


def most_probable_packed(mean: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """`most_probable` in a third of the time, for a runtime whose argmax and resize are slow.

    Each probability becomes a whole number with its class in the low bits, so that one plain
    maximum finds both. The enlargement is a convolution with a channel for each of the stride^2
    pixels between four neighbours, and only the winners are shuffled into place. Its weights
    are multiples of 1 / (2 stride)^2, so all sums stay whole and within float32's 24 bits.
    """
    classes, height, width = (int(size) for size in mean.shape[1:])
    slots = 1 << (classes - 1).bit_length()
    spacing = slots * ((2 * stride) ** 2 if stride > 1 else 1)
    levels = 2**23 // spacing
    if levels < 2**12:  # too many classes to leave the probability its precision
        return most_probable(mean, stride)
    tags = torch.arange(classes - 1, -1, -1.0)[:, None]  # so that a tie goes to the first class
    keys = (mean[0].flatten(1) * levels).round() * spacing
    if stride == 1:
        best = (keys + tags).amax(0).reshape(height, width)
    else:
        far = (torch.arange(stride) + 0.5) / stride
        weights = torch.stack([1 - far, far], 1)
        kernel = torch.einsum("ai,bj->abij", weights, weights).reshape(-1, 1, 2, 2)
        padded = functional.pad(keys.reshape(classes, 1, height, width), (1, 1, 1, 1), "replicate")
        enlarged = functional.conv2d(padded, kernel) + tags[:, None, None]
        rim = stride // 2
        shuffled = functional.pixel_shuffle(enlarged.amax(0, keepdim=True), stride)
        best = shuffled[0, 0, rim:-rim, rim:-rim]
    scaled = (best * (1 / slots)).floor() * slots
    return (classes - 1 - (best - scaled)).to(torch.uint8), scaled * (1 / 2**23)


def trunk_features(maps: Iterable[Tensor]) -> Tensor:
    """Each channel's mean and standard deviation over the frame, for maps (1, C, H, W)."""
    moments = []
    for values in maps:
        values = values.float()
        mean = values.mean((2, 3), keepdim=True)
        variance = (values - mean).square().mean((2, 3))
        moments += [mean.flatten(), variance.sqrt().flatten()]
    return torch.cat(moments)
