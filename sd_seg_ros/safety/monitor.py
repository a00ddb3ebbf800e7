"""The flag over time. It is given the time, in seconds of a steady clock, with every call."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass

from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason, names


@dataclass(frozen=True)
class Verdict:
    reasons: frozenset[Reason]  # those that hold now, and those that did within the hold time
    fault: bool  # there is no usable picture now

    @property
    def unsafe(self) -> bool:
        return bool(self.reasons)

    def __str__(self) -> str:
        word = "FAULT" if self.fault else "UNSAFE"
        return f"{word}: {', '.join(names(self.reasons))}" if self.unsafe else "OK"


def joint(verdicts: Collection[Verdict]) -> Verdict:
    """Of several cameras."""
    reasons = frozenset(reason for each in verdicts for reason in each.reasons)
    return Verdict(reasons, any(each.fault for each in verdicts))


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

    def __init__(self, options: SafetyOptions, running_since: float | None = None) -> None:
        """With `running_since`, it does not start unsafe: that is for a recording."""
        self.options = options
        self._newest: frozenset[Reason] = frozenset()  # what the newest frame had against it
        self._result_received_at = running_since
        self._hold = Hold()
        self.paused = False  # no frames are being taken

    def frame(self, now: float, received_at: float | None, reasons: Iterable[Reason]) -> None:
        """A frame has been judged. `received_at` is when it came, or None if it gave no result."""
        self._hold.note(now, self._current(now))  # a gap counts even if nobody asked during it
        self._newest = frozenset(reasons)
        if received_at is not None:
            self._result_received_at = received_at

    def result(self, now: float, received_at: float, reasons: Iterable[Reason] = ()) -> None:
        self.frame(now, received_at, reasons)

    def failure(self, now: float, reason: Reason) -> None:
        self.frame(now, None, [reason])

    def verdict(self, now: float) -> Verdict:
        return self._hold.verdict(now, self._current(now), self.options.hold_s)

    def _current(self, now: float) -> set[Reason]:
        if self.paused:
            return {Reason.PAUSED}
        current = set(self._newest)
        if self._result_received_at is None:
            current.add(Reason.STARTING)
        elif not 0 <= now - self._result_received_at <= self.options.max_age_s:
            current.add(Reason.STALE)
        return current
