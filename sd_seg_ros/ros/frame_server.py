"""Carries each message to `Perception`, and its report to the supervisor and the topics."""

from __future__ import annotations

import math
import time
from typing import Any, NamedTuple

from sd_seg_ros.errors import InputError
from sd_seg_ros.media.encodings import to_frame
from sd_seg_ros.media.frames import Frame
from sd_seg_ros.perception import Perception, Report
from sd_seg_ros.ros.advice import Advice, cause_of
from sd_seg_ros.ros.link import Figures, Link, Outcome
from sd_seg_ros.ros.options import NodeOptions
from sd_seg_ros.ros.outputs import Outputs
from sd_seg_ros.ros.rebuilder import Rebuilder
from sd_seg_ros.ros.watchdog import BUILD_TIMEOUT_S, Watchdog
from sd_seg_ros.ros.worker import Worker
from sd_seg_ros.safety.options import SafetyOptions


class Job(NamedTuple):
    message: Any
    received_at: float  # on the steady clock
    clock_ns: int  # the same moment, on the node's clock
    safety: SafetyOptions
    options: NodeOptions


class FrameServer:
    """It works on a thread of its own, and on the newest frame only."""

    def __init__(self, engines: Rebuilder, link: Link, outputs: Outputs) -> None:
        self._engines, self._link, self._outputs = engines, link, outputs
        self._perception, self._advice = (
            Perception(engines.segmenter),
            Advice(engines.segmenter.source),
        )
        self._served = 0
        self.last_result_at = -math.inf
        self._watchdog = Watchdog()
        self._worker: Worker[Job] = Worker("frames", self._serve)

    def submit(self, job: Job) -> None:
        self._worker.submit(job)

    def beyond_recovery(self) -> str:
        """Why the node should exit, or nothing."""
        if not self._worker.alive:
            return "the worker thread has died"
        return self._watchdog.beyond_recovery(time.monotonic())

    def stop(self) -> None:
        self._worker.stop(wait_s=1.0)

    def _serve(self, job: Job) -> None:
        self._watchdog.deadline = time.monotonic() + job.options.hang_timeout_s
        try:
            self._deliver(job, self._step(job))
        except Exception as error:  # in decoding or publishing; the next frame may be fine
            frame = Frame("", job.received_at, InputError(str(error)))
            self._deliver(job, self._perception.failed(frame, job.received_at, error))
        self._watchdog.deadline = math.inf

    def _step(self, job: Job) -> Report:
        perception = self._perception
        perception.segmenter, perception.options = self._engines.segmenter, job.safety
        frame = to_frame(job.message, "", job.received_at, job.clock_ns, job.options.bit_depth)
        if not isinstance(frame.picture, InputError):
            size = frame.rgb.shape[:2]
            self._watchdog.deadline = time.monotonic() + BUILD_TIMEOUT_S
            perception.segmenter = self._engines.ready_for(size)
            self._watchdog.deadline = time.monotonic() + job.options.hang_timeout_s
        return perception.step(frame, job.received_at)

    def _deliver(self, job: Job, report: Report) -> None:
        header, result, segmenter = (
            job.message.header,
            report.segmentation,
            self._perception.segmenter,
        )
        self._served += result is not None
        counters: Figures = {
            "model": segmenter.model.name,
            "passes": segmenter.passes,
            "latency_ms": 1000 * (time.monotonic() - job.received_at),
            "served": self._served,
            "dropped": self._worker.dropped,
        }
        scores: Figures = {"risk": report.risk, **report.scores}
        if report.error:
            scores = {"cause": cause_of(report.error)}
        # The supervisor's verdict counts, since it also knows how old the result is by now.
        verdict = self._link.tell(
            Outcome(
                job.received_at, bool(result), report.reasons, header.frame_id, scores, counters
            )
        )
        if result:
            self._outputs.risk(report.risk)
            self._outputs.images(header, report.frame.rgb, result, verdict, segmenter.has_epistemic)
            self.last_result_at = time.monotonic()
            self._watchdog.success()
        elif report.error and not isinstance(report.error, InputError):
            self._watchdog.error(time.monotonic(), cause_of(report.error))
        latency = {"latency_ms": 1000 * (time.monotonic() - job.received_at)}
        self._outputs.status(header, verdict, {**scores, **counters, **latency})
        self._advice.on(report, time.monotonic())
