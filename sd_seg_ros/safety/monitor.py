"""The one state machine that gives a camera's verdict. It has no I/O, and is given the time."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass

from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason, names

RECURRENCE_S = 2.0  # a fault that returns this soon stays up until it has been gone this long


@dataclass(frozen=True)
class Verdict:
    reasons: frozenset[Reason]  # those that hold now, and those that did within the hold time
    fault: bool  # there is no usable picture now

    @classmethod
    def of(cls, current: Set[Reason], held: Set[Reason] = frozenset()) -> Verdict:
        return cls(frozenset(current | held), any(reason.is_fault for reason in current))

    @property
    def unsafe(self) -> bool:
        return bool(self.reasons)

    def __str__(self) -> str:
        word = "FAULT" if self.fault else "UNSAFE"
        return f"{word}: {', '.join(names(self.reasons))}" if self.unsafe else "OK"


def joint(verdicts: Collection[Verdict]) -> Verdict:
    """The verdict of several cameras: unsafe or faulty if any of them is."""
    reasons = frozenset(reason for each in verdicts for reason in each.reasons)
    return Verdict(reasons, any(each.fault for each in verdicts))


class Monitor:
    """It starts unsafe. Safe takes a fresh result and no reason during the whole hold time.

    Times are in seconds of a steady clock.
    """

    def __init__(self, options: SafetyOptions, running_since: float | None = None) -> None:
        """With `running_since` it starts safe, which suits a recording."""
        self.options = options
        self.paused = False  # the node is taking no frames
        self._result_received_at = running_since
        self._newest: frozenset[Reason] = frozenset()  # the newest frame's reasons
        self._recurring: set[Reason] = set()  # as with a good and a dead camera on one topic
        self._fault_seen_at: dict[Reason, float] = {}  # in a frame
        self._active_at: dict[Reason, float] = {}  # for the hold time

    def frame(self, now: float, received_at: float | None, reasons: Iterable[Reason]) -> None:
        """Takes a frame's reasons. `received_at` is when it came, or None if it gave no result."""
        self.verdict(now)  # a gap counts even if nobody asked during it
        reasons = frozenset(reasons)
        recent = {fault for fault, at in self._fault_seen_at.items() if now - at < RECURRENCE_S}
        self._recurring = (self._recurring | (reasons - self._newest)) & recent
        self._fault_seen_at |= {reason: now for reason in reasons if reason.is_fault}
        self._newest = reasons
        if received_at is not None:
            self._result_received_at = received_at

    def verdict(self, now: float) -> Verdict:
        self._active_at |= dict.fromkeys(current := self._current(now), now)
        held = {reason for reason, at in self._active_at.items() if now - at < self.options.hold_s}
        return Verdict.of(current, held)

    def _current(self, now: float) -> set[Reason]:
        if self.paused:
            return {Reason.PAUSED}
        current = self._recurring | self._newest
        if self._result_received_at is None:
            current.add(Reason.STARTING)
        elif not 0 <= now - self._result_received_at <= self.options.max_age_s:
            current.add(Reason.STALE)
        return current
