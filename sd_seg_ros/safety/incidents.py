"""Buffers recent items, and decides which of them make up an incident. It is given the time."""

from __future__ import annotations

import math
from collections import deque
from itertools import islice
from typing import Generic, TypeVar

Item = TypeVar("Item")

QUIET_S = 10.0  # a flag that rises again sooner is flapping, and begins no incident
LASTING_S = 2.0  # unless it is a fault that then stays this long
MOST_BYTES = 400e6  # in memory; half of it may be from before the incident


class _Rise:
    """Tells of a flag's rise after a quiet time, or of one that lasts. Being up from the start is
    no rise."""

    def __init__(self, lasting_s: float) -> None:
        self._lasting_s, self._is_up, self._was_up_at = lasting_s, True, -math.inf
        self._untold_since = math.inf

    def __call__(self, now: float, is_up: bool) -> float | None:
        """When it rose, once for each rise that counts."""
        rises, was_quiet = is_up and not self._is_up, now - self._was_up_at > QUIET_S
        if rises or (is_up and self._was_up_at > -math.inf):
            self._was_up_at = now
        self._is_up = is_up
        self._untold_since = now if rises else self._untold_since if is_up else math.inf
        if (rises and was_quiet) or now - self._untold_since >= self._lasting_s:
            rose_at, self._untold_since = self._untold_since, math.inf
            return rose_at
        return None


class Incidents(Generic[Item]):
    def __init__(self, before_s: float, after_s: float) -> None:
        self._before_s, self._after_s = before_s, after_s
        self._kept: deque[tuple[float, int, Item]] = deque()
        self._bytes, self._began_at, self._ends_at = 0, math.inf, -math.inf
        self._rises: dict[tuple[str, str], _Rise] = {}

    @property
    def is_empty(self) -> bool:
        return not self._kept

    @property
    def is_open(self) -> bool:
        return self._began_at < math.inf

    def add(self, now: float, item: Item, size: int) -> None:
        if self._bytes >= MOST_BYTES and self.is_open:  # it has not been collected yet
            return
        self._kept.append((now, size, item))
        self._bytes += size
        while not self.is_open and self._kept:
            is_recent = now - self._kept[0][0] <= self._before_s + LASTING_S
            if is_recent and self._bytes <= MOST_BYTES / 2:
                break
            self._bytes -= self._kept.popleft()[1]

    def flag(self, now: float, source: str, unsafe: bool, fault: bool) -> None:
        """Each source's doubts and faults are followed apart, so that none can mask another."""
        for name, is_up, lasting_s in ("unsafe", unsafe, math.inf), ("fault", fault, LASTING_S):
            rise = self._rises.setdefault((source, name), _Rise(lasting_s))
            if (rose_at := rise(now, is_up)) is not None:
                self.begin(rose_at)

    def begin(self, at: float) -> None:
        """An incident that is under way is made longer."""
        self._began_at = min(self._began_at, at)
        self._ends_at = max(self._ends_at, at + self._after_s)

    def finished(self, now: float) -> list[Item]:
        """Returns an incident's items once its time is over or memory is full, and else nothing."""
        if not self.is_open or (now < self._ends_at and self._bytes < MOST_BYTES):
            return []
        # If nothing has come since, it holds the last that did.
        start = min([self._began_at, *(at for at, _, _ in islice(reversed(self._kept), 1))])
        self._began_at = math.inf  # the items stay, since the next incident may need them too
        return [item for at, _, item in self._kept if at >= start - self._before_s]
