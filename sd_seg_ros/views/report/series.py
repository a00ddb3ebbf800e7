"""The chart's points. A long recording keeps the worst point of each slot of time."""

from __future__ import annotations

from dataclasses import dataclass

MOST_POINTS = 2000
STATES = ("ok", "held", "doubt", "fault", "outage")  # from calm to grave


@dataclass
class Point:
    start: float  # seconds, or a still's number
    end: float
    state: str
    video_s: float
    text: list[str]  # the tooltip's lines
    error: str = ""  # too_long, or short
    risk: float | None = None
    clearance_m: float | None = None
    measured_m: float | None = None

    @property
    def gravity(self) -> tuple[float, ...]:
        grave = max(STATES.index(self.state) - 2, 0)
        return (
            grave,
            self.error == "too_long",
            bool(self.error),
            STATES.index(self.state),
            self.risk or 0,
        )


class Series:
    def __init__(self) -> None:
        self._slots: dict[int, Point] = {}
        self._width = 1e-4

    def add(self, point: Point) -> None:
        self._keep(point)
        while len(self._slots) > MOST_POINTS:
            points, self._slots, self._width = self.points, {}, 2 * self._width
            for each in points:
                self._keep(each)

    @property
    def points(self) -> list[Point]:
        return [self._slots[slot] for slot in sorted(self._slots)]

    def _keep(self, point: Point) -> None:
        slot = int(point.start // self._width)
        self._slots[slot] = max(self._slots.get(slot, point), point, key=lambda x: x.gravity)
