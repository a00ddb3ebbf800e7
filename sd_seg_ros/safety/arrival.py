"""Estimates when a frame arrived, for a process that may have been suspended meanwhile."""

from __future__ import annotations

import math

LEAST_STALL_S = 0.2
DRAIN_S = 0.1  # what has queued up arrives in one burst


class Arrivals:
    """Frames that follow a stall may have been queued all through it, so they date from its start.

    This works without stamps, which may be zero or from another clock.
    """

    def __init__(self) -> None:
        self._awake_at = self._stalled_since = self._drained_at = math.inf

    def awake(self, now: float, max_age_s: float) -> None:
        """Notes that the process is running. Call it many times a second."""
        if now - self._awake_at > max(LEAST_STALL_S, max_age_s / 2):
            self._stalled_since, self._drained_at = (
                min(self._stalled_since, self._awake_at),
                math.inf,
            )
        self._awake_at = now

    def of_frame(self, now: float, max_age_s: float) -> float:
        self.awake(now, max_age_s)
        self._drained_at = min(self._drained_at, now + DRAIN_S)
        if now >= self._drained_at:
            self._stalled_since = math.inf
        return min(now, self._stalled_since)
