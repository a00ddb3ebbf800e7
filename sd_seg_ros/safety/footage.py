"""The flag for recorded footage, on the footage's own clock."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sd_seg_ros.errors import InputError
from sd_seg_ros.inference.segmentation import Segmentation
from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.media.frames import Frame
from sd_seg_ros.safety.monitor import FreezeWatch, Hold, Verdict
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.safety.scores import Assessment, Judge


class Judged(NamedTuple):
    frame: Frame
    result: Segmentation | None  # unscaled; None if the frame could not be read
    assessment: Assessment | None
    verdict: Verdict


def judge_footage(
    segmenter: Segmenter, frames: Iterable[Frame], options: SafetyOptions
) -> Iterator[Judged]:
    """Stills have no time, so each is judged by itself: nothing is held, and nothing freezes."""
    judge, hold, freeze = Judge(segmenter, options), Hold(), FreezeWatch()
    for frame in frames:
        result, assessment, reasons = None, None, frozenset([Reason.BAD_FRAME])
        if not isinstance(frame.picture, InputError):
            result = segmenter.unscaled(frame.rgb)
            assessment = judge(frame.rgb, result)
            reasons = assessment.reasons
            if frame.time_s is not None:
                reasons |= freeze.reasons(frame.time_s, result.features, options.frozen_s)
        hold_s = 0 if frame.time_s is None else options.hold_s
        yield Judged(frame, result, assessment, hold.verdict(frame.time_s or 0, reasons, hold_s))
