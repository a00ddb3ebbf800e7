"""Pairs the messages that the perception node sends for one frame."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Set
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

OPEN_FRAMES = 8
PERIODS = 7  # whose median is the frame period


class Status(NamedTuple):
    """What the perception node says of one frame."""

    reasons: tuple[str, ...] = ()
    fault: bool = False
    latency_s: float = 0.0  # since it received the frame
    model: str = ""  # with its passes. Another model may give other maps


@dataclass
class _Group:
    stamp_ns: int
    newest_at: float
    parts: dict[str, Any] = field(default_factory=dict)


class Pairing:
    """Parts belong together if their stamps are equal and they arrive within one frame period.

    The second condition matters where stamps are all zero: without it, one lost message would
    leave the others paired with their neighbours for ever.
    """

    def __init__(self) -> None:
        self._open: deque[_Group] = deque(maxlen=OPEN_FRAMES)
        self._labels_at: deque[float] = deque(maxlen=PERIODS + 1)

    def add(
        self, steady_s: float, name: str, stamp_ns: int, value: Any, wanted: Set[str]
    ) -> dict[str, Any] | None:
        """Returns a frame's parts by name, once all that are wanted have come."""
        if name == "labels":
            self._labels_at.append(steady_s)
        group = next((each for each in self._open if each.stamp_ns == stamp_ns), None)
        if group is None:
            self._open.append(group := _Group(stamp_ns, steady_s))
        elif name in group.parts or (not stamp_ns and steady_s - group.newest_at > self._gap_s()):
            group.parts.clear()
        group.parts[name], group.newest_at = value, steady_s
        if not wanted <= group.parts.keys():
            return None
        self._open = deque((each for each in self._open if each is not group), OPEN_FRAMES)
        return group.parts

    def _gap_s(self) -> float:
        """A pause this long lies between two frames."""
        periods = sorted(b - a for a, b in pairwise(self._labels_at))
        return periods[len(periods) // 2] / 2 if periods else math.inf
