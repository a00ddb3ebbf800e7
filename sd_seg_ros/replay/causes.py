"""A replay's step as the report shows it: each thing that is wrong with it, and by how much."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sd_seg_ros.costmap.faults import Cause as CostmapCause
from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.perception import Report
from sd_seg_ros.replay.steps import Reading, Step
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.views.report.entry import Cause, Corridor, Entry


def entry_of(step: Step, classes: Sequence[str], options: CostmapOptions) -> Entry:
    causes = [*_of_the_flag(step.report), *_of_the_clearance(step, options)]
    ahead = _corridor(step, step.readings[0], options) if step.readings else None
    return Entry(step.report, classes, causes, ahead)


def _of_the_flag(report: Report) -> Iterator[Cause]:
    """Doubt about a picture that is of no use anyway is left out."""
    for reason in sorted([each for each in report.reasons if each.is_fault] or report.reasons):
        if reason.is_fault:
            cause = report.cause if reason in (Reason.BAD_FRAME, Reason.LATE) else ""
            yield Cause(reason.value, 0, cause and f"The cause: {cause}.")
        elif reason == Reason.REPEATING:
            yield Cause(reason.value)
        else:
            yield Cause(reason.value, report.risk, f"The frame's risk was {report.risk:.2f}.")


def _of_the_clearance(step: Step, options: CostmapOptions) -> Iterator[Cause]:
    if not step.readings:
        return
    ahead = step.readings[0]
    if fault := ahead.output.fault:
        if fault.cause != CostmapCause.PERCEPTION_FAULT:
            yield Cause(fault.cause.value, 0, f"The cause: {fault.detail}.")
        return
    long, short = [], []
    for each in step.readings:
        corridor, said = _corridor(step, each, options), _described(each)
        if each.truth and each.too_long:
            detail = f"{said}, but an obstacle was measured at {each.truth.measured_m:.2f} m."
            long.append(Cause("too_long", each.metres - each.truth.measured_m, detail, corridor))
        elif each.truth and each.needlessly_short:
            detail = f"{said}, where {each.truth.open_m:.1f} m were free."
            short.append(
                Cause("needlessly_short", each.truth.open_m - each.metres, detail, corridor)
            )
    yield from (max(each, key=lambda cause: cause.size) for each in (long, short) if each)
    if step.driven_m and step.driven_over and not short:
        detail = f"{_described(ahead)}, and the robot drove on for {step.driven_m:.1f} m or more."
        yield Cause("driven_over", step.driven_m - ahead.metres, detail)


def _described(reading: Reading) -> str:
    side = "left" if reading.turn_deg > 0 else "right"
    start = f"At {abs(reading.turn_deg):g}° to the {side}, the" if reading.turn_deg else "The"
    return f"{start} clearance was {reading.metres:.2f} m ({reading.output.clearance.ended_by})"


def _corridor(step: Step, reading: Reading, options: CostmapOptions) -> Corridor:
    measured_m = reading.truth.measured_m if reading.truth else None
    points = reading.scene.obstacles if reading.scene else None
    path = None if reading.turn_deg else step.moment.path[:, :2]
    return Corridor(reading.output, options, measured_m, points, path)
