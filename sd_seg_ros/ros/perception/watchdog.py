"""Decides when the engine is beyond recovery, so that the process should exit."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sd_seg_ros.support.errors import InputError, cause_of

MAX_ERRORS_IN_A_ROW, MAX_ERROR_SECONDS = 10, 5.0  # both must be passed
STALL_S = 5.0  # between two checks. The frame in hand then gets as long again to finish


class Watchdog:
    def __init__(self) -> None:
        self._deadline = math.inf
        self._errors, self._first_error_at = 0, 0.0
        self._fatal = ""
        self._checked_at, self._stalled_at = math.inf, -math.inf

    @contextmanager
    def allowing(self, seconds: float) -> Iterator[None]:
        """The block counts as hung if it takes longer. Time in a nested block does not count."""
        left_s = self._deadline - time.monotonic()
        self._deadline = time.monotonic() + seconds
        try:
            yield
        finally:
            self._deadline = time.monotonic() + left_s

    def note(self, now: float, error: Exception | None) -> None:
        """Takes each frame's outcome. A malformed frame says nothing about the engine."""
        if error is None:
            self._errors = 0
        elif not isinstance(error, InputError):
            self._first_error_at = self._first_error_at if self._errors else now
            self._errors += 1
            lasting = now - self._first_error_at > MAX_ERROR_SECONDS
            # After a CUDA error, every further CUDA call in the process fails.
            if "CUDA error" in str(error) or (lasting and self._errors >= MAX_ERRORS_IN_A_ROW):
                self._fatal = f"the engine cannot recover from {cause_of(error)}"

    def beyond_recovery(self, now: float) -> str:
        """Why the node should exit, or an empty string."""
        if now - self._checked_at > STALL_S:  # another engine's build has held the GIL
            self._stalled_at = now
        self._checked_at = now
        if now > max(self._deadline, self._stalled_at + STALL_S):
            return "the engine hangs: a frame has taken longer than hang_timeout_s"
        return self._fatal
