"""From a few marks to whole frames: ridge regression on a frozen backbone's tokens."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sd_seg_ros.network.vista import Vista
from sd_seg_ros.network.weights import Model
from sd_seg_ros.support.progress import track
from sd_seg_training.data import VOID
from sd_seg_training.train.feature_extractor import FeatureExtractor
from sd_seg_training.train.precision import training_dtype

TOKEN_SIZE = 20  # pixels
RIDGE = 1.5
EARLY_WEIGHT = 0.5  # of the earlier blocks' outputs, which know texture rather than things
SMOOTHING = 0.5  # share of a token's neighbours in its features
FOLDS = 10

Marks = Mapping[int, np.ndarray]  # by frame: uint8 (H, W), a class or VOID


class Site:
    """Some frames' features, which are standardised over all of them."""

    def __init__(self, pictures: Sequence[np.ndarray], device: torch.device) -> None:
        architecture, self.pictures = Vista(token_size=TOKEN_SIZE), pictures
        untaught = Model(architecture, architecture.build(2), ("", ""), ((0, 0, 0),) * 2, (1, 1))
        extractor = FeatureExtractor(untaught, device, training_dtype("auto", device))
        tokens = [
            extractor(torch.from_numpy(rgb).to(device)[None].permute(0, 3, 1, 2))[0].float().cpu()
            for rgb in track(pictures, "looking at the frames", len(pictures))
        ]
        mean, square = (torch.stack([(t**n).mean((1, 2)) for t in tokens]).mean(0) for n in (1, 2))
        scale = (square - mean**2).clamp(min=1e-6).rsqrt()
        scale[: 2 * len(scale) // 3] *= EARLY_WEIGHT
        self.features = []  # each (rows, columns, channels)
        while tokens:
            own = (tokens.pop(0) - mean[:, None, None]) * scale[:, None, None]
            around = functional.avg_pool2d(own, 3, 1, 1, count_include_pad=False)
            self.features.append(
                functional.normalize(own.lerp(around, SMOOTHING), dim=0)
                .permute(1, 2, 0)
                .contiguous()
            )

    def examples(self, marks: Marks, classes: int) -> tuple[Tensor, Tensor, Tensor]:
        """For each token with a mark: its features, each class's share of its marks, its frame."""
        found = []
        for frame, mask in marks.items():
            rows, columns, _ = (features := self.features[frame]).shape
            y, x = np.nonzero(mask != VOID)
            token = y * rows // len(mask) * columns + x * columns // mask.shape[1]
            counts = np.bincount(token * classes + mask[y, x], minlength=rows * columns * classes)
            pixels = torch.from_numpy(counts).view(-1, classes).float()
            chosen = pixels.sum(1) > 0
            found.append(
                (
                    features.flatten(0, 1)[chosen],
                    pixels[chosen],
                    torch.full((int(chosen.sum()),), frame),
                )
            )
        features, pixels, frames = map(torch.cat, zip(*found, strict=True))
        return features, pixels, frames

    def varied(self, marked: Sequence[int], count: int) -> list[int]:
        """Frames that are each as unlike the marked and the earlier ones as can be."""
        looks = torch.stack([each.mean((0, 1)) for each in self.features])
        distances, chosen = torch.cdist(looks, looks), list(marked)
        for _ in range(min(count, len(looks) - len(chosen))):
            novelty = distances[chosen].amin(0) if chosen else -distances.mean(0)  # a typical one
            novelty[chosen] = -torch.inf
            chosen.append(int(novelty.argmax()))
        return chosen[len(marked) :]


@dataclass(frozen=True)
class Probe:
    weights: Tensor  # (channels, classes)
    bias: Tensor

    @classmethod
    def fit(cls, features: Tensor, pixels: Tensor) -> Probe:
        """Every class counts the same, however many marks it has."""
        shares = pixels / pixels.sum(1, keepdim=True)
        marked = (pixels.sum(1) / pixels.sum(1).quantile(0.8)).clamp(
            max=1
        )  # a dot's rim counts less
        totals = marked @ shares
        weight = (marked * (shares @ (totals[totals > 0].mean() / totals.clamp(min=1)))).sqrt()
        bias, rows = shares.mean(0), features * weight[:, None]
        gram = rows.T @ rows + RIDGE * torch.eye(rows.shape[1])
        weights = torch.linalg.solve(gram, rows.T @ ((shares - bias) * weight[:, None]))
        return cls(weights, bias.where(totals > 0, -10))

    def scores(self, features: Tensor) -> Tensor:
        return features @ self.weights + self.bias

    def enlarged(self, site: Site, frame: int) -> Tensor:
        """The scores (classes, H, W) of each pixel."""
        scores = self.scores(site.features[frame]).permute(2, 0, 1)[None].contiguous()
        return functional.interpolate(scores, site.pictures[frame].shape[:2], mode="bilinear")[0]

    def labels(self, site: Site, frame: int) -> np.ndarray:
        return self.enlarged(site, frame).max(0).indices.byte().numpy()

    def most_doubtful(self, site: Site, marked: Sequence[int]) -> list[int]:
        """The other frames, by how closely the best two classes run in them."""

        def margin(frame: int) -> float:
            best = self.scores(site.features[frame]).topk(2).values
            return float((best[..., 0] - best[..., 1]).mean())

        return sorted(set(range(len(site.features))) - set(marked), key=margin)


@dataclass(frozen=True)
class HeldOut:
    """Each mark, as it is scored by a probe that saw none of its frame's marks."""

    scores: Tensor
    pixels: Tensor

    @classmethod
    def of(cls, features: Tensor, pixels: Tensor, frames: Tensor) -> HeldOut:
        """With one marked frame, stretches of that take the frames' place."""
        distinct, groups = frames.unique(return_inverse=True)
        if len(distinct) == 1:
            groups = torch.arange(len(frames)) * 4 // len(frames)
        scores = torch.empty_like(pixels)
        for fold in (groups % FOLDS).unique():
            held = groups % FOLDS == fold
            scores[held] = Probe.fit(features[~held], pixels[~held]).scores(features[held])
        return cls(scores, pixels)

    def right(self) -> Tensor:
        """How many of each class's marked pixels get their class."""
        return (functional.one_hot(self.scores.argmax(1), self.pixels.shape[1]) * self.pixels).sum(
            0
        )

    def sharpness(self) -> float:
        """The factor that turns scores into honest logits."""

        def likelihood(factor: float) -> float:
            return float(((factor * self.scores).softmax(1).add(1e-3).log() * self.pixels).sum())

        return max(np.geomspace(2, 40, 27).tolist(), key=likelihood)
