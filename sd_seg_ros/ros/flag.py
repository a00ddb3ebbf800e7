"""The safety monitor on the steady clock, shared by the worker and the heartbeat."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable

from sd_seg_ros.ros.outputs import Figures, Outputs
from sd_seg_ros.safety.monitor import Monitor, Verdict
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason

DIAGNOSTICS_PERIOD_S = 1.0


class Flag:
    """Judging and publishing share one lock, so an old "safe" cannot overtake a new "unsafe"."""

    def __init__(self, outputs: Outputs, options: SafetyOptions) -> None:
        self._outputs, self._monitor = outputs, Monitor(options)
        self._lock = threading.Lock()
        self._sent: Verdict | None = None
        self._diagnostics_due = 0.0
        self._closed = False
        self.figures: Figures = {}  # of the newest frame

    def configure(self, options: SafetyOptions) -> None:
        self._monitor.options = options

    def result(self, received_at: float, reasons: Iterable[Reason]) -> Verdict:
        with self._lock:
            if not self._closed:
                self._monitor.result(time.monotonic(), received_at, reasons)
            return self._publish()

    def failure(self, reason: Reason) -> Verdict:
        with self._lock:
            self._monitor.failure(time.monotonic(), reason)
            return self._publish()

    def beat(self) -> Verdict:
        with self._lock:
            return self._publish(even_if_unchanged=True)

    def close(self, reason: Reason) -> None:
        """Raises the flag for good, as the node ends."""
        self._closed = True
        self.failure(reason)

    def _publish(self, even_if_unchanged: bool = False) -> Verdict:
        now = time.monotonic()
        verdict = self._monitor.verdict(now)
        changed, self._sent = verdict != self._sent, verdict
        if changed or even_if_unchanged:
            self._outputs.flags(verdict)
        if changed or now >= self._diagnostics_due:
            self._diagnostics_due = now + DIAGNOSTICS_PERIOD_S
            self._outputs.diagnostics(verdict, self.figures)
        return verdict
