"""Frames that share a cause, as events. Only the worst of each kind are kept."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import zip_longest

from sd_seg_ros.views.report.wording import KINDS, Kind, kind_of

JOINED_S = 1.0  # a cause that returns this soon is the same event
MOST_PICTURED, MOST_LISTED = 12, 60  # of each kind


@dataclass(eq=False)
class Event:
    code: str
    when: str  # it began, as a clock time or a still's name
    start: float  # seconds, or a still's number
    end: float
    frames: int = 0
    # Of its worst frame:
    size: float = -1.0
    detail: str = ""
    shown: str = ""
    video_s: float = 0.0
    is_wide: bool = False  # so that its pictures go one above the other
    pictures: dict[str, str] = field(default_factory=dict)  # JPEG in base64, by caption

    @property
    def kind(self) -> Kind:
        return KINDS[kind_of(self.code)]

    @property
    def gravity(self) -> tuple[float, int]:
        return self.size, self.frames


class Events:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()  # by kind
        self._kept: dict[str, list[Event]] = defaultdict(list)
        self._open: dict[str, Event] = {}

    def at(self, code: str, when: str, place: float, previous: float | None) -> Event:
        """The event that a frame at `place` belongs to. Without `previous`, it begins a new one."""
        event = self._open.get(code)
        joins = event and previous is not None and event.end >= min(previous, place - JOINED_S)
        if not (event and joins):
            self._close(code)
            event = self._open[code] = Event(code, when, place, place)
        event.end = place
        return event

    def by_gravity(self) -> list[Event]:
        """The worst of each kind, then the second worst of each, and so on."""
        for code in list(self._open):
            self._close(code)
        rounds = zip_longest(*(self._kept[kind] for kind in KINDS))
        return [event for each in rounds for event in each if event]

    def _close(self, code: str) -> None:
        if event := self._open.pop(code, None):
            self.counts[kind_of(code)] += 1
            kept = self._kept[kind_of(code)]
            kept[:] = sorted([*kept, event], key=lambda x: x.gravity, reverse=True)[:MOST_LISTED]
            for each in kept[MOST_PICTURED:]:
                each.pictures.clear()
