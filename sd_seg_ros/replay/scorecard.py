"""The totals of a replay, in constant memory."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

from sd_seg_ros.costmap.faults import Fault
from sd_seg_ros.replay.parameters import DISCOVERY_S, RobotOptions
from sd_seg_ros.replay.scoring.rates import Rate, poisson_interval
from sd_seg_ros.replay.steps import Outage, Reading, Step
from sd_seg_ros.safety.reasons import names
from sd_seg_ros.support.errors import InputError

COVERED = 0.99
DRIVEN_FOR = 0.2  # of the range, for a frame to be judged by where the robot drove
ONE_STOP_S = 1.0


class Scorecard:
    def __init__(self, options: RobotOptions) -> None:
        self.options = options
        self.frames = self.unsafe = self.faults = self.unreadable = self.outages = 0
        self.first_unreadable: InputError | None = None
        self.outage_s, self.camera_died, self.is_timed = 0.0, False, False
        self.reasons: Counter[str] = Counter()
        self.ended_by: Counter[str] = Counter()
        self.costmap_faults: dict[str, str] = {}  # the first detail of each
        self.only_at_start: set[str] = set()  # those that show a recorder finding its topics
        self._has_started = False
        self.compared, self.unmeasured, self.why_unmeasured = False, 0, ""
        self.too_long, self.needlessly_short = Rate(), Rate()
        self.too_long_ahead, self.needlessly_short_ahead = Rate(), Rate()
        self.stopped, self.driven_over = Rate(), Rate()
        self.distance_m, self.needless_stops = 0.0, 0
        self._overshoots_cm: Counter[int] = Counter()
        self._last: Step | None = None
        self._stopped_at = -math.inf

    @classmethod
    def of(cls, steps: Iterable[Step | Outage], options: RobotOptions) -> Scorecard:
        card = cls(options)
        for step in steps:
            card.add(step)
        return card

    def add(self, step: Step | Outage) -> None:
        if isinstance(step, Outage):
            self.outages, self.outage_s = (
                self.outages + 1,
                self.outage_s + step.end_s - step.start_s,
            )
            self.camera_died = not step.recovered
            return
        report, time_s = step.report, step.report.frame.time_s
        second = self.frames if time_s is None else math.floor(time_s + 1e-6)
        self.frames, self.is_timed = self.frames + 1, time_s is not None
        self.unsafe += report.verdict.unsafe
        self.faults += report.verdict.fault
        self.reasons.update(names(report.verdict.reasons))
        if isinstance(report.error, InputError):
            self.unreadable += 1
            self.first_unreadable = self.first_unreadable or report.error
        if step.readings and step.planner:
            output = step.readings[0].output
            self.ended_by[output.clearance.ended_by] += 1
            self._add_fault(output.fault, time_s)
            self.stopped.add(step.planner.scale == 0, second)
        self.compared |= step.compared
        if step.compared and not any(each.truth for each in step.readings):
            self.unmeasured += 1
            self.why_unmeasured = self.why_unmeasured or step.unmeasured or "it has no points ahead"
        for reading in step.readings:
            self._add_reading(reading, second)
        self._add_driving(step, second)

    @property
    def overshoot_m(self) -> float | None:
        """By which 99% of the clearances before an obstacle passed it at most."""
        left = math.ceil(COVERED * self._overshoots_cm.total())
        for centimetres, count in sorted(self._overshoots_cm.items()):
            if (left := left - count) <= 0:
                return centimetres / 100
        return None

    @property
    def margin_m(self) -> float | None:
        """The planner's margin counts from the robot's origin, so half of its length is added."""
        overshoot_m, front_m = self.overshoot_m, self.options.planner.robot_length_m / 2
        return None if overshoot_m is None else round(overshoot_m + front_m, 2)

    @property
    def stops_per_km(self) -> tuple[float, ...] | None:
        """The rate, and the ends of its interval."""
        counts = self.needless_stops, *poisson_interval(self.needless_stops)
        return tuple(1000 * n / self.distance_m for n in counts) if self.driven_over.of else None

    def summary(self) -> dict[str, Any]:
        """For summary.json."""
        totals: dict[str, Any] = {
            "frames": self.frames,
            "unsafe_frames": self.unsafe,
            "fault_frames": self.faults,
            "unreadable_frames": self.unreadable,
            "reasons": dict(self.reasons.most_common()),
            "outages": self.outages,
            "outage_s": round(self.outage_s, 3),
            "camera_died": self.camera_died,
        }
        if self.ended_by:
            totals["ended_by"] = dict(self.ended_by.most_common())
            totals["costmap_faults"] = self.costmap_faults
            totals["planner_stopped"] = self.stopped.summary()
        if self.compared:
            totals |= {
                "unmeasured_frames": self.unmeasured,
                "too_long": self.too_long.summary(),
                "needlessly_short": self.needlessly_short.summary(),
                "straight_ahead": {
                    "too_long": self.too_long_ahead.summary(),
                    "needlessly_short": self.needlessly_short_ahead.summary(),
                },
                "overshoot_m": self.overshoot_m,
                "margin_m": self.margin_m,
            }
        if per_km := self.stops_per_km:
            stops = {"count": self.needless_stops, "per_km": per_km[0], "interval": per_km[1:]}
            totals["distance_m"] = round(self.distance_m, 2)
            totals |= {"driven_over": self.driven_over.summary(), "needless_stops": stops}
        return totals

    def _add_fault(self, fault: Fault | None, time_s: float | None) -> None:
        if fault:
            self.costmap_faults.setdefault(fault.cause.value, fault.detail)
            self.only_at_start.discard(fault.cause.value)
        elif not self._has_started:
            self._has_started = True
            if time_s is not None and time_s <= DISCOVERY_S:
                self.only_at_start = set(self.costmap_faults)

    def _add_reading(self, reading: Reading, second: int) -> None:
        truth, copies = reading.truth, 1 if reading.turn_deg else 2
        if truth and truth.has_obstacle:
            self._overshoots_cm[max(0, math.ceil(100 * (reading.metres - truth.measured_m)))] += 1
            for rate in (self.too_long, self.too_long_ahead)[:copies]:
                rate.add(reading.too_long, second)
        if truth and truth.is_open:
            for rate in (self.needlessly_short, self.needlessly_short_ahead)[:copies]:
                rate.add(reading.needlessly_short, second)

    def _add_driving(self, step: Step, second: int) -> None:
        """A stop is needless if the robot drove into the margin of a clearance, and on over it."""
        last, self._last, robot = self._last, step, step.moment.robot
        if step.driven_m is not None and step.driven_m >= DRIVEN_FOR * self.options.costmap.range_m:
            self.driven_over.add(step.driven_over, second)
        if not (
            last and last.moment.robot and robot and last.moment.stretch == step.moment.stretch
        ):
            return
        moved_m = math.dist(robot.position[:2], last.moment.robot.position[:2])
        self.distance_m += moved_m
        if last.driven_over and last.readings[0].metres - moved_m <= self.options.planner.margin_m:
            self.needless_stops += (last.report.frame.time_s or 0) - self._stopped_at > ONE_STOP_S
            self._stopped_at = step.report.frame.time_s or 0
