"""One camera's way through the node: decode, assess, ask the supervisor, publish."""

from __future__ import annotations

import math
import time
from contextlib import nullcontext
from typing import Any, NamedTuple

from sd_seg_ros.inference.segmenter import Segmenter
from sd_seg_ros.media.encodings import to_frame
from sd_seg_ros.media.frames import Frame
from sd_seg_ros.perception import Perception, Report
from sd_seg_ros.ros.incidents.black_box import BlackBox, Record
from sd_seg_ros.ros.link import BUILD_TIMEOUT_S, Figures, Link, Outcome
from sd_seg_ros.ros.options import NodeOptions
from sd_seg_ros.ros.perception.advice import Advice
from sd_seg_ros.ros.perception.outputs import Outputs
from sd_seg_ros.ros.perception.shapes import Shapes
from sd_seg_ros.ros.perception.watchdog import Watchdog
from sd_seg_ros.safety.monitor import Verdict
from sd_seg_ros.safety.options import SafetyOptions
from sd_seg_ros.support.errors import InputError

ANY_CAMERA = 480, 640  # a network takes about as many pixels of any other shape


class Job(NamedTuple):
    """A camera's message, and the parameters that held when it came."""

    camera: str
    message: Any
    received_at: float  # on the steady clock
    clock_ns: int  # the same moment, on the node's clock
    safety: SafetyOptions
    options: NodeOptions

    @property
    def latency_ms(self) -> float:
        return 1000 * (time.monotonic() - self.received_at)


class CameraPipeline:
    def __init__(
        self,
        segmenter: Segmenter,
        outputs: Outputs,
        link: Link,
        watchdog: Watchdog,
        black_box: BlackBox | None,
    ) -> None:
        self.outputs, self.shapes, self._perception = outputs, Shapes(), Perception(segmenter)
        self._link, self._watchdog, self._black_box = link, watchdog, black_box
        self.last_result_at, self._served = -math.inf, 0
        self.use(segmenter)

    def use(self, segmenter: Segmenter) -> None:
        self._segmenter, self._advice = segmenter, Advice(segmenter.source)
        self.outputs.serve_model(segmenter.classes, segmenter.has_unknown, segmenter.has_free)

    def serve(self, job: Job, dropped: int) -> None:
        with self._watchdog.allowing(job.options.hang_timeout_s):
            try:
                self._deliver(job, self._assess(job), dropped)
            except Exception as error:  # in decoding or publishing; the next frame may be fine
                frame = Frame("", job.received_at, InputError(str(error)))
                self._deliver(job, Report.failed(frame, error), dropped)

    def _assess(self, job: Job) -> Report:
        pixels = math.prod(self._segmenter.working_size(ANY_CAMERA))
        times = job.received_at, job.clock_ns
        frame = to_frame(job.message, "", *times, job.options.bit_depth, pixels)
        if not isinstance(frame.picture, InputError):
            is_built = self._segmenter.is_prepared(frame.size)
            building = nullcontext() if is_built else self._link.building()
            with self._watchdog.allowing(BUILD_TIMEOUT_S), building:
                self._perception.segmenter = self.shapes.ready(self._segmenter, frame.size)
        self._perception.options = job.safety
        return self._perception.assess(frame, job.received_at)

    def _deliver(self, job: Job, report: Report, dropped: int) -> None:
        header, has_result = job.message.header, report.error is None
        self._served += has_result
        scores: Figures = {"risk": report.risk, **report.scores} if has_result else {}
        if report.cause:
            scores = {**scores, "cause": report.cause}
        counters: Figures = {
            "model": self._segmenter.runner.name,
            "passes": self._segmenter.passes,
            "latency_ms": job.latency_ms,
            "served": self._served,
            "dropped": dropped,
        }
        outcome = job.received_at, has_result, report.reasons, header.frame_id, scores, counters
        verdict = self._link.send(Outcome(*outcome, job.camera))[job.camera]
        self._publish(job, report, verdict, {**scores, **counters})
        self._watchdog.note(time.monotonic(), report.error)
        self._advice.on(report, time.monotonic())

    def _publish(self, job: Job, report: Report, verdict: Verdict, figures: Figures) -> None:
        header, outputs = job.message.header, self.outputs
        if report.error is None:
            self.last_result_at = time.monotonic()
            outputs.risk(report.risk)
            outputs.images(header, report, verdict, self._segmenter.has_epistemic)
        figures = {**figures, "latency_ms": job.latency_ms}
        outputs.status(header, verdict, figures)
        if self._black_box:
            seen = job.message, report.segmentation
            self._black_box.add(Record(job.camera, job.clock_ns, verdict, figures, *seen))
