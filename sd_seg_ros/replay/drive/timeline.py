"""One time axis for a bag's messages, and reading a little ahead on it."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, NamedTuple, TypeVar

Item = TypeVar("Item")

TRUSTED_S = 2.0  # a stamp that is further from its time of recording is on another clock
SAME_MOMENT_S = 1e-3
KEPT_S = 4.0


class Clock(NamedTuple):
    """Gives times in seconds since the start of the recording."""

    start_ns: int
    offset_ns: int = 0  # from the stamps' clock to the recorder's

    def time_of(self, stamp_ns: int, recorded_s: float) -> float:
        """When a message was measured: at its stamp, or without a usable one, when it came."""
        time_s = 1e-9 * (stamp_ns + self.offset_ns - self.start_ns)
        return time_s if stamp_ns and abs(time_s - recorded_s) <= TRUSTED_S else recorded_s


class History(Generic[Item]):
    """The recent values of something that changes. Each counts from its time on."""

    def __init__(self) -> None:
        self._times: list[float] = []
        self._values: list[Item] = []

    @property
    def newest_s(self) -> float:
        return self._times[-1]

    def add(self, time_s: float, value: Item) -> None:
        place = bisect_right(self._times, time_s)
        self._times.insert(place, time_s)
        self._values.insert(place, value)
        old = max(bisect_right(self._times, time_s - KEPT_S) - 1, 0)
        del self._times[:old], self._values[:old]

    def at(self, time_s: float = math.inf) -> Item | None:
        place = bisect_right(self._times, time_s + SAME_MOMENT_S)
        return self._values[place - 1] if place else None


class Stream(Generic[Item]):
    """Items in the order of their times, which are taken up to a time."""

    def __init__(self, items: Iterable[Item], time_of: Callable[[Item], float]) -> None:
        self._items, self._time_of = iter(items), time_of
        self._next = next(self._items, None)

    def until(self, time_s: float) -> Iterator[Item]:
        while (item := self._next) is not None and self._time_of(item) <= time_s:
            self._next = next(self._items, None)
            yield item
