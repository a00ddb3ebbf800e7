"""How unlike the familiar frames a frame is: a Mahalanobis distance on the trunk's features."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

SHRINKAGE = 0.03  # a few hundred frames cannot pin down a covariance of this size
# Engines round differently, and in bfloat16 that moves a feature by up to a hundredth of itself.
# Footage that hardly changes must not make this look unfamiliar.
LEAST_SCALE = 0.04  # of a feature's own size
LEAST_THRESHOLD = 1.8
AXES = 96  # along the others, the shrinkage is nearly all of the variance


@dataclass(frozen=True)
class Familiarity:
    """A Gaussian over standardised features, kept as its largest axes."""

    mean: np.ndarray  # (features,)
    scale: np.ndarray  # (features,)
    axes: np.ndarray  # (axes, features), orthonormal
    variances: np.ndarray  # (axes,)
    other_variance: np.ndarray  # (1,), across the axes

    @classmethod
    def fit(cls, features: np.ndarray) -> Familiarity:
        """From (frames, features)."""
        mean, spread = features.mean(0), features.std(0)
        # A channel that never stirred in this footage must not decide alone when it does.
        scale = np.maximum(spread + 0.1 * np.median(spread) + 1e-6, LEAST_SCALE * abs(mean))
        _, singular, axes = np.linalg.svd((features - mean) / scale, full_matrices=False)
        variances = (1 - SHRINKAGE) * singular**2 / len(features) + SHRINKAGE
        arrays = mean, scale, axes[:AXES], variances[:AXES], np.array([SHRINKAGE])
        return cls(*(array.astype(np.float32) for array in arrays))

    def wary_of(self, shifts: np.ndarray, share: float) -> Familiarity:
        """The same, but `share` of the squared distance lies along these (shifts, features).

        A mean over all features hides a change in a few directions. Each shift is measured by
        Fisher's discriminant, in standard deviations of the familiar frames.
        """
        axes, other = self.axes.astype(np.float64), float(self.other_variance[0])
        count = len(self.mean)
        precision = axes.T * (1 / self.variances - 1 / other) @ axes + np.eye(count) / other
        moves = shifts / self.scale
        directions = moves @ precision
        directions /= np.sqrt((directions * moves).sum(1, keepdims=True))
        precision = (1 - share) * precision + share * count / len(moves) * directions.T @ directions
        # Across these, the precision is still the same in every direction.
        basis = np.linalg.svd(np.vstack([axes, directions]), full_matrices=False)[2]
        along, turned = np.linalg.eigh(basis @ precision @ basis.T)
        arrays = turned.T @ basis, 1 / along, self.other_variance / (1 - share)
        return Familiarity(self.mean, self.scale, *(each.astype(np.float32) for each in arrays))

    def distance(self, features: np.ndarray) -> np.ndarray:
        """The root mean square, in standard deviations, for (..., features)."""
        z = (features.astype(np.float64) - self.mean) / self.scale
        along = np.einsum("...f,af->...a", z, self.axes) ** 2  # einsum wakes no BLAS threads
        across = np.maximum((z**2).sum(-1) - along.sum(-1), 0) / self.other_variance[0]
        return np.sqrt(((along / self.variances).sum(-1) + across) / len(self.mean))
