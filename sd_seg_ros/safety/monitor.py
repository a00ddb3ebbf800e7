"""The flag over time. It is given the time, in seconds of a steady clock, with every call."""

from __future__ import annotations

from collections.abc import Iterable, Set
from dataclasses import dataclass

import numpy as np

from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason


@dataclass(frozen=True)
class Verdict:
    reasons: frozenset[Reason]  # those that hold now, and those that did within the hold time
    fault: bool  # there is no usable picture now

    @property
    def unsafe(self) -> bool:
        return bool(self.reasons)


class Hold:
    """Keeps a reason for a while after it was last seen, so that the flag does not flicker."""

    def __init__(self) -> None:
        self._last_seen: dict[Reason, float] = {}

    def note(self, now: float, reasons: Set[Reason]) -> None:
        self._last_seen |= dict.fromkeys(reasons, now)

    def verdict(self, now: float, current: Set[Reason], hold_s: float) -> Verdict:
        self.note(now, current)
        held = {reason for reason, at in self._last_seen.items() if now - at < hold_s}
        return Verdict(frozenset(held | current), any(reason.is_fault for reason in current))


class Monitor:
    """Starts unsafe. Safe takes a fresh, good result and no reason during the hold time."""

    def __init__(self, options: SafetyOptions) -> None:
        self.options = options
        self._newest: frozenset[Reason] = frozenset()  # what the newest frame had against it
        self._result_received_at: float | None = None
        self._hold = Hold()

    def result(self, now: float, received_at: float, reasons: Iterable[Reason] = ()) -> None:
        """A frame that arrived at `received_at` has been segmented and judged."""
        self._hold.note(now, self._current(now))  # a gap counts even if nobody asked during it
        self._newest, self._result_received_at = frozenset(reasons), received_at

    def failure(self, now: float, reason: Reason) -> None:
        """A frame gave no result."""
        self._hold.note(now, self._current(now))
        self._newest = frozenset([reason])

    def verdict(self, now: float) -> Verdict:
        return self._hold.verdict(now, self._current(now), self.options.hold_s)

    def _current(self, now: float) -> set[Reason]:
        current = set(self._newest)
        if self._result_received_at is None:
            current.add(Reason.STARTING)
        elif not 0 <= now - self._result_received_at <= self.options.max_age_s:
            current.add(Reason.STALE)
        return current


class FreezeWatch:
    """Notices a camera that sends the same picture over and over."""

    def __init__(self) -> None:
        self._picture: bytes | None = None
        self._since = 0.0

    def reasons(self, now: float, features: np.ndarray, frozen_s: float) -> set[Reason]:
        """The features stand in for the pixels: they are few, and change when those do."""
        if (picture := features.tobytes()) != self._picture or not frozen_s:
            self._picture, self._since = picture, now
        return {Reason.FROZEN} if 0 < frozen_s <= now - self._since else set()
