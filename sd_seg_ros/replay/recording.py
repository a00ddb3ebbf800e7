"""Takes a recording's frames through `Perception`, and counts the verdicts."""

from __future__ import annotations

import logging
from collections import Counter
from dataclasses import dataclass, field, replace

from sd_seg_ros.media.frames import Source
from sd_seg_ros.perception import Perception
from sd_seg_ros.replay.results import ResultFolder
from sd_seg_ros.replay.starter_set import StarterSet
from sd_seg_ros.safety.reasons import names
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.progress import track

log = logging.getLogger(__name__)

OTHER_CLOCK_S = 24 * 3600  # no frame is delayed this long


@dataclass
class Tally:
    frames: int = 0
    unsafe: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    unreadable: list[InputError] = field(default_factory=list)

    def __str__(self) -> str:
        why = ", ".join(f"{name} {count}" for name, count in self.reasons.most_common())
        return f"{self.unsafe} of {self.frames} frames unsafe{why and f' ({why})'}"


def replay(
    footage: Source, perception: Perception, results: ResultFolder, starter: StarterSet | None
) -> Tally:
    """An unreadable frame is counted and skipped. An engine's failure is raised."""
    tally = Tally()
    for frame in track(footage.frames(), "segmenting", footage.count):
        if tally.frames == 0 and frame.stamp_ns and abs(frame.lag_s) > OTHER_CLOCK_S:
            _ignore_stamps(perception)
        results.add(report := perception.step(frame, frame.time_s))
        tally.frames += 1
        tally.unsafe += report.verdict.unsafe
        tally.reasons.update(names(report.verdict.reasons))
        if isinstance(report.error, InputError):
            tally.unreadable.append(report.error)
            continue
        labels = report.checked().labels
        if starter:
            starter.add(frame, labels)
    return tally


def _ignore_stamps(perception: Perception) -> None:
    """For a bag that was converted or recorded again, where every frame would be `late`."""
    if perception.options.max_stamp_age_s:
        perception.options = replace(perception.options, max_stamp_age_s=0)
        log.warning(
            "the stamps are on another clock than the recording, so no frame is checked for age. "
            "A node would call such frames late, unless safety.max_stamp_age_s is 0"
        )
