"""Per-pixel statistics of the passes' probabilities, all in float32."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields

import torch
from torch import Tensor
from torch.nn import functional

from sd_seg_ros.inference.information import entropy_and_epistemic
from sd_seg_ros.network.weights import Model


@dataclass(frozen=True, kw_only=True)
class Statistics:
    """An engine's answer. A graph gives the fields that `output_names` lists.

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
    free: Tensor | None = None  # see `free_probability`; from a model that names its ground

    @classmethod
    def named(cls, names: Iterable[str], outputs: Iterable[Tensor]) -> Statistics:
        return cls(**dict(zip(names, outputs, strict=True)))


def output_names(model: Model, probabilities: bool) -> list[str]:
    given = {"probabilities": probabilities, "unknown": model.network.has_unknown}
    given["free"] = bool(model.ground)
    return [field.name for field in fields(Statistics) if given.get(field.name, True)]


class PassMeans:
    """Accumulates means over the passes, a few passes at a time.

    The maps are flattened, so that a CPU vectorises over the pixels and not over the few classes.
    """

    def __init__(self, has_unknown: bool, p_log_p: Callable[[Tensor], Tensor]) -> None:
        self._has_unknown, self._p_log_p = has_unknown, p_log_p
        self._sums: list[Tensor] = []

    def add(self, logits: Tensor, shares: Sequence[float]) -> None:
        """Takes (passes, outputs, pixels), and each pass's share of all."""
        passes = split_unknown(logits) if self._has_unknown else (logits.softmax(1),)
        for share, p, *unknown in zip(shares, *map(Tensor.unbind, passes), strict=True):
            terms = [term * share for term in (p, self._p_log_p(p), *unknown)]
            self._sums = list(map(torch.add, self._sums, terms)) if self._sums else terms

    def maps(self, width: int) -> dict[str, Tensor]:
        mean, mean_p_log_p, *unknown = self._sums
        classes = int(mean.shape[0])
        measures = entropy_and_epistemic(self._p_log_p(mean), mean_p_log_p, classes)
        flat = zip(("entropy", "epistemic", "unknown"), (*measures, *unknown), strict=False)
        maps = {name: values.reshape(-1, width) for name, values in flat}
        return maps | {"probabilities": mean.reshape(classes, -1, width)}


def split_unknown(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Splits logits (N, classes + 1, ...) into class probabilities and `unknown` (N, ...).

    `unknown` is the last entry of a softmax over all logits. The classes get a softmax of their
    own, since renormalising the joint one would give 0 / 0 where `unknown` is near 1.
    """
    known, last = logits[:, :-1], logits[:, -1]
    top = known.amax(1)
    odds = (known - top[:, None]).exp()
    total = odds.sum(1)
    return odds * (1 / total)[:, None], 1 / (1 + total * (top - last).clamp(max=60).exp())


def free_probability(mean: Tensor, unknown: Tensor | None, ground: Sequence[int]) -> Tensor:
    """That a pixel is one of the ground classes and no unknown thing, from (classes, h, w)."""
    total = sum((mean[index] for index in ground[1:]), mean[ground[0]])
    return total if unknown is None else total * (1 - unknown)


def p_log_p(p: Tensor) -> Tensor:
    return p * (p + 1e-30).log()


def most_probable(mean: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """Labels and confidence, from mean probabilities (1, classes, h, w) at this stride.

    Enlarging the probabilities, not the labels, keeps edges and thin things sharp.
    """
    if stride > 1:
        mean = functional.interpolate(mean, scale_factor=float(stride), mode="bilinear")
    confidence, labels = mean[0].max(0)
    return labels.to(torch.uint8), confidence


def trunk_features(maps: Iterable[Tensor]) -> Tensor:
    """Each channel's mean and standard deviation over the frame, for maps (1, C, H, W)."""
    moments = []
    for values in maps:
        values = values.float()
        mean = values.mean((2, 3), keepdim=True)
        variance = (values - mean).square().mean((2, 3))
        moments += [mean.flatten(), variance.sqrt().flatten()]
    return torch.cat(moments)
