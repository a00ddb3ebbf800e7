"""The method: segments a frame and gives a verdict. It serves live and recorded frames alike."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.media.frames import Frame
from sd_seg_ros.safety.camera_health import RepeatWatch, lateness
from sd_seg_ros.safety.monitor import Monitor, Verdict
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.safety.reasons import Reason
from sd_seg_ros.safety.region import Region
from sd_seg_ros.safety.scores import Judge
from sd_seg_ros.segmentation import Segmentation
from sd_seg_ros.support.errors import InputError, cause_of


@dataclass(frozen=True)
class Report:
    frame: Frame  # with its stamp
    verdict: Verdict
    reasons: frozenset[Reason]  # of this frame alone; the verdict adds gaps and held reasons
    segmentation: Segmentation | None = None  # at the size at which it was computed
    scores: dict[str, float] = field(default_factory=dict)
    risk: float = math.inf
    error: Exception | None = None  # why there is no segmentation
    region: Region = field(default_factory=Region)  # the part of the picture that was judged
    cause: str = ""  # what went wrong, if the frame failed or is late

    @classmethod
    def failed(cls, frame: Frame, error: Exception) -> Report:
        reasons = frozenset([Reason.BAD_FRAME if isinstance(error, InputError) else Reason.ERROR])
        return cls(frame, Verdict.of(reasons), reasons, error=error, cause=cause_of(error))

    def checked(self) -> Segmentation:
        """Returns the segmentation, or raises the error that prevented it."""
        if self.segmentation is None:
            raise self.error or AssertionError
        return self.segmentation


class Perception:
    """Serves one camera. `segmenter` and `options` may be replaced between steps."""

    def __init__(self, segmenter: Segmenter, options: SafetyOptions | None = None) -> None:
        self.segmenter, self.options = segmenter, options or SafetyOptions()
        self._repeats = RepeatWatch()
        self._monitor: Monitor | None = None

    def step(self, frame: Frame | np.ndarray, time: float | None = None) -> Report:
        """`time` is when the frame came, in seconds. Without it, the frame is judged by itself."""
        report = self.assess(frame, time)
        if time is None:
            return report
        self._monitor = monitor = self._monitor or Monitor(self.options, running_since=time)
        monitor.options = self.options
        monitor.frame(time, None if report.error else time, report.reasons)
        return replace(report, verdict=monitor.verdict(time))

    def assess(self, frame: Frame | np.ndarray, time: float | None = None) -> Report:
        """`step` without the state machine, for a caller that has its own `Monitor`."""
        frame = frame if isinstance(frame, Frame) else Frame("", time, frame)
        try:
            result = self.segmenter.unscaled(frame.rgb)
        except Exception as error:  # whatever it was, the next frame may be fine
            return Report.failed(frame, error)
        judge = Judge(self.segmenter, self.options)
        assessment = judge(frame.rgb, result)
        reasons = assessment.reasons
        if time is not None:
            reasons |= self._repeats.reasons(time, frame.rgb, self.options.frozen_s)
        # A driver that does not stamp its frames sends zero.
        late = lateness(frame.lag_s, self.options.max_stamp_age_s) if frame.stamp_ns else ""
        if late:
            reasons |= {Reason.LATE}
        figures = assessment.scores, assessment.risk
        return Report(
            frame, Verdict.of(reasons), reasons, result, *figures, None, judge.region, late
        )
