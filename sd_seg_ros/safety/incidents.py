"""Buffers recent items, and decides which of them make up an incident. It is given the time."""

from __future__ import annotations

import math
from collections import deque
from typing import Generic, TypeVar

Item = TypeVar("Item")

QUIET_S = 10.0  # the flag must stay down this long before a new incident can begin
MOST_BYTES = 400e6  # in memory; half of it may be from before the incident


class _Rise:
    """Tells when a flag rises after a quiet time. Being up from the start is no rise."""

    def __init__(self) -> None:
        self._is_up, self._was_up_at = True, -math.inf

    def __call__(self, now: float, is_up: bool) -> bool:
        rises = is_up and not self._is_up and now - self._was_up_at > QUIET_S
        if is_up and (not self._is_up or self._was_up_at > -math.inf):
            self._was_up_at = now
        self._is_up = is_up
        return rises


class Incidents(Generic[Item]):
    def __init__(self, before_s: float, after_s: float) -> None:
        self._before_s, self._after_s = before_s, after_s
        self._kept: deque[tuple[float, int, Item]] = deque()
        self._bytes, self._ends_at = 0, math.inf
        self._unsafe, self._fault = _Rise(), _Rise()

    def add(self, now: float, item: Item, size: int) -> None:
        self._kept.append((now, size, item))
        self._bytes += size
        while self._ends_at == math.inf and self._kept:
            if now - self._kept[0][0] <= self._before_s and self._bytes <= MOST_BYTES / 2:
                break
            self._bytes -= self._kept.popleft()[1]

    def flag(self, now: float, unsafe: bool, fault: bool = False) -> None:
        """A fault begins an incident even if there has just been a doubt."""
        if self._unsafe(now, unsafe) | self._fault(now, fault):
            self.begin(now)

    def begin(self, now: float) -> None:
        self._ends_at = min(self._ends_at, now + self._after_s)

    def finished(self, now: float) -> list[Item]:
        """Returns an incident's items once its time is over or memory is full, and else nothing."""
        if self._ends_at == math.inf or (now < self._ends_at and self._bytes < MOST_BYTES):
            return []
        items = [item for _, _, item in self._kept]
        self._ends_at = math.inf  # the items stay, since the next incident may need them too
        return items
