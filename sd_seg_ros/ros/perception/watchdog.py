"""When the engine is beyond recovery, so that a fresh process is the best hope."""

from __future__ import annotations

import math

BUILD_TIMEOUT_S = 600.0  # compiling a large model for many passes takes minutes
MAX_ERRORS_IN_A_ROW, MAX_ERROR_SECONDS = 10, 5.0  # both must be passed


class Watchdog:
    def __init__(self) -> None:
        self.deadline = math.inf  # for the frame that is in hand
        self._errors, self._first_error_at = 0, 0.0
        self._fatal = ""

    def success(self) -> None:
        self._errors = 0

    def error(self, now: float, cause: str) -> None:
        if not self._errors:
            self._first_error_at = now
        self._errors += 1
        lasting = now - self._first_error_at > MAX_ERROR_SECONDS
        # After such an error, every CUDA call in the process fails.
        if "CUDA error" in cause or (lasting and self._errors >= MAX_ERRORS_IN_A_ROW):
            self._fatal = f"the engine cannot recover from {cause}"

    def beyond_recovery(self, now: float) -> str:
        """Why the node should exit, or nothing."""
        if now > self.deadline:
            return "the engine hangs: a frame has taken longer than hang_timeout_s"
        return self._fatal
