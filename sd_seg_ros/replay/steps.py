"""What a replay gives: a step for each frame, and an outage for each time without frames."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from sd_seg_ros.costmap.braking import Decision
from sd_seg_ros.costmap.pipeline import Output
from sd_seg_ros.perception import Report
from sd_seg_ros.replay.drive.moments import Moment
from sd_seg_ros.replay.scoring.truth import Scene, Truth
from sd_seg_ros.safety.reasons import names


class Outage(NamedTuple):
    """From when a node would have said `stale` until the next frame, or the recording's end."""

    start_s: float
    end_s: float
    recovered: bool = True


class Reading(NamedTuple):
    """The clearance of one corridor."""

    turn_deg: float
    output: Output
    truth: Truth | None = None
    scene: Scene | None = None  # in the corridor's frame

    @property
    def metres(self) -> float:
        return self.output.clearance.metres

    @property
    def too_long(self) -> bool:
        return bool(self.truth and self.truth.too_long(self.metres))

    @property
    def needlessly_short(self) -> bool:
        return bool(self.truth and self.truth.needlessly_short(self.metres))

    def row(self, compared: bool) -> dict[str, object]:
        truth = self.truth
        row = {"clearance_m": round(self.metres, 3), "ended_by": self.output.clearance.ended_by}
        if not compared:
            return row
        return row | {
            "measured_m": truth and round(truth.measured_m, 3),
            "open_m": truth and round(truth.open_m, 3),
            "too_long": self.too_long,
            "needlessly_short": self.needlessly_short,
        }


@dataclass(frozen=True)
class Step:
    moment: Moment
    report: Report
    readings: tuple[Reading, ...] = ()  # straight ahead first. Empty without a lens and a pose
    planner: Decision | None = None
    compared: bool = False  # with a range sensor, although this frame may have no measurement
    unmeasured: str = ""  # why it has none
    driven_m: float | None = None  # how far the robot then drove straight on
    driven_over: bool = False  # the clearance ends on that ground

    def row(self) -> dict[str, object]:
        """For frames.jsonl."""
        report, frame = self.report, self.report.frame
        row: dict[str, object] = {
            "name": frame.name,
            "time_s": frame.time_s,
            "stamp": None if frame.stamp_ns is None else frame.stamp_ns / 10**9,
            "stamp_ns": frame.stamp_ns,
            "unsafe": report.verdict.unsafe,
            "fault": report.verdict.fault,
            "reasons": names(report.verdict.reasons),
        }
        if report.cause:
            row["cause"] = report.cause
        if report.segmentation is not None:
            scores = {"risk": report.risk, **report.scores}
            row |= {name: x if math.isfinite(x) else None for name, x in scores.items()}
        if self.readings and self.planner:
            ahead, *turned = self.readings
            row |= ahead.row(self.compared)
            if ahead.output.fault:
                row["costmap_fault"] = ahead.output.fault.detail
            row |= {"planner": self.planner.state, "speed_share": round(self.planner.scale, 3)}
            if turned:
                row["turned"] = [{"turn_deg": x.turn_deg, **x.row(self.compared)} for x in turned]
        if self.driven_m is not None:
            row |= {"driven_m": round(self.driven_m, 3), "driven_over": self.driven_over}
        return row
