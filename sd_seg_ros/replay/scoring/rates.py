"""Shares and counts, with their 95% confidence intervals."""

from __future__ import annotations

import math
from dataclasses import dataclass

Z = 1.96


@dataclass
class Rate:
    """Neighbouring frames show the same scene, so each second counts as only one sample."""

    count: int = 0
    of: int = 0
    samples: int = 0
    _second: int | None = None

    def add(self, happened: bool, second: int) -> None:
        self.count, self.of = self.count + happened, self.of + 1
        self.samples, self._second = self.samples + (second != self._second), second

    @property
    def share(self) -> float | None:
        return self.count / self.of if self.of else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's."""
        if (share := self.share) is None:
            return None
        n = self.samples
        centre = share + Z**2 / (2 * n)
        half = Z * math.sqrt(share * (1 - share) / n + Z**2 / (4 * n**2))
        scale = 1 + Z**2 / n
        return max(0.0, (centre - half) / scale), min(1.0, (centre + half) / scale)

    def summary(self) -> dict[str, object]:
        return {"count": self.count, "of": self.of, "share": self.share, "interval": self.interval}

    def __str__(self) -> str:
        low, high = self.interval or (0, 1)
        interval = f"95% interval {low:.0%} to {high:.0%}"
        return f"{self.share or 0:.1%} ({self.count} of {self.of}; {interval})"


def poisson_interval(count: int) -> tuple[float, float]:
    """For the expected count, by Byar's approximation."""

    def end(n: int, z: float) -> float:
        return n * (1 - 1 / (9 * n) + z / (3 * math.sqrt(n))) ** 3 if n else 0.0

    return end(count, -Z), end(count + 1, Z)
