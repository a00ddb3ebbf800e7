"""What can go wrong in a recording, in plain words. The gravest comes first."""

from __future__ import annotations

from typing import NamedTuple

from sd_seg_ros.views.report.findings import Level


class Kind(NamedTuple):
    title: str
    meaning: str
    level: Level = Level.BAD


def _doubt(title: str, meaning: str) -> Kind:
    return Kind(title, meaning, Level.DOUBTFUL)


COSTMAP = "costmap"  # stands for each of its faults, which explain themselves
KINDS = {
    "too_long": Kind("The clearance was too long", "The robot could have hit what was measured."),
    "stale": Kind("The camera was silent", "No usable frame came, so the robot stops."),
    "bad_frame": Kind("A frame could not be read", "The robot stops until the next good one."),
    "blind": Kind("The camera saw nothing", "The picture is dark or plain, so the robot stops."),
    "frozen": Kind("The picture was frozen", "Old pictures keep coming, so the robot stops."),
    "late": Kind("Frames came late", "They show the past, so the robot stops."),
    COSTMAP: Kind("The costmap had a fault", "The clearance is 0, so the robot stops."),
    "needlessly_short": _doubt(
        "The clearance was needlessly short", "The way was measured as open."
    ),
    "driven_over": _doubt(
        "The clearance ended on free ground", "The robot then drove straight over that ground."
    ),
    "unknown_object": _doubt(
        "An unknown object was ahead", "It is of none of the model's classes, so the robot creeps."
    ),
    "unfamiliar": _doubt(
        "The scene was unfamiliar", "It is unlike the calibration's footage, so the robot creeps."
    ),
    "uncertain": _doubt(
        "The labels ahead were uncertain", "Too many of them may be wrong, so the robot creeps."
    ),
    "repeating": _doubt(
        "The picture was repeating", "The camera may have stuck, so the robot creeps."
    ),
}


def kind_of(code: str) -> str:
    return code if code in KINDS else COSTMAP
