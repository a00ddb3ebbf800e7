"""How near an engine's answer is to the reference's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Agreement:
    same_labels: float  # share of the pixels
    entropy_error: float  # mean absolute difference
    epistemic_error: float  # the same, as a share of the reference's mean
    unknown_error: float = 0.0  # mean absolute difference

    @classmethod
    def of(cls, answer: Any, reference: Any) -> Agreement:
        """Compares two `Segmentation`s, or two `Statistics` on the CPU."""

        def error(name: str) -> float:
            return float(abs(getattr(answer, name) - getattr(reference, name)).mean())

        return cls(
            float(np.mean(np.asarray(answer.labels == reference.labels))),
            error("entropy"),
            # With one pass the mean is zero, and only rounding is left.
            error("epistemic") / max(float(reference.epistemic.mean()), 1e-4),
            0.0 if reference.unknown is None else error("unknown"),
        )

    @property
    def holds(self) -> bool:
        """What every engine must reach. A NaN fails."""
        return self.within(1)

    def within(self, share: float) -> bool:
        """Whether no error is over this share of what is allowed."""
        return (
            self.same_labels >= 1 - 0.01 * share
            and self.entropy_error <= 0.005 * share
            and self.epistemic_error <= 0.1 * share
            and self.unknown_error <= 0.005 * share
        )

    def __str__(self) -> str:
        return (
            f"{self.same_labels:.2%} of labels the same, entropy off by {self.entropy_error:.2g}, "
            f"epistemic by {self.epistemic_error:.2%}"
        ) + (f", unknown by {self.unknown_error:.2g}" if self.unknown_error else "")
