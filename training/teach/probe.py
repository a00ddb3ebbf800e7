"""A linear probe that labels whole frames from a few marks, by ridge regression on tokens."""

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
from sd_seg_training.precision import training_dtype
from sd_seg_training.train.feature_extractor import FeatureExtractor

TOKEN_SIZE = 20  # pixels
RIDGE = 1.5
EARLY_WEIGHT = 0.5  # of the backbone's early blocks, which describe texture rather than objects
SMOOTHING = 0.5  # weight of the 3x3 neighbourhood's mean in a token's features
FOLDS = 10

Marks = Mapping[int, np.ndarray]  # by frame: uint8 (H, W), a class or VOID


class FrameFeatures:
    """The backbone's features of some frames, standardised over all of those frames."""

    def __init__(self, pictures: Sequence[np.ndarray], device: torch.device) -> None:
        architecture, self.pictures = Vista(token_size=TOKEN_SIZE), pictures
        untrained = Model(architecture, architecture.build(2), ("", ""), ((0, 0, 0),) * 2, (1, 1))
        extractor = FeatureExtractor(untrained, device, training_dtype("auto", device))
        tokens = [
            extractor(torch.from_numpy(rgb).to(device)[None].permute(0, 3, 1, 2))[0].float().cpu()
            for rgb in track(pictures, "extracting features", len(pictures))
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
        """For each marked token: its features, its marked pixels per class, and its frame."""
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

    def most_diverse(self, marked: Sequence[int], count: int) -> list[int]:
        """Picks new frames by farthest-point sampling. The very first is the most typical."""
        means = torch.stack([each.mean((0, 1)) for each in self.features])
        distances, chosen = torch.cdist(means, means), list(marked)
        for _ in range(min(count, len(means) - len(chosen))):
            distance = distances[chosen].amin(0) if chosen else -distances.mean(0)
            distance[chosen] = -torch.inf
            chosen.append(int(distance.argmax()))
        return chosen[len(marked) :]


@dataclass(frozen=True)
class Probe:
    weights: Tensor  # (channels, classes)
    bias: Tensor

    @classmethod
    def fit(cls, features: Tensor, pixels: Tensor, importance: Tensor | float = 1.0) -> Probe:
        """Weights the examples so that every class counts equally, however many marks it has."""
        shares = pixels / pixels.sum(1, keepdim=True)
        # A token that only the edge of a mark touches counts less.
        marked = importance * (pixels.sum(1) / pixels.sum(1).quantile(0.8)).clamp(max=1)
        totals = marked @ shares
        weight = (marked * (shares @ (totals[totals > 0].mean() / totals.clamp(min=1)))).sqrt()
        bias, rows = shares.mean(0), features * weight[:, None]
        targets, ridge = (shares - bias) * weight[:, None], RIDGE * torch.eye(min(rows.shape))
        if len(rows) < rows.shape[1]:  # the same solution, from a smaller system
            weights = rows.T @ torch.linalg.solve(rows @ rows.T + ridge, targets)
        else:
            weights = torch.linalg.solve(rows.T @ rows + ridge, rows.T @ targets)
        return cls(weights, bias.where(totals > 0, -10))

    def scores(self, features: Tensor) -> Tensor:
        return features @ self.weights + self.bias

    def pixel_scores(self, frames: FrameFeatures, frame: int) -> Tensor:
        """Returns (classes, H, W), interpolated to the frame's size."""
        scores = self.scores(frames.features[frame]).permute(2, 0, 1)[None].contiguous()
        return functional.interpolate(scores, frames.pictures[frame].shape[:2], mode="bilinear")[0]

    def labels(self, frames: FrameFeatures, frame: int) -> np.ndarray:
        return self.pixel_scores(frames, frame).max(0).indices.byte().numpy()

    def least_certain(self, frames: FrameFeatures, marked: Sequence[int]) -> list[int]:
        """The unmarked frames, sorted by the mean margin between their two best classes."""

        def margin(frame: int) -> float:
            best = self.scores(frames.features[frame]).topk(2).values
            return float((best[..., 0] - best[..., 1]).mean())

        return sorted(set(range(len(frames.features))) - set(marked), key=margin)


@dataclass(frozen=True)
class CrossValidation:
    """The scores of each marked token, from a probe fitted without that frame's marks."""

    scores: Tensor  # (tokens, classes)
    pixels: Tensor  # (tokens, classes): how many pixels were marked

    @classmethod
    def of(cls, features: Tensor, pixels: Tensor, frames: Tensor) -> CrossValidation:
        """If only one frame is marked, its marks are split into four groups instead."""
        distinct, groups = frames.unique(return_inverse=True)
        if len(distinct) == 1:
            groups = torch.arange(len(frames)) * 4 // len(frames)
        scores = torch.empty_like(pixels)
        for fold in (groups % FOLDS).unique():
            held = groups % FOLDS == fold
            if held.all():  # a single token
                return cls(torch.zeros_like(pixels), pixels)
            scores[held] = Probe.fit(features[~held], pixels[~held]).scores(features[held])
        return cls(scores, pixels)

    def correct_pixels(self) -> Tensor:
        """The number of correctly classified marked pixels, for each class."""
        predicted = functional.one_hot(self.scores.argmax(1), self.pixels.shape[1])
        return (predicted * self.pixels).sum(0)

    def logit_scale(self) -> float:
        """The factor on the scores whose softmax makes the held-out marks most likely."""

        def likelihood(factor: float) -> float:
            return float(((factor * self.scores).softmax(1).add(1e-3).log() * self.pixels).sum())

        return max(np.geomspace(2, 40, 27).tolist(), key=likelihood)
