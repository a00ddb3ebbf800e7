"""One frame's way from a picture to a verdict, whether it is live or recorded. It needs no ROS."""

from __future__ import annotations

import math
from collections.abc import Set
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from sd_seg_ros.media.frames import Frame
from sd_seg_ros.safety.camera_health import FlapWatch, RepeatWatch
from sd_seg_ros.safety.monitor import Monitor, Verdict
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.safety.region import Region
from sd_seg_ros.safety.scores import Judge
from sd_seg_ros.segmentation import Segmentation
from sd_seg_ros.support.errors import InputError

if TYPE_CHECKING:
    from sd_seg_ros.inference.segmenter import Segmenter
    from sd_seg_ros.inference.uncertainty import Statistics


@dataclass(frozen=True)
class Report:
    frame: Frame  # with its stamp
    verdict: Verdict
    reasons: frozenset[Reason]  # this frame's. The verdict adds gaps, and reasons that it holds
    segmentation: Segmentation | None = None  # at the size at which it was computed
    scores: dict[str, float] = field(default_factory=dict)
    risk: float = math.inf
    error: Exception | None = None  # why there is no segmentation
    region: Region = field(default_factory=Region)  # that was judged

    def checked(self) -> Segmentation:
        """The segmentation, for a caller to whom a frame without one is an error."""
        if self.segmentation is None:
            raise self.error or AssertionError
        return self.segmentation


class Perception:
    """For one camera. `segmenter` and `options` may be replaced between steps."""

    def __init__(self, segmenter: Segmenter, options: SafetyOptions | None = None) -> None:
        self.segmenter, self.options = segmenter, options or SafetyOptions()
        self._repeats, self._flaps = RepeatWatch(), FlapWatch()
        self._monitor: Monitor | None = None

    def step(
        self, frame: Frame | np.ndarray, time: float | None = None, answer: Statistics | None = None
    ) -> Report:
        """`time` is when the frame came, in seconds. A still has none, and is judged by itself.

        `answer` is the network's, for a frame that it has already seen in a batch.
        """
        frame = frame if isinstance(frame, Frame) else Frame("", time, frame)
        segmenter, options = self.segmenter, self.options
        try:
            segmentation = segmenter.result_of(answer) if answer else segmenter.unscaled(frame.rgb)
        except Exception as error:  # whatever it was, the next frame may be fine
            return self.failed(frame, time, error)
        assessment = (judge := Judge(segmenter, options))(frame.rgb, segmentation)
        reasons = assessment.reasons
        if time is not None:
            reasons |= self._repeats.reasons(time, frame.rgb, options.frozen_s)
        if 0 < options.max_stamp_age_s < abs(frame.lag_s):
            reasons |= {Reason.LATE}
        verdict, reasons = self._decide(time, reasons, has_result=True)
        scores, risk = assessment.scores, assessment.risk
        return Report(frame, verdict, reasons, segmentation, scores, risk, region=judge.region)

    def failed(self, frame: Frame, time: float | None, error: Exception) -> Report:
        reason = Reason.BAD_FRAME if isinstance(error, InputError) else Reason.ERROR
        return Report(frame, *self._decide(time, {reason}, has_result=False), error=error)

    def _decide(
        self, time: float | None, reasons: Set[Reason], has_result: bool
    ) -> tuple[Verdict, frozenset[Reason]]:
        reasons = frozenset(reasons)
        if time is None:
            return Verdict(reasons, any(reason.is_fault for reason in reasons)), reasons
        reasons |= self._flaps.reasons(time, reasons)
        self._monitor = monitor = self._monitor or Monitor(self.options, running_since=time)
        monitor.options = self.options
        monitor.frame(time, time if has_result else None, reasons)
        return monitor.verdict(time), reasons
