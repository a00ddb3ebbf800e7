"""One mount from the planes of many frames, or why the recording cannot tell."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from sd_seg_ros.costmap.options import CostmapOptions
from sd_seg_ros.media.bags import BagSource
from sd_seg_ros.media.clouds import SCAN_TYPE
from sd_seg_ros.media.sources import part
from sd_seg_ros.replay.drive.ground_plane import Plane
from sd_seg_ros.replay.drive.measurements import range_topics
from sd_seg_ros.replay.drive.moments import Drive, Moment
from sd_seg_ros.replay.mount.from_motion import planes_in_motion
from sd_seg_ros.replay.mount.from_points import planes_in_points
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.progress import track

PICTURES = "pictures"
MOST_PLANES, LEAST_PAIRS = 100, 5
LEAST_FOUND = 0.2  # of the frames that were searched for the ground
MOST_HEIGHT_SPREAD, MOST_ANGLE_SPREAD_DEG = 0.12, 3.0


class Mount(NamedTuple):
    height_m: float
    pitch_deg: float  # positive downwards
    roll_deg: float  # positive with the camera's right side down, as in REP 103

    @classmethod
    def over(cls, ground: Plane) -> Mount:
        return cls(float(ground.height_m), *map(float, ground.angles_deg))


@dataclass(frozen=True)
class Estimate:
    mount: Mount  # the median
    spread: Mount  # between frames: a standard deviation, which outliers do not move
    source: str
    samples: int
    frame_id: str = ""  # the camera's
    given: Mount | None = None  # what the bag's TF or the parameters say

    def summary(self) -> dict[str, Any]:
        def rounded(mount: Mount) -> dict[str, float]:
            return {name: round(value, 3) for name, value in mount._asdict().items()}

        return rounded(self.mount) | {
            "spread": rounded(self.spread),
            "source": self.source,
            "samples": self.samples,
            "given": self.given and rounded(self.given),
        }


def find_mount(source: BagSource, options: CostmapOptions, using: str = "") -> Estimate:
    """From the first range sensor that can tell, or else from the pictures and odometry.

    `using` names one topic, or `PICTURES`. Raises InputError with the reason of each that cannot.
    """
    sensors = [each for each in range_topics(source.bag) if source.bag.types[each] != SCAN_TYPE]
    reasons = [] if sensors or using else ["the bag has no depth image or cloud"]
    for name in [using] if using else [*sensors, PICTURES]:
        try:
            return _estimate(source, replace(options, depth_topic=""), name)
        except InputError as error:
            reasons.append(f"{name}: {error}")
    raise InputError(f"this recording cannot tell the camera's pose ({'; '.join(reasons)})")


def _estimate(source: BagSource, options: CostmapOptions, name: str) -> Estimate:
    given: deque[Mount] = deque(maxlen=MOST_PLANES)
    frame_id = ""

    def moments(drive: Drive) -> Iterator[Moment]:
        nonlocal frame_id
        for moment in track(drive.moments(), f"frames, for {name}", None):
            frame_id = moment.frame.frame_id
            given.extend([Mount.over(Plane.below(moment.mount))] if moment.mount else [])
            yield moment

    if name == PICTURES:
        if not (drive := Drive(source, options)).has_lens:
            raise InputError("there is no camera_info beside them")
        planes = list(islice(planes_in_motion(moments(drive)), MOST_PLANES))
        if len(planes) < LEAST_PAIRS:
            raise InputError("they need odometry, and a few metres of driving straight")
        estimate = _combined(planes, "the pictures and odometry", LEAST_PAIRS)
    else:
        count = source.count or 1
        drive = Drive(part(source, ":", math.ceil(count / MOST_PLANES)), options, name)
        estimate = _combined(planes_in_points(moments(drive), count), drive.against, 1)
    usual = Mount(*np.median(given, 0).tolist()) if given else None
    return replace(estimate, frame_id=frame_id, given=usual)


def _combined(planes: Iterable[Plane | None], source: str, least: int) -> Estimate:
    searched = list(planes)
    found = np.array([Mount.over(each) for each in searched if each])
    if len(found) < max(least, LEAST_FOUND * len(searched)):
        raise InputError(f"flat ground was found in only {len(found)} of {len(searched)} tries")
    median = np.median(found, 0)
    mount, spread = (
        Mount(*median.tolist()),
        Mount(*(1.4826 * np.median(abs(found - median), 0)).tolist()),
    )
    if (
        spread.height_m > MOST_HEIGHT_SPREAD * mount.height_m
        or max(spread[1:]) > MOST_ANGLE_SPREAD_DEG
    ):
        raise InputError(
            f"the frames disagree by {spread.height_m:.2f} m and {max(spread[1:]):.1f}°, so the "
            "camera moves or the ground is not flat"
        )
    return Estimate(mount, spread, source, len(found))
