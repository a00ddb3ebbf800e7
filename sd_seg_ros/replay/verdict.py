"""The verdict on a recording in plain sentences, and as one call."""

from __future__ import annotations

from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.media.frames import Source
from sd_seg_ros.replay.parameters import RobotOptions
from sd_seg_ros.replay.robot import Replay
from sd_seg_ros.replay.scorecard import Scorecard
from sd_seg_ros.views.report.findings import Finding, Level
from sd_seg_ros.views.report.wording import KINDS

PROVEN = 0.1  # a share of clearances that were too long, which a recording must rule out


def score(
    source: Source,
    segmenter: Segmenter,
    options: RobotOptions | None = None,
    against: str = "",
    turn_deg: float = 0.0,
    fov_deg: float | None = None,
) -> Scorecard:
    """What `sd-seg run` finds, without its files. `media.sources.part` takes a stretch."""
    replay = Replay(source, options, against, turn_deg, fov_deg)
    return Scorecard.of(replay.steps(segmenter), replay.options)


def findings(card: Scorecard) -> list[Finding]:
    """The gravest comes first."""
    found = [
        *_of_the_truth(card),
        *_of_driving(card),
        *_of_the_costmap(card),
        *_of_the_camera(card),
    ]
    return sorted(found, key=lambda each: -each.level)


def _of_the_truth(card: Scorecard) -> list[Finding]:
    if not card.compared:
        return []
    found = []
    if card.unmeasured:
        text = f"{card.unmeasured} of {card.frames} frames had nothing to compare with"
        level = Level.BAD if card.unmeasured == card.frames else Level.NOTE
        found.append(Finding(level, f"{text}: {card.why_unmeasured}."))
        if card.unmeasured == card.frames:
            return found
    if (rate := card.too_long).of:
        text = f"The clearance was too long in {rate} of the corridors with an obstacle."
        unless_bad = Level.GOOD if rate.interval and rate.interval[1] <= PROVEN else Level.NOTE
        if not rate.count and unless_bad == Level.NOTE:
            text += " That is too little to rely on: record more obstacles."
        found.append(Finding(Level.BAD if rate.count else unless_bad, text))
        margin_m, given_m = card.margin_m or 0, card.options.planner.margin_m
        text = f"A margin_m of {margin_m:.2f} would have covered 99% of the obstacles."
        text += f" The planner has {given_m:g}."
        found.append(Finding(Level.BAD if margin_m > given_m else unless_bad, text))
    else:
        found.append(Finding(Level.NOTE, "No corridor held an obstacle, so stopping is untested."))
    if (rate := card.needlessly_short).of:
        text = f"The clearance was needlessly short in {rate} of the open corridors."
        if 0 < (ahead := card.needlessly_short_ahead).of < rate.of:
            text += f" Straight ahead, it was so in {ahead}."
        found.append(Finding(Level.DOUBTFUL if rate.count else Level.GOOD, text))
    else:
        text = "No corridor was open for half of range_m, so needless braking is untested."
        found.append(Finding(Level.NOTE, text))
    return found


def _of_driving(card: Scorecard) -> list[Finding]:
    if not (per_km := card.stops_per_km):
        return []
    over, (rate, low, high) = card.driven_over, per_km
    return [
        Finding(
            Level.DOUBTFUL if over.count else Level.GOOD,
            f"The clearance ended on ground that the robot then drove over in {over} of the frames "
            "in which it drove straight on.",
        ),
        Finding(
            Level.DOUBTFUL if card.needless_stops else Level.GOOD,
            f"There were {rate:.1f} needless stops per km ({card.needless_stops} in "
            f"{card.distance_m:.0f} m; 95% interval {low:.1f} to {high:.1f}).",
        ),
    ]


def _of_the_costmap(card: Scorecard) -> list[Finding]:
    if not card.ended_by:
        text = "There is no clearance. That needs camera_info or --fov, and the camera's pose."
        return [Finding(Level.NOTE, text)]
    found = []
    for name, detail in card.costmap_faults.items():
        text = f"The costmap had the fault {name} on {card.ended_by[name]} of {card.frames} frames"
        if name in card.only_at_start:
            found.append(Finding(Level.NOTE, f"{text}, all at the start of the recording."))
        elif name != "perception_fault":
            found.append(Finding(Level.BAD, f"{text}: {detail}."))
    stopped = card.stopped
    text = f"The example planner would have stood still on {stopped.count} of {stopped.of} frames."
    found.append(Finding(Level.NOTE, text))
    if not card.compared:
        text = "Nothing has checked whether the clearance is too long: that needs --against."
        found.append(Finding(Level.NOTE, text))
    return found


def _of_the_camera(card: Scorecard) -> list[Finding]:
    why = ", ".join(f"{name} {count}" for name, count in card.reasons.most_common())
    level = Level.BAD if card.faults else Level.DOUBTFUL if card.unsafe else Level.GOOD
    words = "; ".join(KINDS[name].title.lower() for name in KINDS if name in card.reasons)
    text = f"{card.unsafe} of {card.frames} frames unsafe{why and f' ({why}): {words}'}."
    if card.unsafe and card.is_timed and (hold_s := card.options.safety.hold_s):
        text += f" That includes the {hold_s:g} s for which the flag is held after each cause."
    found = [Finding(level, text)]
    if card.unreadable:
        text = f"{card.unreadable} of {card.frames} frames could not be read."
        found.insert(0, Finding(Level.BAD, text))
    if card.outages:
        times = "once" if card.outages == 1 else f"{card.outages} times"
        text = f"The camera fell silent {times}, which stops the robot for {card.outage_s:.1f} s."
        text += " It stopped before the recording did, and never came back." * card.camera_died
        found.insert(0, Finding(Level.BAD, text))
    return found
